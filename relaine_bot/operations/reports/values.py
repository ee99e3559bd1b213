"""Laid-out values as HTML, as a card shows them."""

from collections.abc import Iterable
from html import escape

from relaine_bot.domain.showing import Box, Part, Role, Run
from relaine_bot.operations.reports.markup import Markup, joined, tag

_TAGS: dict[Role, str] = {"name": "code", "caption": "b", "aside": "i", "old": "del", "new": "ins"}


def drawn(parts: Iterable[Part]) -> Markup:
    return joined(
        tag("pre" if isinstance(part, Box) else "p", map(_run, part.runs)) for part in parts if part.runs
    )


def _run(run: Run) -> Markup:
    # Its escapes are made already, and `tag` would make them a second time.
    text = Markup(escape(run.text))
    return tag(_TAGS[run.role], text) if run.role in _TAGS else text
