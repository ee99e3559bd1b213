"""Laid-out values as rich text. Names are code, and only Relaine's own words are bold or italic."""

import json
from collections.abc import Iterable, Iterator
from itertools import groupby

from relaine_bot.domain.showing import COLON, Box, Line, Part, Role, Run
from relaine_bot.evidence import JsonObject
from relaine_bot.slack.views import blocks as ui
from relaine_bot.slack.views.blocks import Style
from relaine_bot.wording import _

_STYLES: dict[Role, tuple[Style, ...]] = {
    "value": (),
    "name": ("code",),
    "caption": ("bold",),
    "aside": ("italic",),
    "old": ("strike",),
    "new": ("bold",),
}
_BRIEF_LENGTH = 100
_BRIEF_LINES = 6
# Each change of style costs far more bytes than a letter does.
_BRIEF_RUNS = 9
# Keeps a place in a sentence, for `around` to fill.
HOLE = "\0"


def elements(runs: Iterable[Run]) -> list[JsonObject]:
    return [ui.styled(_(run.text) if run == COLON else run.text, *_STYLES[run.role]) for run in runs]


def around(sentence: str, element: JsonObject, *more: JsonObject, limit: int | None = None) -> JsonObject:
    """A paragraph that has the element wherever the sentence's language puts the `HOLE`."""
    before, _hole, after = sentence.partition(HOLE)
    return ui.paragraph(ui.words(before, limit=limit), element, ui.words(after, limit=limit), *more)


def captioned(name: str) -> str:
    return name + _(COLON.text)


def drawn(parts: Iterable[Part], *, in_full: bool = True) -> Iterator[JsonObject]:
    for part in parts if in_full else _beginning(parts):
        yield (ui.preformatted if isinstance(part, Box) else ui.paragraph)(*elements(part.runs))


def quoted(parts: Iterable[JsonObject]) -> Iterator[JsonObject]:
    """Lines that follow each other share one bar."""
    for is_line, group in groupby(parts, lambda part: part["type"] == "rich_text_section"):
        if is_line:
            yield ui.quote(*[item for part in group for item in (ui.styled("\n"), *part["elements"])][1:])
        else:
            yield from group


def within(max_bytes: int, parts: Iterable[JsonObject]) -> list[JsonObject] | None:
    """None, and no more work, as soon as they take more room than that."""
    taken = []
    for part in parts:
        if (max_bytes := max_bytes - len(json.dumps(part))) < 0:
            return None
        taken.append(part)
    return taken


def _beginning(parts: Iterable[Part]) -> Iterator[Part]:
    room = _BRIEF_LINES
    for part in parts:
        if room <= 0:
            yield Line([Run("…", "aside")])
            return
        brief = _brief(part) if isinstance(part, Box) else Line(cut(part.runs))
        room -= len(brief.lines) if isinstance(brief, Box) else 1
        yield brief


def _brief(box: Box) -> Box:
    """A diff begins just above its first change."""
    start = max(0, box.first_change - 1)
    lines = [cut(line) for line in box.lines[start : start + _BRIEF_LINES]]
    gap = [Run("…")]
    return Box([gap] * bool(start) + lines + [gap] * (start + _BRIEF_LINES < len(box.lines)))


def cut(runs: list[Run], room: int = _BRIEF_LENGTH) -> list[Run]:
    kept: list[Run] = []
    for text, role in runs:
        if len(kept) == _BRIEF_RUNS:
            return [*kept, Run("…")]
        if len(text) > room:
            return [*kept, Run(text[: max(room - 1, 0)] + "…", role)]
        kept.append(Run(text, role))
        room -= len(text)
    return kept
