"""Takes hidden values and secrets out of what a tool or an asker says, however they are spelt in it."""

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
# One character as JSON at any depth, a URL or HTML may write it, or a line break.
_ESCAPE = re.compile(r"\\+u([0-9a-fA-F]{4})|%([0-9a-fA-F]{2})|\\+([^%&\r\n]?)|&#?\w{1,8};|[\r\n]")

Span = tuple[int, int]


class Scrubber:
    def __init__(self, values: Iterable[object]) -> None:
        texts = {text for value in values for text in leaves(value) if text.strip()}
        lines = {line.strip() for text in texts for line in text.splitlines()}
        encoded = {digits for text in texts for digits in _encodings(text)}
        self._spellings = encoded | {spelling for text in texts for spelling in _spellings(text)}
        self._spellings |= {line for line in lines if len(line) >= _SHORTEST_PART}
        # What is left of each once the escapes around it are undone. It may hold what looks like one itself.
        bare = encoded | {it for text in texts for it in (_unescaped(text), re.sub(r"[\\\r\n]", "", text))}
        self._bare = {it for it in bare if len(it) >= _SHORTEST_ANYWHERE}

    def __call__(self, said: Any) -> Any:
        """Any JSON. Its shape is kept, but that a number which holds a hidden value becomes text."""
        if not self._spellings:
            return said
        whole = "\n".join(leaves(said, with_names=True))
        found = [
            it for it in self._spellings if it[:_SHORTEST_PART] in whole or it[-_SHORTEST_PART:] in whole
        ]
        plain = _unescaped(whole)
        bare = [it for it in self._bare if it in plain]
        return _scrubbed(said, found, bare) if found or bare else said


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
    raw, escaped = text.encode(errors="replace"), json.dumps(text)[1:-1]
    yield from (text, text.strip(), html.escape(text), html.escape(text, quote=False))
    yield from (escaped, escaped.replace("/", "\\/"), json.dumps(escaped)[1:-1])
    yield from (json.dumps(text, ensure_ascii=False)[1:-1], repr(text)[1:-1], repr(raw)[2:-1])
    yield from (text.replace("'", quoted) for quoted in ("''", "'\"'\"'", "'\\''"))
    for encoded in (quote(raw), quote(raw, safe=""), quote_plus(raw), quote(raw, safe="!*'()")):
        yield from (encoded, re.sub("%..", lambda escape: escape[0].lower(), encoded))


def _encodings(text: str) -> Iterator[str]:
    raw = text.encode(errors="replace")
    yield from (raw.hex(), raw.hex().upper())
    # Inside longer base64, as in `user:password`, it may begin at any of three offsets.
    inside = (b64encode(bytes(lead) + raw)[(0, 2, 3)[lead] : (lead + len(raw)) * 4 // 3] for lead in range(3))
    for digits in (b64encode(raw), *(it for it in inside if len(it) >= _SHORTEST_ANYWHERE)):
        yield from (digits.decode(), digits.decode().replace("+", "-").replace("/", "_"))


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(_meant, text)


def _meant(escape: re.Match[str]) -> str:
    """Nothing for a backslash or a line break, which each encoder adds in its own way."""
    if code := escape[1] or escape[2]:
        return chr(int(code, 16)).strip("\\\r\n")
    if escape[3] is not None:
        return escape[3].strip("rn")
    return html.unescape(escape[0]).strip("\\\r\n")


def _scrubbed(said: Any, spellings: list[str], bare: list[str]) -> Any:
    if isinstance(said, dict):
        return {_scrubbed(key, spellings, bare): _scrubbed(it, spellings, bare) for key, it in said.items()}
    if isinstance(said, list | tuple):
        return [_scrubbed(item, spellings, bare) for item in said]
    if said is None or isinstance(said, bool):
        return said
    # All are found before any is blanked, so that taking one out cannot spoil the match of another.
    text = str(said)
    spans = {span for it in spellings for span in (*_places(it, text), *_cut_ends(it, text))}
    pieces, reached = [], 0
    for start, end in sorted(spans.union(_escaped_places(bare, text))):
        if start >= reached:
            pieces.append(text[reached:start])
        reached = max(reached, end)
    return BLANK.join([*pieces, text[reached:]]) if pieces else said


def _places(spelling: str, text: str) -> Iterator[Span]:
    if len(spelling) < _SHORTEST_ANYWHERE:
        yield from (it.span() for it in re.finditer(rf"(?<![^\W_]){re.escape(spelling)}(?![^\W_])", text))
        return
    end = 0
    while (start := text.find(spelling, end)) >= 0:
        yield start, (end := start + len(spelling))


def _escaped_places(bare: list[str], text: str) -> Iterator[Span]:
    plain = _unescaped(text) if bare else ""
    if not (found := [span for it in bare for span in _places(it, plain)]):
        return
    # For each character of `plain`, where it is written in `text`.
    starts, ends, reached = list[int](), dict[int, int](), 0
    for escape in _ESCAPE.finditer(text):
        starts += [*range(reached, escape.start()), *[escape.start()] * len(_meant(escape))]
        ends[escape.start()] = reached = escape.end()
    starts += range(reached, len(text))
    for start, end in found:
        yield starts[start], ends.get(last := starts[end - 1], last + 1)


def _cut_ends(spelling: str, text: str) -> Iterator[Span]:
    """A runner bounds what it keeps, and its cut may fall inside a value."""
    if len(spelling) <= _SHORTEST_PART:
        return
    last = text.removesuffix("…")
    start = last.find(spelling[:_SHORTEST_PART], -len(spelling))
    if start >= 0 and spelling.startswith(last[start:]):
        yield start, len(text)
    first = text.removeprefix("…")
    end = first.rfind(spelling[-_SHORTEST_PART:], 0, len(spelling)) + _SHORTEST_PART
    if end >= _SHORTEST_PART and spelling.endswith(first[:end]):
        yield 0, end + len(text) - len(first)
