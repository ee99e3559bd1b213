"""Builds HTML in which text is always text: only `tag` makes markup."""

from collections.abc import Iterable
from html import escape

from relaine_bot.domain import visible


class Markup(str):
    __slots__ = ()


Content = str | Iterable["Content"] | None

HEAD = Markup("""<!doctype html>
<html lang="en"><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
""")


def tag(name: str, *content: Content, **attributes: str) -> Markup:
    """`name` may carry classes, as in `li.step.good`."""
    element, *classes = name.split(".")
    attributes |= {"class": " ".join(classes)} if classes else {}
    written = "".join(f' {key}="{escape(value)}"' for key, value in attributes.items())
    return Markup(f"<{element}{written}>{joined(content)}</{element}>")


def joined(content: Content) -> Markup:
    if isinstance(content, Markup):
        return content
    if isinstance(content, str):
        return Markup(escape(visible(content, keep_lines=True)))
    return Markup("".join(map(joined, content or ())))
