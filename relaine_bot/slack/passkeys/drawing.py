"""Block Kit as HTML, so that the page shows what the full view in Slack shows. Buttons are left out."""

import re
from collections.abc import Iterator, Mapping
from html import escape, unescape

from relaine_bot.evidence import JsonObject
from relaine_bot.operations.reports.markup import Content, Markup, joined, tag
from relaine_bot.slack.views.blocks import Block, text_of

# What to call each person and group, by id.
Names = Mapping[str, str]

_PARTS = {"rich_text_section": "p", "rich_text_quote": "blockquote", "rich_text_preformatted": "pre"}
_STYLES = {"code": "code", "bold": "b", "italic": "i", "strike": "del"}
# Only Relaine writes mrkdwn, and it writes no more of it than this.
_MRKDWN = re.compile(r"`(?P<code>[^`]+)`|<(?P<token>[^<>]+)>|\*(?P<b>[^*\n]+)\*|\b_(?P<i>[^_\n]+)_\b")


def drawn(blocks: list[Block], names: Names) -> Markup:
    return joined(_block(block, names) for block in blocks if block["type"] != "actions")


def _block(block: Block, names: Names) -> Content:
    match block["type"]:
        case "header":
            return tag("h2", _element(block["text"], names))
        case "section":
            return tag("p", _element(block["text"], names))
        case "context":
            return tag("p.small", _elements(block, names))
        case "rich_text":
            parts = block["elements"]
            return tag("div", (tag(_PARTS[part["type"]], _elements(part, names)) for part in parts))
    # To leave anything out would be to ask for a signature on what was not shown.
    raise ValueError(block["type"])


def _elements(holder: JsonObject, names: Names) -> Content:
    return (_element(element, names) for element in holder["elements"])


def _element(element: JsonObject, names: Names) -> Content:
    if element["type"] == "mrkdwn":
        return _mrkdwn(element["text"], names)
    is_person = element["type"] == "user"
    shown = _mention(element["user_id"], names) if is_person else as_shown(text_of(element))
    if element["type"] == "link":
        shown = tag("a", shown, href=element["url"], rel="noreferrer", target="_blank")
    for style in element.get("style", ()):
        shown = tag(_STYLES[style], shown)
    return shown


def _mrkdwn(text: str, names: Names) -> Iterator[Content]:
    done = 0
    for found in _MRKDWN.finditer(text):
        yield as_shown(unescape(text[done : found.start()]))
        kind, done = str(found.lastgroup), found.end()
        if kind == "token":
            yield _token(found[kind], names)
        else:
            yield tag(
                kind, as_shown(unescape(found[kind])) if kind == "code" else _mrkdwn(found[kind], names)
            )
    yield as_shown(unescape(text[done:]))


def _token(token: str, names: Names) -> Markup:
    """A mention, or a date with its spelling in UTC."""
    target, _bar, label = token.partition("|")
    if label or target.startswith("#"):
        return as_shown(unescape(label or target))
    return _mention(target.removeprefix("@").removeprefix("!subteam^"), names)


def _mention(name: str, names: Names) -> Markup:
    return tag("bdi.mention", f"@{names.get(name) or name}", title=name)


def as_shown(shown: str) -> Markup:
    """For Relaine's own words, and those made visible already. `tag` would spell out a no-break space."""
    return Markup(escape(shown))
