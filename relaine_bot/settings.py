"""Settings from the environment or `.env`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Self

from dotenv import dotenv_values
from dotenv.parser import parse_stream
from pydantic import AfterValidator, Field, HttpUrl, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from relaine_bot.errors import SettingsError

# In the demo's folder, a link to the file that `relaine demo --config` was given.
DEMO_LINK = "chosen.toml"


def _web_address(url: str) -> str:
    if not url.startswith(("http://", "https://")):
        raise ValueError("it must begin with http:// or https://")
    return url.rstrip("/") + "/"


def _origin(written: str) -> str:
    """As a browser writes it, since that is what a passkey signs. Browsers offer passkeys nowhere else."""
    url = HttpUrl(written)
    host = url.host or ""
    if url.scheme != "https" and host != "localhost":
        raise ValueError("it must begin with https://, unless its host is localhost")
    if host.startswith("[") or host.replace(".", "").isdecimal():
        raise ValueError("it must have a host's name, since a passkey cannot belong to an IP address")
    if url.username or url.password or url.path != "/" or url.query is not None or url.fragment is not None:
        raise ValueError("it must have only a host and perhaps a port, as in https://relaine.example.com")
    return str(url).rstrip("/")


def _postgres_address(url: SecretStr) -> SecretStr:
    scheme, separator, rest = url.get_secret_value().strip().partition("://")
    if not separator or scheme.lower() not in ("postgresql", "postgres"):
        raise ValueError("it must begin with postgresql://, or be left unset for SQLite in the data folder")
    return SecretStr(f"postgresql://{rest}")


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="RELAINE_",
        env_file=".env",
        env_file_encoding="utf-8-sig",
        env_ignore_empty=True,
        str_strip_whitespace=True,
        validate_by_name=True,
        extra="ignore",
        frozen=True,
    )

    slack_bot_token: SecretStr | None = Field(None, validation_alias="SLACK_BOT_TOKEN")
    slack_app_token: SecretStr | None = Field(None, validation_alias="SLACK_APP_TOKEN")
    slack_signing_secret: SecretStr | None = Field(None, validation_alias="SLACK_SIGNING_SECRET")
    slack_api_url: Annotated[str, AfterValidator(_web_address)] = "https://slack.com/api/"
    ollama_host: str | None = Field(None, validation_alias="OLLAMA_HOST")
    model: str = "gpt-oss:20b"
    model_timeout_seconds: float = Field(120, gt=0)
    data_dir: Annotated[Path, AfterValidator(Path.expanduser)] = Path("data")
    database_url: Annotated[SecretStr, AfterValidator(_postgres_address)] | None = None
    config: Annotated[Path, AfterValidator(Path.expanduser)] | None = None
    host: str = "127.0.0.1"
    port: int = Field(8470, ge=0, le=65535)
    # Where people's browsers reach the listener, for passkeys. Port 0 stands for the listener's own.
    public_url: Annotated[str, AfterValidator(_origin)] | None = None
    requests_per_minute: int = Field(30, ge=1)
    agent_requests_per_minute: int | None = Field(None, ge=1)
    _is_demo: bool = False

    @classmethod
    def load(cls, *, demo: bool = False) -> Self:
        try:
            with _reading_env_file():
                _check_env_file()
                return cls()._for_demo() if demo else cls()
        except ValidationError as error:
            problems = (
                f"RELAINE_{str(problem['loc'][0]).upper()} is not valid: "
                f"{problem['msg'].removeprefix('Value error, ')}."
                for problem in error.errors()
            )
            # Not chained: pydantic's own message quotes the values, which may be secrets.
            raise SettingsError(" ".join(problems)) from None

    @property
    def is_demo(self) -> bool:
        return self._is_demo

    @property
    def demo_flag(self) -> str:
        """For the end of a command that is advised."""
        return " --demo" if self.is_demo else ""

    @property
    def agent_rate(self) -> int:
        return self.agent_requests_per_minute or self.requests_per_minute * 20

    @property
    def database_path(self) -> Path:
        return self.data_dir / "relaine.db"

    @property
    def keys_dir(self) -> Path:
        return self.data_dir / "keys"

    def origin(self, listening_on: int) -> str | None:
        url = self.public_url
        return f"{url.removesuffix(':0')}:{listening_on}" if url and url.endswith(":0") else url

    def _for_demo(self) -> Self:
        """The demo's data is apart from a real installation's, and its file is the one that it last ran."""
        folder = self.data_dir / "demo"
        link = folder / DEMO_LINK
        config = link.readlink() if link.is_symlink() else folder / "relaine.toml"
        own = {"data_dir": folder, "database_url": None, "config": config, "public_url": "http://localhost:0"}
        demo = self.model_copy(update=own)
        demo._is_demo = True
        return demo


@contextmanager
def _reading_env_file() -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError:
        # Not chained: it holds the file's bytes.
        raise SettingsError(".env is not UTF-8 text. Save it again as UTF-8.") from None
    except OSError as error:
        raise SettingsError(f".env cannot be read: {error.strerror}.") from error


def _check_env_file() -> None:
    """dotenv skips a line that it cannot parse, and the default would be used in silence."""
    if not Path(".env").is_file():
        return
    with Path(".env").open(encoding="utf-8-sig") as file:
        for entry in parse_stream(file):
            if entry.error or (entry.value or "").startswith(("“", "”", "‘", "„", "«")):
                text = entry.original.string
                line = entry.original.line + text[: len(text) - len(text.lstrip())].count("\n")
                raise SettingsError(f".env, line {line}: write NAME=value, with straight quotes or none.")


def environment() -> dict[str, str]:
    """What `${NAME}` in `relaine.toml` may stand for."""
    with _reading_env_file():
        from_file = dotenv_values(".env", encoding="utf-8-sig")
    return {name: value for name, value in from_file.items() if value} | dict(os.environ)
