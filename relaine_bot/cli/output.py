"""Prints rows as they are read, so that a long log needs no memory."""

import json
from collections.abc import AsyncIterator

from relaine_bot.domain.text import visible
from relaine_bot.evidence.canonical import JsonObject


async def print_rows(rows: AsyncIterator[JsonObject], line: str, if_none: str, *, as_json: bool) -> None:
    """`line` is a format string over a row's fields. JSON is one array."""
    is_first = True
    async for row in rows:
        if as_json:
            print("[" if is_first else ",", json.dumps(row), sep="\n  ", end="")
        else:
            if is_first:
                print(line.format_map({name: name.removesuffix("_id").upper() for name in row}))
            cells = {name: "" if value is None else visible(str(value)) for name, value in row.items()}
            print(line.format_map(cells).rstrip())
        is_first = False
    if as_json:
        print("[]" if is_first else "\n]")
    elif is_first:
        print(if_none)
