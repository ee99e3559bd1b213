"""The page's one path. GET gives everyone an empty page, whose script then posts the link's secret."""

import hashlib
from base64 import b64encode
from contextlib import AbstractContextManager
from importlib.resources import files
from string import Template
from typing import Final

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from pydantic import BaseModel, ValidationError

from relaine_bot.evidence import JsonObject
from relaine_bot.slack.language import Languages
from relaine_bot.slack.passkeys import screens
from relaine_bot.slack.passkeys.visits import Visits
from relaine_bot.slack.transport.bodies import Unread, body_of
from relaine_bot.wording import language

PATH: Final = "/passkey"
# Room for an attestation with its certificates, which some authenticators send unasked.
BODY_MAX_BYTES = 32 * 1024


class _Posted(BaseModel, extra="forbid"):
    link: str
    # Absent where the page is only being opened.
    credential: JsonObject | None = None


def add_page_routes(router: APIRouter, visits: Visits, languages: Languages) -> None:
    shell, style, script = (
        (files(__package__) / f"page.{kind}").read_text("utf-8") for kind in ("html", "css", "js")
    )
    allowed = {"script-src": _hash(script), "style-src": _hash(style), "connect-src": "self"}
    allowed |= dict.fromkeys(("default-src", "base-uri", "form-action", "frame-ancestors"), "none")
    headers = {
        "Content-Security-Policy": "; ".join(f"{name} '{source}'" for name, source in allowed.items()),
        "Cache-Control": "no-store",
        "Cross-Origin-Opener-Policy": "same-origin",
        "Referrer-Policy": "no-referrer",
        "X-Content-Type-Options": "nosniff",
        "X-Frame-Options": "DENY",
        "X-Robots-Tag": "noindex",
    }

    def as_the_browser(request: Request) -> AbstractContextManager[None]:
        """Until a link says who is reading."""
        return languages.in_locale(request.headers.get("accept-language", "").partition(",")[0])

    @router.get(PATH)
    async def empty_page(request: Request) -> Response:
        with as_the_browser(request):
            words = {"language": language(), "remarks": screens.before_any_answer()}
        return HTMLResponse(Template(shell).substitute(words, style=style, script=script), headers=headers)

    @router.post(PATH)
    async def visit(request: Request) -> Response:
        with as_the_browser(request):
            try:
                posted = _Posted.model_validate_json(await body_of(request, BODY_MAX_BYTES))
            except Unread as unread:
                screen = screens.unreadable(unread.status)
            except ValidationError:
                screen = screens.unreadable(400)
            else:
                screen = await visits.answer(posted.link, posted.credential)
        answer = {"html": screen.html, "options": screen.options, "language": screen.language}
        return JSONResponse(answer, screen.status, headers)


def _hash(source: str) -> str:
    return f"sha256-{b64encode(hashlib.sha256(source.encode()).digest()).decode()}"
