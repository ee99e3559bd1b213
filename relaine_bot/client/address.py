"""Where Relaine is, who is asking, and whose signatures to believe."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import httpx

from relaine_bot.domain.hosts import is_loopback
from relaine_bot.errors import SettingsError
from relaine_bot.evidence import Trust
from relaine_bot.settings import environment


@dataclass(frozen=True)
class Address:
    url: str
    token: str = field(repr=False)
    trust: Trust | None
    # Whom calls are for, unless one names someone else.
    on_behalf_of: str | None = None

    @classmethod
    def find(
        cls, url: str | None, token: str | None, trust: str | Path | None, on_behalf_of: str | None = None
    ) -> Self:
        """What is not given comes from the environment or `.env`."""
        found = {name: value.strip() for name, value in environment().items()}
        host, port = found.get("RELAINE_HOST") or "127.0.0.1", found.get("RELAINE_PORT") or "8470"
        listener = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        trust = trust or found.get("RELAINE_TRUST")
        address = cls(
            _checked_url(url or found.get("RELAINE_URL") or listener),
            _checked_token(found.get("RELAINE_TOKEN", "") if token is None else token.strip()),
            read_trust(Path(trust).expanduser()) if trust else None,
            on_behalf_of or found.get("RELAINE_ON_BEHALF_OF") or None,
        )
        # An editor starts the gateway in any project, whose `.env` must not choose who gets the token.
        named_by = "RELAINE_URL" if found.get("RELAINE_URL") else "RELAINE_HOST"
        is_from_file = not (url or named_by in os.environ or address.is_local)
        if is_from_file and (token is not None or "RELAINE_TOKEN" in os.environ):
            raise SettingsError(
                f"{named_by} in .env names another machine, and the token is not from that file. "
                "Give RELAINE_URL where you give the token."
            )
        return address

    @property
    def is_local(self) -> bool:
        return is_loopback(httpx.URL(self.url).host, or_unspecified=True)


def _checked_url(text: str) -> str:
    advice = "Write RELAINE_URL as in http://127.0.0.1:8470, with no password in it."
    try:
        url = httpx.URL(text.strip())
    except httpx.InvalidURL:
        raise SettingsError(advice) from None
    if url.scheme not in ("http", "https") or not url.host or url.userinfo:
        raise SettingsError(advice)
    return str(url).rstrip("/")


def _checked_token(token: str) -> str:
    if not token:
        raise SettingsError("RELAINE_TOKEN is not set. `relaine agent add NAME` makes a token.")
    if not (token.isascii() and token.isprintable()) or set(token) & set(" \"'"):
        raise SettingsError("RELAINE_TOKEN holds a space, a quote or another stray character. Copy it again.")
    return token


def read_trust(path: Path) -> Trust:
    try:
        # From bytes, `json` also reads the UTF-16 and the byte order mark that some shells write.
        return Trust.model_validate(json.loads(path.read_bytes()))
    except OSError as error:
        raise SettingsError(f"The trusted keys in {path} cannot be read: {error.strerror}.") from error
    except ValueError as error:
        advice = "`relaine keys show` prints one."
        raise SettingsError(f"{path} is not a file of trusted keys. {advice}") from error
