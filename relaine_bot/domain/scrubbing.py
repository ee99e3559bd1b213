"""Takes hidden values out of what a tool or an asker says, in the spellings in which they are echoed."""

import html
import json
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote, quote_plus

BLANK = "[hidden]"

# Anything shorter is part of too many other words, so it is taken out only where it stands alone.
_SHORTEST_ANYWHERE = 4
# The least of a longer value that is still recognised: one of its lines, or what a cut has left of it.
_SHORTEST_PART = 8


class Scrubber:
    def __init__(self, values: Iterable[object]) -> None:
        texts = {text for value in values for text in leaves(value) if text.strip()}
        lines = {line.strip() for text in texts for line in text.splitlines()}
        spellings = {spelling for text in texts for spelling in _spellings(text)}
        spellings |= {line for line in lines if len(line) >= _SHORTEST_PART}
        self._spellings = sorted(spellings, key=len, reverse=True)

    def __call__(self, said: Any) -> Any:
        """Any JSON. Its shape is kept, but that a number which holds a hidden value becomes text."""
        if not self._spellings:
            return said
        whole = "\n".join(leaves(said, with_names=True))
        found = [
            it for it in self._spellings if it[:_SHORTEST_PART] in whole or it[-_SHORTEST_PART:] in whole
        ]
        return _scrubbed(said, found) if found else said


def leaves(value: object, *, with_names: bool = False) -> Iterator[str]:
    """Its texts and numbers."""
    if isinstance(value, dict):
        value = [*value.values(), *(value if with_names else ())]
    if isinstance(value, list | tuple):
        for item in value:
            yield from leaves(item, with_names=with_names)
    elif value is not None and not isinstance(value, bool):
        yield str(value)


def _spellings(text: str) -> Iterator[str]:
    raw, escaped = text.encode(), json.dumps(text)[1:-1]
    yield from (text, text.strip(), html.escape(text), html.escape(text, quote=False))
    yield from (escaped, escaped.replace("/", "\\/"), json.dumps(escaped)[1:-1])
    yield from (json.dumps(text, ensure_ascii=False)[1:-1], repr(text)[1:-1], repr(raw)[2:-1])
    yield from (text.replace("'", quoted) for quoted in ("''", "'\"'\"'", "'\\''"))
    for encoded in (quote(text), quote(text, safe=""), quote_plus(text), quote(text, safe="!*'()")):
        yield from (encoded, re.sub("%..", lambda escape: escape[0].lower(), encoded))
    yield from (raw.hex(), raw.hex().upper())
    # Inside longer base64, as in `user:password`, it may begin at any of three offsets.
    inside = (b64encode(bytes(lead) + raw)[(0, 2, 3)[lead] : (lead + len(raw)) * 4 // 3] for lead in range(3))
    for digits in (b64encode(raw), *(it for it in inside if len(it) >= _SHORTEST_ANYWHERE)):
        yield from (digits.decode(), digits.decode().replace("+", "-").replace("/", "_"))


def _scrubbed(said: Any, spellings: list[str]) -> Any:
    if isinstance(said, dict):
        return {_scrubbed(name, spellings): _scrubbed(item, spellings) for name, item in said.items()}
    if isinstance(said, list | tuple):
        return [_scrubbed(item, spellings) for item in said]
    if said is None or isinstance(said, bool):
        return said
    # In pieces, so that no value is looked for in the blank that another has left.
    pieces = [str(said)]
    for spelling in spellings:
        pieces = [piece for whole in pieces for piece in _around(spelling, whole)]
    for spelling in spellings:
        pieces = _without_cut_ends(spelling, pieces)
    return BLANK.join(pieces) if len(pieces) > 1 else said


def _around(spelling: str, text: str) -> list[str]:
    if len(spelling) >= _SHORTEST_ANYWHERE:
        return text.split(spelling)
    return re.split(rf"(?<![^\W_]){re.escape(spelling)}(?![^\W_])", text)


def _without_cut_ends(spelling: str, pieces: list[str]) -> list[str]:
    """A runner bounds what it keeps, and its cut may fall inside a value."""
    if len(spelling) <= _SHORTEST_PART:
        return pieces
    last = pieces[-1].removesuffix("…")
    start = last.find(spelling[:_SHORTEST_PART], -len(spelling))
    if start >= 0 and spelling.startswith(last[start:]):
        pieces = [*pieces[:-1], last[:start], ""]
    first = pieces[0].removeprefix("…")
    end = first.rfind(spelling[-_SHORTEST_PART:], 0, len(spelling)) + _SHORTEST_PART
    if end >= _SHORTEST_PART and spelling.endswith(first[:end]):
        pieces = ["", first[end:], *pieces[1:]]
    return pieces
