"""A list of like objects as a table.

It is set in letters of one width. Slack's own table block is refused in a modal, where the full view is,
and a message takes only one.
"""

import unicodedata
from typing import Any

from relaine_bot.domain.showing.pieces import BAR, Box, Run, scalar, spelled

# What the full view holds on one line. A wider list is shown item by item.
_MAX_WIDTH = 56
# A table is drawn in one piece, which must not hold everything else up.
_MAX_ROWS = 1000
_BETWEEN = f" {BAR} "


def table(items: list[Any]) -> Box | None:
    if not 2 <= len(items) <= _MAX_ROWS or not all(
        isinstance(item, dict) and list(item) == list(items[0]) for item in items
    ):
        return None
    names = list(items[0])
    if not names or not all(_fits_a_cell(it) for item in items for it in (*item, *item.values())):
        return None
    numbered = [(number, *item.values()) for number, item in enumerate(items, 1)]
    columns = [_column(*cells) for cells in zip(["#", *names], *numbered, strict=True)]
    head, *rows = (_BETWEEN.join(cells).rstrip(" ") for cells in zip(*columns, strict=True))
    rule = "─┼─".join("─" * _width(column[0]) for column in columns)
    if len(rule) > _MAX_WIDTH:
        return None
    return Box([[Run(head, "caption")], [Run(rule)], *([Run(row)] for row in rows)])


def _fits_a_cell(value: object) -> bool:
    if not isinstance(value, str):
        return not isinstance(value, dict | list)
    # Text that runs from right to left would change places with the next cell's.
    is_reversed = (unicodedata.bidirectional(sign) in ("R", "AL", "AN") for sign in value)
    return len(value) <= _MAX_WIDTH and value.isprintable() and not any(is_reversed)


def _column(name: str, *values: object) -> list[str]:
    cells = [spelled(scalar(value)) for value in (name, *values)]
    width = max(map(_width, cells))
    padded = [(cell, " " * (width - _width(cell))) for cell in cells]
    are_numbers = all(type(value) in (int, float) for value in values)
    return [room + cell if are_numbers else cell + room for cell, room in padded]


def _width(text: str) -> int:
    spacing = (sign for sign in text if not unicodedata.combining(sign))
    return sum(2 if unicodedata.east_asian_width(sign) in "WF" else 1 for sign in spacing)
