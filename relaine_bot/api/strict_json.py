"""Reads a body as JSON that means one thing to every reader, or refuses it by name."""

import json
from typing import Any

from starlette.requests import Request

from relaine_bot.client.wire import BODY_MAX_BYTES, BODY_MAX_DEPTH
from relaine_bot.domain.refusals import Refusal, Refused
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence.canonical import JsonObject, canonical

_LONGEST_EXACT_INTEGER = len(str(-(2**53)))


async def read_body(request: Request) -> bytes:
    """The RFC 8785 form of what was sent, whatever its Content-Type. Reading stops at the limit."""
    too_long = Refused(Refusal.TOO_LONG, f"A body holds at most {BODY_MAX_BYTES:,} bytes.")
    if int(request.headers.get("Content-Length", 0)) > BODY_MAX_BYTES:
        raise too_long
    raw = bytearray()
    async for chunk in request.stream():
        raw += chunk
        if len(raw) > BODY_MAX_BYTES:
            raise too_long
    return canonical(_parsed(raw), deepest=BODY_MAX_DEPTH) if raw.strip() else b""


def _parsed(raw: bytearray) -> JsonObject:
    try:
        body = json.loads(raw, object_pairs_hook=_without_duplicates, parse_int=_integer)
    except UnicodeDecodeError as error:
        raise Refused(Refusal.UNREADABLE, "The body is not UTF-8 text.") from error
    except json.JSONDecodeError as error:
        hint = " That is a curly quote." if error.doc[error.pos : error.pos + 1] in set("“”‘’") else ""
        raise Refused(Refusal.UNREADABLE, f"The body is not JSON: {error}.{hint}") from error
    except RecursionError:
        raise InvalidInput(f"The body is nested too deeply. The limit is {BODY_MAX_DEPTH} levels.") from None
    if not isinstance(body, dict):
        raise InvalidInput("The body must be a JSON object.")
    return body


def _without_duplicates(pairs: list[tuple[str, Any]]) -> JsonObject:
    found: JsonObject = {}
    for name, value in pairs:
        if name in found:
            raise InvalidInput(f'The key "{name}" is a duplicate: it appears twice in one object.')
        found[name] = value
    return found


def _integer(digits: str) -> int:
    """Python will not parse thousands of digits. A number too long is refused later, under its name."""
    return int(digits) if len(digits) <= _LONGEST_EXACT_INTEGER else 2**53
