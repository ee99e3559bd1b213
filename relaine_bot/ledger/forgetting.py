"""All that an erasure owes outside the database's rows: Slack's messages, and the bytes of what was deleted.

Each debt is a letter or a timer that commits with the erasure, so a crash only puts it off.
"""

from contextlib import suppress
from datetime import timedelta

from relaine_bot.domain import Proposal, Purchase, Status, UnknownProposal
from relaine_bot.domain.ids import grant_id_of
from relaine_bot.evidence import BrokenLink, timestamp
from relaine_bot.ledger.transaction import Transaction
from relaine_bot.store.outbox import Letter, Topic, notices_about
from relaine_bot.store.timers import Timer, TimerKind

# The reason of an `erase` link that `keep_payloads` brought about.
RETENTION = "retention"
# How far back a card quotes what it is an edit of.
EDITS_FOLLOWED = 20
_WAITING_SEARCHED = 1000
# Whoever erases by hand wipes at once. This is for when they could not.
WIPE_AGAIN = timedelta(minutes=1)
# A wipe holds up every writer, so what `keep_payloads` erases shares one a day.
_WIPE_DAILY = timedelta(days=1)


async def redraw_what_quotes(tx: Transaction, erased: Proposal) -> None:
    """Its card, its batch's, its grant's tally, the cards of its edits, and what people were told of it."""
    for name in dict.fromkeys([erased.id, erased.card_id]):
        await redraw(tx, name)
        await blank_notices(tx, name)
    if await tx.cards.places(grant := grant_id_of(erased.id)):
        await tx.send(Letter(grant, Topic.GRANT), unhurried=True)
    edit = erased
    with suppress(BrokenLink, UnknownProposal):
        for _ in range(EDITS_FOLLOWED):
            if not edit.superseded_by:
                break
            edit = await tx.replay(edit.superseded_by)
            await redraw(tx, edit.id)


async def redraw_next_purchases(tx: Transaction, bought: Purchase) -> None:
    """While they wait, they list what their buyer bought lately, and quote the purchase that they repeat."""
    waiting = await tx.proposals.newest(Status.PENDING, None, before=tx.tip.position, limit=_WAITING_SEARCHED)
    cards = {row.id: row.batch or row.id for row in waiting}
    offers = (
        it for it in tx.memory.offers(list(cards)) if it.buyer == bought.buyer or it.subject == bought.subject
    )
    for card_id in {cards[offer.proposal_id] for offer in offers}:
        await redraw(tx, card_id)


async def redraw(tx: Transaction, card_id: str) -> None:
    """A card that was never posted stays so. One that is being posted is redrawn when its place is known."""
    letter = Letter(card_id, Topic.CARD)
    if await tx.cards.places(card_id):
        # A letter that is already queued may be news, and must not be held back.
        await tx.send(letter, unhurried=not await tx.outbox.revision(letter))


async def blank_notices(tx: Transaction, about: str) -> None:
    for place in await tx.cards.places(notices_about(about)):
        await tx.send(Letter(about, Topic.BLANK, " ".join(place)), unhurried=True)


async def owe_a_wipe(tx: Transaction, *, can_wait: bool) -> None:
    """The timer is named after the latest erasure, so a wipe that began before that does not settle it."""
    due = [timestamp(tx.now + (_WIPE_DAILY if can_wait else WIPE_AGAIN))]
    for timer, due_at in (await tx.timers.of_kind(TimerKind.WIPE)).items():
        await tx.timers.take(timer)
        due.append(due_at)
    await tx.timers.set(Timer(str(tx.tip.position), TimerKind.WIPE), min(due), tx.at)
