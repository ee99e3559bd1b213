"""Posts cards, keeps every copy true, and gets one to whoever must decide."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

import structlog

from relaine_bot.domain.people import Standing
from relaine_bot.domain.spelling import EVERYONE
from relaine_bot.domain.states import Status
from relaine_bot.evidence.faults import BrokenLink
from relaine_bot.gate.assembly import Gate
from relaine_bot.slack.cards import AnyCard, Cards, waiting_on
from relaine_bot.slack.messenger import Messenger
from relaine_bot.slack.views.blocks import Message, section
from relaine_bot.slack.views.card import fault_card
from relaine_bot.slack.web_api import SlackRefused
from relaine_bot.store.outbox import Parcel, Place, Topic
from relaine_bot.store.transaction import Transaction

Sent = TypeVar("Sent")

_CONTENT_REFUSED = (
    "invalid_blocks",
    "invalid_blocks_format",
    "msg_blocks_too_long",
    "msg_too_long",
    "block_mismatch",
)
_PREFACES: dict[str, str] = {
    Topic.COPY: "📬 This needs you.",
    Topic.REMINDER: "⏰ Reminder: this still needs a decision.",
    Topic.ESCALATION: "📣 Escalated to you: nobody has decided this yet.",
}

log = structlog.get_logger()


class CardDelivery:
    def __init__(self, gate: Gate, cards: Cards, messenger: Messenger) -> None:
        self._gate = gate
        self._cards = cards
        self._messenger = messenger

    async def redraw(self, parcel: Parcel) -> None:
        async with self._gate.store.read() as tables:
            places = await tables.cards.places(parcel.about)
            will_be_announced = await tables.outbox.revision(Parcel(parcel.about, Topic.APPROVERS))
        if will_be_announced and not places:
            return
        try:
            card = await self._cards.load(parcel.about)
        except BrokenLink as fault:
            for place in places:
                await self._update(parcel.about, place, [fault_card(fault)])
            return
        updated = [await self._update(parcel.about, place, _versions(card)) for place in places]
        # A card never posted still tells the outcome. A lost one is replaced only while it waits.
        if not places or (waiting_on(card) and not any(updated)):
            await self._post_in_channel(parcel.about, card)

    async def announce(self, parcel: Parcel) -> None:
        """Post the card, and then send a copy to each approver who is not in its channel."""
        async with self._gate.store.read() as tables:
            places = await tables.cards.places(parcel.about)
        card = await self._cards.load(parcel.about)
        if not places:
            await self._post_in_channel(parcel.about, card)
        channel, waiting = card.members[0].channel, waiting_on(card)
        people = await self._gate.access.shut_out(await self._approvers(card), channel)
        # Updating a card tells nobody, so those who approved are told that it is now in doubt.
        people |= {
            vote.actor.id for item in waiting if item.status is Status.IN_DOUBT for vote in item.approvals
        }
        if not (people or channel or places):
            for proposal in waiting:
                await self._gate.revising.withdraw_unseen(proposal.id, "no_channel")
        await self._fan_out(parcel, Topic.COPY, people)

    async def remind(self, parcel: Parcel) -> None:
        card = await self._cards.load(parcel.about)
        if people := await self._approvers(card):
            await self._fan_out(parcel, Topic.REMINDER, people)
        elif waiting_on(card) and card.members[0].channel:
            await self._post(parcel.about, card, card.members[0].channel, _PREFACES[Topic.REMINDER])

    async def escalate(self, parcel: Parcel) -> None:
        card, gate = await self._cards.load(parcel.about), self._gate
        rules = filter(None, map(gate.eligibility.rule, waiting_on(card)))
        added = await gate.access.expand(name for rule in rules for name in rule.escalate_to)
        await self._fan_out(parcel, Topic.ESCALATION, added & await self._approvers(card))

    async def send_copy(self, parcel: Parcel) -> None:
        person = await self._gate.access.directory.person(parcel.recipient)
        for card_id, card in (await self._cards.load_for(person.id, parcel.about)).items():
            if waiting_on(card) and person.standing is Standing.MEMBER:
                await self._post(card_id, card, person.id, _PREFACES[parcel.topic])

    async def _approvers(self, card: AnyCard) -> set[str]:
        """Those who are named, and for whom it still waits."""
        gate, people = self._gate, set[str]()
        for proposal in waiting_on(card):
            names = gate.eligibility.deciders(proposal)
            named = await gate.access.expand(names)
            if EVERYONE in names and not proposal.channel:
                named.update(proposal.requesting_people)
            people |= {user for user in named - people if await gate.eligibility.may_act(user, proposal)}
        return people

    async def _fan_out(self, parcel: Parcel, topic: Topic, people: set[str]) -> None:
        async def queue(tx: Transaction) -> None:
            # Settled together, so that a crash cannot send anyone a second reminder.
            if revision := await tx.outbox.revision(parcel):
                await tx.outbox.settle(parcel, revision)
                for person in sorted(people):
                    await tx.send(Parcel(parcel.about, topic, person))

        if people:
            await self._gate.store.write(queue)

    async def _post_in_channel(self, card_id: str, card: AnyCard) -> None:
        channel = card.members[0].channel
        if not channel or all(member.status is Status.WITHDRAWN for member in card.members):
            return
        try:
            await self._post(card_id, card, channel)
        except SlackRefused as refused:
            for member in card.members:
                await self._gate.revising.withdraw_unseen(member.id, refused.code)
            raise

    async def _post(self, card_id: str, card: AnyCard, channel: str, preface: str = "") -> None:
        async def keep(tx: Transaction) -> None:
            await tx.cards.add(card_id, place)
            for member in card.members:
                # It moved while it was being posted, and that update knew nothing of this copy.
                if len(await tx.events.link_hashes(member.id)) != len(member.links):
                    await tx.send(Parcel(card_id, Topic.CARD))
                    return

        top = [section(preface)] if preface else []
        versions = [Message(f"{preface} {text}".strip(), top + blocks) for text, blocks in _versions(card)]
        place = await _first_accepted(versions, lambda message: self._messenger.post(channel, message))
        await self._gate.store.insist(keep)

    async def _update(self, card_id: str, place: Place, versions: list[Message]) -> bool:
        try:
            await _first_accepted(versions, lambda message: self._messenger.update(place, message))
        except SlackRefused as refused:
            log.warning("card_not_updated", proposal=card_id, cause=refused.code)
            if refused.code in ("message_not_found", "edit_window_closed"):
                await self._gate.store.write(lambda tx: tx.cards.remove(card_id, place))
            if refused.code != "edit_window_closed":
                return False
            # The workspace forbids editing old messages, so the truth goes in a new one.
            fresh = await _first_accepted(
                versions, lambda message: self._messenger.post(place.channel, message)
            )
            await self._gate.store.insist(lambda tx: tx.cards.add(card_id, fresh))
        return True


def _versions(card: AnyCard) -> list[Message]:
    return [card.message(), card.without_content()]


async def _first_accepted(versions: list[Message], send: Callable[[Message], Awaitable[Sent]]) -> Sent:
    for message in versions[:-1]:
        try:
            return await send(message)
        except SlackRefused as refused:
            if refused.code not in _CONTENT_REFUSED:
                raise
            log.warning("card_refused", cause=refused.code)
    return await send(versions[-1])
