"""What a layout is made of, and how someone's text is spelled in it."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from typing import Literal, NamedTuple

from relaine_bot.domain.text import escaped, visible

Role = Literal["value", "name", "caption", "aside", "old", "new"]

BAR, SPACE, BREAK = "│", "␣", "↵"
_SIGNS = {escaped("\t"): "⇥   ", escaped("\r"): "␍"}
# Our own signs, the bars that could be taken for ours, and the spaces that could be taken for a plain one.
_RESERVED = re.compile(r"[│┃┆┇┊┋╎╏⎜⎟⎢⎥⎪⎮⏐￨␣↵⇥␍]|[^\S \n]")
# Text that would read as another kind of value, or as a mark of ours, or whose edges could not be seen.
_NEEDS_QUOTES = re.compile(r'\A(?:[\s"\[{(`🔒]|(?:-?[0-9][0-9.eE+-]*|true|false|null|none|)\Z)|→|\s\Z')


class Run(NamedTuple):
    # With its escapes already made.
    text: str
    role: Role = "value"


@dataclass(frozen=True)
class Line:
    runs: list[Run]


@dataclass(frozen=True)
class Box:
    """Lines set apart, in letters of one width."""

    lines: list[list[Run]]
    # In a diff, the index of the first line that is removed or added.
    first_change: int = 0

    @property
    def runs(self) -> list[Run]:
        return merged([run for line in self.lines for run in (Run("\n"), *line)][1:])


Part = Line | Box


def merged(runs: Iterable[Run]) -> list[Run]:
    alike = groupby((run for run in runs if run.text), lambda run: run.role)
    return [Run("".join(run.text for run in group), role) for role, group in alike]


def is_bare(text: str) -> bool:
    return not _NEEDS_QUOTES.search(text)


def scalar(value: object) -> str:
    """Text stands bare where it cannot be mistaken. All else is JSON."""
    return value if isinstance(value, str) and is_bare(value) else json.dumps(value, ensure_ascii=False)


def spelled(text: str) -> str:
    """Part of one line of a box."""
    if text.isascii() and text.isprintable() and "\\" not in text:
        return text
    shown = _RESERVED.sub(lambda match: escaped(match[0]), visible(text))
    for escape, sign in _SIGNS.items():
        shown = shown.replace(escape, sign)
    return shown


def with_its_end(shown: str) -> str:
    """Spaces at the end of a line could not be seen."""
    bare = shown.rstrip(" ")
    bare += "   " if bare.endswith("⇥") else ""
    return bare + SPACE * (len(shown) - len(bare))


def text_box(text: str) -> Box:
    lines = [with_its_end(spelled(line)) for line in text.split("\n")]
    # Nor could an empty line at either edge of the box.
    if len(lines) > 1 and not lines[-1]:
        lines[-2:] = [lines[-2] + BREAK]
    return Box([[Run(line)] for line in (lines[0] or BREAK, *lines[1:])])
