"""Posts cards, keeps every copy true, and gets one to whoever must decide."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import TypeVar

from relaine_bot.domain import EVERYONE, Proposal, Status
from relaine_bot.domain.people import Standing, people_in
from relaine_bot.evidence import BrokenLink
from relaine_bot.gate.assembly import Gate
from relaine_bot.ledger import Bundle, Transaction
from relaine_bot.logs import log
from relaine_bot.slack.cards import AnyCard, Cards, members_of, waiting_on
from relaine_bot.slack.messenger import Messenger
from relaine_bot.slack.views.blocks import Message, section
from relaine_bot.slack.views.card import Card, fault_card, withheld_card
from relaine_bot.slack.web_api import SlackRefused
from relaine_bot.store.outbox import Parcel, Place, Topic

Sent = TypeVar("Sent")

_MALFORMED = ("invalid_blocks", "invalid_blocks_format", "block_mismatch")
_CONTENT_REFUSED = (*_MALFORMED, "msg_blocks_too_long", "msg_too_long")
_PREFACES: dict[str, str] = {
    Topic.COPY: "📬 This needs you.",
    Topic.REMINDER: "⏰ Reminder: this still needs a decision.",
    Topic.ESCALATION: "📣 Escalated to you: nobody has decided this yet.",
}


class CardDelivery:
    def __init__(self, gate: Gate, cards: Cards, messenger: Messenger) -> None:
        self._ledger = gate.ledger
        self._access = gate.access
        self._revising = gate.revising
        self._cards = cards
        self._messenger = messenger

    async def redraw(self, parcel: Parcel) -> None:
        async with self._ledger.read() as tables:
            places = await tables.cards.places(parcel.about)
            will_be_announced = await tables.outbox.revision(Parcel(parcel.about, Topic.APPROVERS))
        if will_be_announced and not places:
            return
        try:
            subject = await self._cards.subject(parcel.about)
        except BrokenLink as fault:
            for place in places:
                await self._update(parcel.about, place, [fault_card(fault)])
            return
        updated = [await self._redraw(parcel.about, subject, place) for place in places]
        # A card never posted still tells the outcome. A lost one is replaced only while it waits.
        if not places or (waiting_on(subject) and not any(updated)):
            await self._post_in_channel(parcel.about, subject)

    async def announce(self, parcel: Parcel) -> list[Parcel]:
        """Post the card, and then send a copy to each approver who is not in its channel."""
        places, subject = await self._places(parcel.about), await self._cards.subject(parcel.about)
        if not any(place.channel == subject.channel for place in places):
            await self._post_in_channel(parcel.about, subject)
        people, waiting = await self._approvers(subject), waiting_on(subject)
        if people and subject.channel:
            # Even where the others could read the channel, a mention there would not reach them.
            people -= await self._access.directory.members_of(subject.channel)
        # Updating a card tells nobody, so those who approved are told that it is now in doubt.
        in_doubt = [item for item in waiting if item.status is Status.IN_DOUBT]
        people |= {vote.actor.id for item in in_doubt for vote in item.approvals}
        if not (people or subject.channel or places):
            for proposal in waiting:
                await self._revising.withdraw_unseen(proposal.id, "no_channel")
        return [Parcel(parcel.about, Topic.COPY, person) for person in sorted(people)]

    async def remind(self, parcel: Parcel) -> list[Parcel]:
        subject = await self._cards.subject(parcel.about)
        if not (people := await self._approvers(subject)) and waiting_on(subject) and subject.channel:
            card = await self._cards.of(subject, None)
            await self._post(parcel.about, card, None, _PREFACES[Topic.REMINDER])
        return [Parcel(parcel.about, Topic.REMINDER, person) for person in sorted(people)]

    async def escalate(self, parcel: Parcel) -> list[Parcel]:
        subject = await self._cards.subject(parcel.about)
        rules = filter(None, (self._access.deciders(proposal).rule for proposal in waiting_on(subject)))
        added = await people_in((name for rule in rules for name in rule.escalate_to), self._access.directory)
        added &= await self._approvers(subject)
        return [Parcel(parcel.about, Topic.ESCALATION, person) for person in sorted(added)]

    async def send_copy(self, parcel: Parcel) -> None:
        person = await self._access.directory.person(parcel.recipient)
        if person.standing is Standing.MEMBER:
            for card_id, card in (await self._cards.waiting_for(person.id, parcel.about)).items():
                has_it = any(place.reader == person.id for place in await self._places(card_id))
                is_doubt = isinstance(card, Card) and card.proposal.status is Status.IN_DOUBT
                if is_doubt or not has_it or parcel.topic != Topic.COPY:
                    await self._post(card_id, card, person.id, _PREFACES[parcel.topic])

    async def _places(self, card_id: str) -> list[Place]:
        async with self._ledger.read() as tables:
            return await tables.cards.places(card_id)

    async def _redraw(self, card_id: str, subject: Proposal | Bundle, place: Place) -> bool:
        if place.reader and not await self._access.member_sees_all(place.reader, members_of(subject)):
            await self._update(card_id, place, [withheld_card(card_id)])
            await self._ledger.write(lambda tx: tx.cards.remove(card_id, place))
            return False
        card = await self._cards.of(subject, place.reader or None)
        if not place.reader and place.channel != subject.channel:
            # Nothing says who reads this copy, so it quotes no other proposal.
            card = replace(card, background=None)
            card = replace(card, replaced=()) if isinstance(card, Card) else card
        return await self._update(card_id, place, _versions(card))

    async def _approvers(self, subject: Proposal | Bundle) -> set[str]:
        """Those who are named, and for whom it still waits."""
        people: set[str] = set()
        for proposal in waiting_on(subject):
            names = self._access.deciders(proposal).names
            named = await people_in(names, self._access.directory)
            if EVERYONE in names and not proposal.channel:
                named.update(proposal.requesting_people)
            people |= {user for user in named - people if await self._access.waits_for(user, proposal)}
        return people

    async def _post_in_channel(self, card_id: str, subject: Proposal | Bundle) -> None:
        members = members_of(subject)
        if not subject.channel or all(member.status is Status.WITHDRAWN for member in members):
            return
        try:
            await self._post(card_id, await self._cards.of(subject, None), None)
        except SlackRefused as refused:
            for member in members:
                await self._revising.withdraw_unseen(member.id, refused.code)
            raise

    async def _post(self, card_id: str, card: AnyCard, reader: str | None, preface: str = "") -> None:
        async def keep(tx: Transaction) -> None:
            await tx.cards.add(card_id, place._replace(reader=reader or ""))
            for member in members:
                # It moved while it was being posted, and that update knew nothing of this copy.
                if len(await tx.events.link_hashes(member.id)) != len(member.links):
                    await tx.send(Parcel(card_id, Topic.CARD))
                    return

        members = [card.proposal] if isinstance(card, Card) else card.members
        top, to = [section(preface)] if preface else [], reader or members[0].channel
        versions = [Message(f"{preface} {text}".strip(), top + blocks) for text, blocks in _versions(card)]
        place = await _first_accepted(versions, partial(self._messenger.post, to))
        await self._ledger.writer.insist(keep)

    async def _update(self, card_id: str, place: Place, versions: list[Message]) -> bool:
        try:
            await _first_accepted(versions, partial(self._messenger.update, place))
        except SlackRefused as refused:
            log.warning("card_not_updated", proposal=card_id, cause=refused.code)
            if refused.code in ("message_not_found", "edit_window_closed"):
                await self._ledger.write(lambda tx: tx.cards.remove(card_id, place))
            if refused.code != "edit_window_closed":
                return False
            # The workspace forbids editing old messages, so the truth goes in a new one.
            fresh = await _first_accepted(versions, partial(self._messenger.post, place.channel))
            await self._ledger.writer.insist(lambda tx: tx.cards.add(card_id, place._replace(ts=fresh.ts)))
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
