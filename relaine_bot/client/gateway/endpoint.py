"""Where a remote server is, what it is sent, and which of that is secret. No error here quotes a value."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import httpx2

from relaine_bot.domain import shorten
from relaine_bot.domain.scrubbing import Scrubber
from relaine_bot.errors import SettingsError

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_HEADER = re.compile(r"([\w!#$%&'*+.^`|~-]+)=(.+)", re.ASCII | re.DOTALL)
# Some hosts put a key in the path, so only parts such as `mcp`, `eu-west` and `v1` are shown.
_PLAIN_PART = re.compile(r"[a-z_.-]{0,15}\d{0,2}")
# To blank a value such as `true` or `eu` would garble results.
_SECRET_MIN_LENGTH = 8


@dataclass(frozen=True, repr=False)
class Endpoint:
    url: httpx2.URL
    headers: dict[str, str]
    # The URL as cards and errors give it.
    shown: str
    scrubbed: Scrubber

    @classmethod
    def parse(cls, typed_url: str, typed_headers: Iterable[str]) -> Self:
        filled: list[str] = []

        def fill(variable: re.Match[str]) -> str:
            # Not from `.env`: an editor starts the gateway in any project, which must not choose the host.
            if not (value := os.environ.get(variable[1], "").strip()):
                raise SettingsError(f"{variable[0]} is not set in the gateway's environment.")
            filled.append(value)
            return value

        url = _checked_url(_VARIABLE.sub(fill, typed_url))
        headers = dict(_checked_header(_VARIABLE.sub(fill, typed)) for typed in typed_headers)
        parts = url.path.split("/")
        keys = [part for part in parts if not _PLAIN_PART.fullmatch(part) or part in filled]
        path = "/".join("…" if part in keys else part for part in parts)
        # An `Authorization` is echoed with its scheme or without.
        sent = [*headers.values(), *(value.split()[-1] for value in headers.values())]
        in_url = [url.username, url.password, *keys, *(value for _, value in url.params.multi_items())]
        secrets = (value for value in (*filled, *sent, *in_url) if len(value) >= _SECRET_MIN_LENGTH)
        shown = shorten(f"{url.scheme}://{url.netloc.decode()}{path}", 150)
        return cls(url, headers, shown, Scrubber(secrets))


def _checked_url(text: str) -> httpx2.URL:
    advice = "Write --url as in https://mcp.example.com/mcp."
    try:
        url = httpx2.URL(text.strip())
    except (httpx2.InvalidURL, ValueError):
        raise SettingsError(advice) from None
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) not in range(2**16):
        raise SettingsError(advice)
    return url


def _checked_header(text: str) -> tuple[str, str]:
    if not (header := _HEADER.fullmatch(text.strip())):
        raise SettingsError("Write --header as NAME=VALUE, as in 'Authorization=Bearer ${TOKEN}'.")
    if not (header[2].isascii() and header[2].isprintable()):
        raise SettingsError("A --header holds a line break or a character that is not ASCII.")
    return header[1], header[2].strip()
