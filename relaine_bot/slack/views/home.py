"""App Home: what waits for me, then my requests."""

from dataclasses import dataclass, field

from relaine_bot.evidence import JsonObject
from relaine_bot.slack.views import blocks as ui
from relaine_bot.slack.views.batch import BatchCard
from relaine_bot.slack.views.blocks import Block, Button, Message
from relaine_bot.slack.views.bursts import on_home
from relaine_bot.slack.views.card import Card
from relaine_bot.slack.views.outcome import mark, word
from relaine_bot.wording import N_, _

CARDS_SHOWN = 6
REQUESTS_SHOWN = 8
AGENTS_REQUESTS_SHOWN = 5
_VIEW_MAX_BLOCKS = 100
_THE_REST = N_("`/relaine pending` and `/relaine tasks` list the rest.")


@dataclass(frozen=True)
class Inbox:
    # By id, from the top. A message stands in for one that may no longer be shown.
    cards: dict[str, Card | BatchCard | Message]
    # The ids of those that wait for this person, whether or not there is room for them.
    waiting: list[str]
    requests: list[Card]
    agents_requests: list[Card]
    more: list[Block]
    # How many calls wait, of each agent that has several.
    groups: dict[str, int] = field(default_factory=dict)


def home(inbox: Inbox, *, with_content: bool = True) -> JsonObject:
    """Without content, for when Slack refuses it, only the cards' standing and buttons are left."""
    cards = [block for card in inbox.cards.values() for block in _card(card, with_content=with_content)]
    if not with_content:
        return set_aside([*cards, ui.section(_(_THE_REST))])
    requests, agents = list(map(_request, inbox.requests)), list(map(_request, inbox.agents_requests))
    blocks = [
        ui.header(_("Waiting for you")),
        *cards,
        *on_home(inbox.groups),
        *_below_the_cards(inbox),
        ui.header(_("Your requests")),
        *(requests or [ui.section(_("Type `/relaine` in a channel to ask for something."))]),
        *([ui.header(_("Your agents' requests")), *agents] if agents else []),
    ]
    return _view([*blocks, *inbox.more])


def set_aside(why: list[Block]) -> JsonObject:
    """In place of a tab that cannot be shown as usual."""
    return _view([*why, ui.actions(ui.button(_("Refresh"), Button.REFRESH, "home"))])


def resting() -> JsonObject:
    return set_aside([ui.section(_("You have been away for a while, so this tab is not being updated."))])


def _view(blocks: list[Block]) -> JsonObject:
    """Cut from the foot. A card's buttons come below its content, so none is left without it."""
    if len(blocks) > _VIEW_MAX_BLOCKS:
        blocks = [*blocks[: _VIEW_MAX_BLOCKS - 1], ui.section(_(_THE_REST))]
    return {"type": "home", "blocks": blocks}


def _card(card: Card | BatchCard | Message, *, with_content: bool) -> list[Block]:
    if not isinstance(card, Message):
        card = card.message() if with_content else card.without_content()
    first, *rest = card.blocks
    if first["type"] == "header":
        # It would compete with the page's own.
        first = ui.prose(first["text"]["text"], "bold")
    return [first, *rest, ui.divider()]


def _below_the_cards(inbox: Inbox) -> list[Block]:
    """Below, since a line that came and went above them would move their buttons."""
    if inbox.cards and inbox.cards.keys() == set(inbox.waiting):
        return []
    if not inbox.waiting:
        text, label = _("Nothing is waiting for you."), _("Clear these")
    elif inbox.cards.keys() >= set(inbox.waiting):
        text, label = _("Cards keep their place until you clear them."), _("Clear the decided")
    else:
        text, label = (
            _("More appear here as you clear these. `/relaine pending` lists them all."),
            _("Show the next"),
        )
    can_clear = not inbox.cards.keys() <= set(inbox.waiting)
    clear = {"accessory": ui.button(label, Button.REFRESH, "home")} if can_clear else {}
    return [ui.section(text) | clear, ui.divider()]


def _request(card: Card) -> Block:
    proposal = card.proposal
    text = f"{mark(proposal)} {word(proposal).capitalize()}  ·  {card.gist}"
    return ui.line(text, ui.button(_("Show"), Button.OPEN, proposal.reference))
