"""Chooses how each value is shown: on its name's line, indented below it, or in a box.

Parts come one at a time, so that a caller who has run out of room can stop.
"""

import json
import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping
from typing import Any, TypeGuard

import regex

from relaine_bot.domain.hidden import MARK, is_marker
from relaine_bot.domain.showing.diffs import diff, only_swap
from relaine_bot.domain.showing.pieces import Line, Part, Run, merged, scalar, text_box
from relaine_bot.domain.showing.tables import table
from relaine_bot.domain.text import visible
from relaine_bot.wording import N_, _

INDENT = "\u2003 "
ARROW = Run("  →  ", "caption")
COLON = Run(N_(": "), "caption")

_TEXT_MAX_LENGTH = 200
_LIST_MAX_LENGTH = 60
# No view would hold a longer diff.
_DIFF_MAX_LINES = 10_000
# Deeper than this, indents would leave no room on a phone.
_MAX_DEPTH = 6
# A phrase in bold, outside its box, could pass for our own.
_ONE_WORD = re.compile(r"\w{1,30}")
# Quotes within JSON's text are escaped, so only an object can match.
_MARKER = re.compile(rf'\{{"{re.escape(MARK)}": "[0-9a-f]{{64}}"\}}')
_NO_INK = regex.compile(r"[\s\p{C}\p{Default_Ignorable_Code_Point}]")
# As in old_string and new_string, or oldText and newText.
_OLD = re.compile(r"(old|Old|OLD)(?![a-z])")
_NEW = {"old": "new", "Old": "New", "OLD": "NEW"}


def one_by_one(values: Mapping[str, Any]) -> Iterator[Part]:
    """For a preview, where two labels are never a change that the call makes, whatever their names."""
    return (part for _name, parts in grouped(values, apart=values) for part in parts)


def grouped(
    values: Mapping[str, Any], depth: int = 0, *, apart: Collection[str] = ()
) -> Iterator[tuple[str, Iterator[Part]]]:
    """Each name, in order, with the parts that stand in its place. Those `apart` are in no pair."""
    pairs, names = _pairs({name: values[name] for name in values if name not in apart}), list(values)
    indent = [Run(INDENT * depth)] if depth else []
    shown = set()
    for at, name in enumerate(names):
        if name not in pairs:
            yield name, _value([*indent, named(name), COLON], values[name], depth)
        elif name not in shown:
            old, new = pairs[name]
            shown |= {old, new}
            yield name, compared([*indent, named(old), ARROW, named(new), COLON], values[old], values[new])
        elif pairs[name] != (names[at - 1], name):
            # The diff's caption would give a false order of keys.
            yield name, iter([Line([*indent, named(name), COLON, Run(_("(in the diff above)"), "aside")])])


def named(name: str) -> Run:
    is_plain = name and name == name.strip() and not name.startswith('"') and "`" not in name
    return Run(visible(name if is_plain else json.dumps(name, ensure_ascii=False)), "name")


def on_a_line(value: object) -> list[Run]:
    return as_json(value) if isinstance(value, dict | list) else [Run(visible(scalar(value)))]


def as_json(value: object) -> list[Run]:
    """On one line. Where a hidden value's marker stands, our own words do."""
    first, *rest = _MARKER.split(visible(json.dumps(value, ensure_ascii=False)))
    return merged([Run(first), *(run for text in rest for run in (_hidden(), Run(text)))])


def needs_diff(old: object, new: object) -> bool:
    """Side by side, these two could not be told apart at a glance."""
    if not (_can_be_compared(old) and _can_be_compared(new) and old and new) or old == new:
        return False
    return _needs_box(old) or _needs_box(new) or _outline(old) == _outline(new)


def compared(caption: list[Run], old: str, new: str) -> Iterator[Part]:
    """What a small change comes to is said beside the caption, where it is seen first."""
    box = diff(old, new)
    if old.split() == new.split():
        gist = [Run(_("(no change)") if old == new else _("(only white space changes)"), "aside")]
    elif (swap := only_swap(box)) and all(_ONE_WORD.fullmatch(run.text) for run in swap):
        sides = {"{old}": swap[0], "{new}": swap[1]}
        pieces = re.split(r"(\{\w+\})", _("({old} becomes {new})", old="{old}", new="{new}"))
        gist = [sides.get(piece) or Run(piece, "aside") for piece in pieces]
    else:
        gist = []
    yield Line([*caption, *gist])
    yield box


def _hidden() -> Run:
    return Run(_("🔒 hidden"), "aside")


def _members(values: Mapping[str, Any], depth: int) -> Iterator[Part]:
    return (part for _name, parts in grouped(values, depth) for part in parts)


def _value(lead: list[Run], value: Any, depth: int) -> Iterator[Part]:
    if isinstance(value, str) and _needs_box(value):
        yield from (Line(lead), text_box(value))
    elif not _is_nested(value) or depth >= _MAX_DEPTH or _is_short_list(value):
        yield Line([*lead, *on_a_line(value)])
    elif isinstance(value, dict):
        yield Line(lead)
        yield from _members(value, depth + 1)
    elif all(isinstance(it, dict) and _is_nested(it) and not _pairs(it) for it in value) and (
        box := table(value)
    ):
        yield from (Line(lead), box)
    else:
        yield Line(lead)
        for number, item in enumerate(value, 1):
            yield from _item([Run(INDENT * (depth + 1)), Run(f"{number}. ", "caption")], item, depth + 1)


def _item(lead: list[Run], item: object, depth: int) -> Iterator[Part]:
    """An object begins on its number's line."""
    if isinstance(item, dict) and _is_nested(item) and depth < _MAX_DEPTH:
        parts = _members(item, depth + 1)
        yield Line([*lead, *next(parts).runs[1:]])
        yield from parts
    else:
        yield from _value(lead, item, depth)


def _pairs(values: Mapping[str, Any]) -> dict[str, tuple[str, str]]:
    """The names of each pair of old and new text, under both."""
    texts = {name for name, value in values.items() if _can_be_compared(value)}
    found = ((name, _NEW[old[0]] + name[3:]) for name in texts if (old := _OLD.match(name)))
    return {name: pair for pair in found if pair[1] in texts for name in pair}


def _can_be_compared(value: object) -> TypeGuard[str]:
    return isinstance(value, str) and value.count("\n") < _DIFF_MAX_LINES


def _is_nested(value: object) -> bool:
    if is_marker(value):
        return as_json(value) != [_hidden()]
    return isinstance(value, dict | list) and bool(value)


def _needs_box(text: str) -> bool:
    return "\n" in text or len(text) > _TEXT_MAX_LENGTH


def _is_short_list(value: object) -> bool:
    if not isinstance(value, list) or any(isinstance(item, dict | list) for item in value):
        return False
    has_lines = any("\n" in item for item in value if isinstance(item, str))
    return not has_lines and len(json.dumps(value, ensure_ascii=False)) <= _LIST_MAX_LENGTH


def _outline(text: str) -> str:
    """What is left to the eye, which cannot tell two forms of one letter apart."""
    return unicodedata.normalize("NFKC", _NO_INK.sub("", text))
