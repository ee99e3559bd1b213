"""App Home: what waits for me, then my requests."""

from dataclasses import dataclass

from relaine_bot.evidence import JsonObject
from relaine_bot.slack.views import blocks as ui
from relaine_bot.slack.views.batch import BatchCard
from relaine_bot.slack.views.blocks import Block, Button
from relaine_bot.slack.views.card import Card
from relaine_bot.slack.views.outcome import mark, word

# Together with the built-in action's part, these stay under a view's hundred blocks.
WAITING_SHOWN = 6
REQUESTS_SHOWN = 8


@dataclass(frozen=True)
class Inbox:
    """Each list may hold one more than is shown, which says that there are others."""

    waiting: list[Card | BatchCard]
    requests: list[Card]
    more: list[Block]


def home(inbox: Inbox, banner: list[Block]) -> JsonObject:
    waiting = [block for card in inbox.waiting[:WAITING_SHOWN] for block in _waiting(card)]
    if len(inbox.waiting) > WAITING_SHOWN:
        waiting.append(ui.context("More appear here as you decide these. `/relaine pending` lists them all."))
    requests = list(map(_request, inbox.requests[:REQUESTS_SHOWN]))
    blocks = [
        *([*banner, ui.divider()] if banner else []),
        ui.header("Waiting for you"),
        *(waiting or [ui.section("Nothing is waiting for you."), ui.divider()]),
        ui.header("Your requests"),
        *(requests or [ui.section("Type `/relaine` in a channel to ask for something.")]),
    ]
    return view([*blocks, *inbox.more])


def view(blocks: list[Block]) -> JsonObject:
    return {"type": "home", "blocks": blocks}


def _waiting(card: Card | BatchCard) -> list[Block]:
    heading, *rest = card.message().blocks
    # A header would compete with the page's own.
    title = {"type": "text", "text": heading["text"]["text"], "style": {"bold": True}}
    return [ui.rich_text(ui.paragraph(title)), *rest, ui.divider()]


def _request(card: Card) -> Block:
    proposal = card.proposal
    text = f"{mark(proposal.status)} {word(proposal.status).capitalize()}  ·  {card.gist}"
    return ui.line(text, ui.button("Show", Button.OPEN, proposal.reference))
