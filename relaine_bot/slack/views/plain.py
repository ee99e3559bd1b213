"""The same content in Block Kit's oldest blocks, for when Slack refuses the usual ones.

Nothing is left out, so Approve may stay. People's words go into plain text, which has no markup either.
"""

from operator import itemgetter

from relaine_bot.domain.showing.layout import INDENT
from relaine_bot.evidence import JsonObject
from relaine_bot.slack.views import blocks as ui
from relaine_bot.slack.views.blocks import Block
from relaine_bot.slack.views.card import NOT_SHOWN
from relaine_bot.wording import _

# A section takes 3,000 characters, and Slack may count an emoji as two.
_LINE_LENGTH = 1400
_PEOPLE_NAMED = 20
_MARGINS = {"rich_text_quote": "│ ", "rich_text_preformatted": "┆ "}


def plainly(blocks: list[Block]) -> list[Block]:
    return [plainer for block in blocks for plainer in _plain_block(block)]


def modal_without_content(view: JsonObject) -> JsonObject:
    """It cannot be submitted, and submitting is the only way to approve in a modal. Its buttons stay."""
    rows = [block for block in view["blocks"] if block["type"] == "actions"]
    # Bar the choices of a question, which cannot be read here.
    buttons = [row for row in rows if not row["elements"][0]["action_id"].startswith(ui.Button.CHOOSE)]
    return ui.modal(view["title"]["text"], [ui.section(_(NOT_SHOWN)), *buttons])


def _plain_block(block: Block) -> list[Block]:
    if block["type"] == "header":
        return [block | ui.section(block["text"])]
    if block["type"] != "rich_text":
        return [block]
    lines = [line for part in block["elements"] for line in _lines(part)]
    sections = [ui.section(ui.plain(text)) for text in ui.packed(lines, _LINE_LENGTH) if text.strip()]
    # Plain text cannot mention anyone, so a line says whose the ids are.
    users = dict.fromkeys(item.get("user_id") for part in block["elements"] for item in part["elements"])
    key = [_("{id} is {who}", id=user, who=ui.mention(user)) for user in users if user][:_PEOPLE_NAMED]
    return [*sections, *([ui.context(*key)] if key else [])]


def _lines(part: JsonObject) -> list[str]:
    """Quoted and continued lines are marked, so that none can pass for another parameter."""
    margin = _MARGINS.get(part["type"], "")
    # A diff's own margin says what is removed, and a note in the middle of a line would change that line.
    read = itemgetter("text") if part["type"] == "rich_text_preformatted" else _text
    return [
        margin + ("… " if at else "") + line[at : at + _LINE_LENGTH]
        for line in "".join(map(read, part["elements"])).split("\n")
        for at in range(0, len(line) or 1, _LINE_LENGTH)
    ]


def _text(element: JsonObject) -> str:
    if element["type"] == "link":
        return f"{element['text']} ({element['url']})"
    text, style = ui.text_of(element) or element["user_id"], element.get("style", ())
    if text.startswith(INDENT) and not text.strip():
        # Slack may trim the spaces that a section begins with.
        return str(text.replace(INDENT, "· "))
    return (
        f"`{text}`" if "code" in style else _("(was {text})", text=text) if "strike" in style else str(text)
    )
