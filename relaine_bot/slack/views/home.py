"""App Home: what waits for me, then my requests."""

from dataclasses import dataclass

from relaine_bot.evidence.canonical import JsonObject
from relaine_bot.slack.views.batch import BatchCard
from relaine_bot.slack.views.blocks import (
    Block,
    Button,
    button,
    context,
    divider,
    header,
    line,
    paragraph,
    rich_text,
    section,
)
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
        waiting.append(context("More appear here as you decide these. `/relaine pending` lists them all."))
    return view(
        [
            *([*banner, divider()] if banner else []),
            header("Waiting for you"),
            *(waiting or [section("Nothing is waiting for you."), divider()]),
            header("Your requests"),
            *(
                map(_request, inbox.requests[:REQUESTS_SHOWN])
                if inbox.requests
                else [section("Type `/relaine` in a channel to ask for something.")]
            ),
            *inbox.more,
        ]
    )


def view(blocks: list[Block]) -> JsonObject:
    return {"type": "home", "blocks": blocks}


def _waiting(card: Card | BatchCard) -> list[Block]:
    heading, *rest = card.message().blocks
    # A header would compete with the page's own.
    return [
        rich_text(paragraph({"type": "text", "text": heading["text"]["text"], "style": {"bold": True}})),
        *rest,
        divider(),
    ]


def _request(card: Card) -> Block:
    proposal = card.proposal
    text = f"{mark(proposal.status)} {word(proposal.status).capitalize()}  ·  {card.gist}"
    return line(text, button("Show", Button.OPEN, proposal.reference))
