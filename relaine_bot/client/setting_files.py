"""The files that `RELAINE_KEY` and `RELAINE_TRUST` name. A changed one is read again, so revocations hold."""

import os
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar, cast

from relaine_bot.client.address import read_trust
from relaine_bot.errors import SettingsError
from relaine_bot.evidence import Trust
from relaine_bot.evidence.agent_signer import AgentSigner
from relaine_bot.settings import environment

Content = TypeVar("Content")


def named_signer() -> AgentSigner:
    return _named(
        "RELAINE_KEY", AgentSigner.read, "`relaine agent key NAME --output FILE` makes an agent's key."
    )


def named_trust() -> Trust:
    return _named("RELAINE_TRUST", read_trust, "Name a file that `relaine keys show` printed.")


def _named(setting: str, read: Callable[[Path], Content], advice: str) -> Content:
    name = (os.environ.get(setting) or environment().get(setting, "")).strip()
    if not name:
        raise SettingsError(f"{setting} is not set. {advice}")
    try:
        found = _path(name).stat()
    except OSError as error:
        raise SettingsError(f"{setting} names {name}, which cannot be read: {error.strerror}.") from error
    version = (found.st_ino, found.st_ctime_ns, found.st_mtime_ns, found.st_size)
    return cast(Content, _content(read, name, version))


@lru_cache(maxsize=16)
def _path(name: str) -> Path:
    return Path(name).expanduser()


@lru_cache(maxsize=16)
def _content(read: Callable[[Path], Any], name: str, _version: object) -> Any:
    return read(_path(name))
