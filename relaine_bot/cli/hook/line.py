"""Reaches Relaine with the standard library alone."""

# pathlib is slow to import.
# ruff: noqa: PTH100, PTH111

import json
import os
import re
from collections.abc import Callable
from contextlib import suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import urlsplit

from relaine_bot.cli.hook.hosts import Json, ToolCall
from relaine_bot.errors import InvalidInput, RelaineError, SettingsError

# What a rule allows is reported at once. Its host may yet refuse it and tell no hook, and each such read
# would become a doubt for a person to settle.
LET_THROUGH: Json = {"ok": True, "output": {"let_through": True}}
BODY_MAX_BYTES = 256 * 1024

_ANSWER_SECONDS = 8
# From the claim to the report. It includes the host's own prompt.
_RUN_SECONDS = 3600
_HEADERS = {"Content-Type": "application/json", "Relaine-Format": "v2"}


class Line:
    """Its settings are the environment's alone, since the agent can write its project's `.env`."""

    def __init__(self) -> None:
        host, port = _setting("HOST") or "127.0.0.1", _setting("PORT") or "8470"
        listener = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        self.url, self.token = (_setting("URL") or listener).rstrip("/"), _setting("TOKEN")
        self.trust = os.path.abspath(os.path.expanduser(path)) if (path := _setting("TRUST")) else None
        if not re.fullmatch(r"[!-~]+", self.token):
            raise SettingsError(
                "RELAINE_TOKEN is not set to a token in the agent's environment. "
                "`relaine agent add NAME` makes one."
            )
        self._http = self._connection()

    def _connection(self) -> HTTPConnection:
        with suppress(ValueError, HTTPException):
            url = urlsplit(self.url)
            if url.scheme in ("http", "https") and url.hostname and "@" not in url.netloc:
                kind = HTTPSConnection if url.scheme == "https" else HTTPConnection
                return kind(url.netloc, timeout=_ANSWER_SECONDS)
        raise SettingsError("Write RELAINE_URL as in http://127.0.0.1:8470, with no password in it.")

    def terms(self, call: ToolCall) -> Json:
        person = {"on_behalf_of": found} if (found := _setting("ON_BEHALF_OF")) else {}
        return {"rationale": call.rationale, "note": call.place, "timeout_seconds": _RUN_SECONDS, **person}

    def post(self, path: str, body: Json, meanwhile: Callable[[], object] = lambda: None) -> Json:
        data = json.dumps(body, separators=(",", ":"), ensure_ascii=False).encode(errors="backslashreplace")
        if len(data) > BODY_MAX_BYTES:
            raise InvalidInput(f"This call is over {BODY_MAX_BYTES:,} bytes. Do it in smaller steps.")
        headers = _HEADERS | {"Authorization": f"Bearer {self.token}"}
        try:
            self._http.request("POST", f"{urlsplit(self.url).path}/v1/{path}", data, headers)
            meanwhile()
            response = self._http.getresponse()
            content = response.read()
        except (OSError, HTTPException) as error:
            where = f"{self.url} ({type(error).__name__})"
            raise RelaineError(f"Relaine did not answer at {where}. Is it running?") from error
        with suppress(ValueError, KeyError, TypeError):
            answer = dict(json.loads(content))
            if response.status in (200, 201) and "id" in answer:
                return answer
            raise RelaineError(answer["detail"])
        raise RelaineError(
            f"{self.url} answered {response.status}, but not as Relaine does. Check RELAINE_URL."
        )


def _setting(name: str) -> str:
    return os.environ.get(f"RELAINE_{name}", "").strip()
