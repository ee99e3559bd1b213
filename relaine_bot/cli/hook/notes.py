"""What one run of the hook leaves for a later one: which proposal a call belongs to.

A note authorises nothing, and holds none of the call. Only a call that went to a person has any.
"""

# pathlib is slow to import.
# ruff: noqa: PTH103, PTH107, PTH111, PTH118, PTH119, PTH123

import hashlib
import json
import os
import time
from contextlib import suppress

from relaine_bot.cli.hook.hosts import Json

_KEPT_SECONDS = 7 * 24 * 3600


def read(name: str) -> Json | None:
    with suppress(FileNotFoundError, ValueError), open(_path(digest(name)), "rb") as file:
        return dict(json.load(file))
    return None


def write(name: str, **note: object) -> None:
    os.makedirs(_path(""), mode=0o700, exist_ok=True)
    for entry in list(os.scandir(_path(""))):
        with suppress(FileNotFoundError):
            if entry.stat().st_mtime < time.time() - _KEPT_SECONDS:
                os.remove(entry)
    with open(_path(digest(name)), "w") as file:
        json.dump(note, file)


def remove(*digests: str) -> None:
    for one in digests:
        with suppress(FileNotFoundError):
            os.remove(_path(os.path.basename(one)))


def digest(name: str) -> str:
    return hashlib.sha256(name.encode()).hexdigest()


def _path(file: str) -> str:
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return os.path.join(state, "relaine", "hooks", file)
