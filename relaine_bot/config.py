"""Reads `relaine.toml`. Unknown keys are errors."""

import tomllib
from pathlib import Path

from pydantic import ValidationError

from relaine_bot.custody.canonical import Record
from relaine_bot.errors import SettingsError

_DEFAULT_PATH = Path("relaine.toml")


class WorkspaceConfig(Record):
    audit_channel: str | None = None
    auditors: tuple[str, ...] = ()


class Config(Record):
    workspace: WorkspaceConfig = WorkspaceConfig()


def load_config(path: Path | None) -> Config:
    """A file that was named must exist. The default one is optional."""
    if path is None and not _DEFAULT_PATH.exists():
        return Config()
    path = path or _DEFAULT_PATH
    try:
        return Config.model_validate(tomllib.loads(path.read_text("utf-8-sig")))
    except OSError as error:
        raise SettingsError(f"{path} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise SettingsError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(f"{path} is not valid TOML: {error}.") from error
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, item['loc']))}: {item['msg']}" for item in error.errors())
        raise SettingsError(f"{path}: {'; '.join(problems)}.") from error
