"""Posts cards, keeps every copy true, and gets one to whoever must decide.

A letter makes one message at most, and hands on a letter for each other, so delivery resumes where it was.
"""

from contextlib import suppress

from relaine_bot.domain import EVERYONE, Proposal, Status, UnknownProposal
from relaine_bot.domain.people import people_in
from relaine_bot.evidence import BrokenLink
from relaine_bot.gate.assembly import Gate
from relaine_bot.ledger import Bundle
from relaine_bot.logs import log
from relaine_bot.slack.cards import AnyCard, Cards, members_of, waiting_on
from relaine_bot.slack.delivery.bursts import Bursts
from relaine_bot.slack.delivery.placing import Placing
from relaine_bot.slack.delivery.reach import Reach
from relaine_bot.slack.language import Languages
from relaine_bot.slack.messenger import CONTENT_REFUSED
from relaine_bot.slack.transport.web_api import SlackRefused
from relaine_bot.slack.views.blocks import Message, section
from relaine_bot.slack.views.card import Card, fault_card, withheld_card
from relaine_bot.store.outbox import Letter, Place, Topic
from relaine_bot.wording import N_, _

# Of a channel that is out of reach, where anyone in it may decide.
_MEMBERS_SENT_A_COPY = 20
_PREFACES: dict[str, str] = {
    Topic.COPY: N_("📬 This needs you."),
    Topic.REMINDER: N_("⏰ Reminder: this still needs a decision."),
    Topic.ESCALATION: N_("📣 Escalated to you: nobody has decided this yet."),
}
_PREFACES_OF_A_QUESTION = _PREFACES | {
    Topic.REMINDER: N_("⏰ Reminder: this still needs an answer."),
    Topic.ESCALATION: N_("📣 Escalated to you: nobody has answered this yet."),
}


class CardDelivery:
    def __init__(self, gate: Gate, cards: Cards, placing: Placing, reach: Reach) -> None:
        self._ledger = gate.ledger
        self._access = gate.access
        self._revising = gate.revising
        self._cards = cards
        self._placing = placing
        self._reach = reach
        self._bursts = Bursts(gate.ledger, gate.access.directory)
        self._languages = Languages(gate.ledger, gate.access.directory)

    async def redraw(self, letter: Letter) -> list[Letter]:
        card_id = letter.about
        async with self._ledger.read() as tables:
            places = sorted(await tables.cards.places(card_id), key=lambda place: place.reader)
            each = [Letter.for_place(card_id, place) for place in places]
            is_anothers = await tables.outbox.revision(each[0] if each else Letter(card_id, Topic.APPROVERS))
        if is_anothers or (places and places[0].reader):
            return each
        if places:
            await self._update(card_id, places[0])
            return each[1:]
        # A card never posted still tells the outcome.
        is_shown = await self._show_in_channel(card_id, await self._cards.subject(card_id))
        return [] if is_shown else [Letter(card_id, Topic.APPROVERS)]

    async def redraw_place(self, letter: Letter) -> None:
        for place in await self._places(letter.about):
            if Letter.for_place(letter.about, place) == letter:
                await self._update(letter.about, place)

    async def announce(self, letter: Letter) -> list[Letter]:
        """Post the card, and then send a copy to each approver whom it does not reach in its channel."""
        card_id = letter.about
        places, subject = await self._places(card_id), await self._cards.subject(card_id)
        is_shown = any(place.channel == subject.channel for place in places)
        is_shown = is_shown or await self._show_in_channel(card_id, subject)
        people, waiting = await self._approvers(card_id, subject), waiting_on(subject)
        if people and is_shown and subject.channel:
            # Even where the others could read the channel, a mention there would not reach them.
            people -= await self._access.directory.members_of(subject.channel)
        # Updating a card tells nobody, so those who approved are told that it is now in doubt.
        in_doubt = [item for item in waiting if item.status is Status.IN_DOUBT]
        people |= {vote.actor.id for item in in_doubt for vote in item.approvals}
        if not (people or subject.channel or places):
            for proposal in waiting:
                await self._revising.withdraw_unseen(proposal.id, "no_channel")
        return [Letter(card_id, Topic.COPY, person) for person in sorted(people)]

    async def remind(self, letter: Letter) -> list[Letter]:
        subject = await self._cards.subject(letter.about)
        recipients = await self._approvers(letter.about, subject) or {subject.channel} - {""}
        return [Letter(letter.about, Topic.REMINDER, recipient) for recipient in sorted(recipients)]

    async def escalate(self, letter: Letter) -> list[Letter]:
        subject = await self._cards.subject(letter.about)
        rules = filter(None, (self._access.deciders(proposal).rule for proposal in waiting_on(subject)))
        added = await people_in((name for rule in rules for name in rule.escalate_to), self._access.directory)
        added &= await self._approvers(letter.about, subject)
        return [Letter(letter.about, Topic.ESCALATION, person) for person in sorted(added)]

    async def send_copy(self, letter: Letter) -> list[Letter]:
        card_id, user = letter.about, letter.recipient
        subject = await self._cards.subject(card_id)
        prefaces = _PREFACES_OF_A_QUESTION if members_of(subject)[0].is_question else _PREFACES
        preface = _(prefaces[letter.topic])
        if not waiting_on(subject):
            return []
        if user == subject.channel:
            is_shown = await self._show_in_channel(card_id, subject, preface)
            people = set() if is_shown else await self._approvers(card_id, subject)
            return [letter._replace(recipient=person) for person in sorted(people)]
        if not await self._access.is_member(user):
            return []
        cards = await self._cards.waiting_for(user, card_id)
        if card := cards.pop(card_id, None):
            has_it = any(place.reader == user for place in await self._places(card_id))
            is_doubt = isinstance(card, Card) and card.proposal.status is Status.IN_DOUBT
            if is_doubt or not has_it or letter.topic != Topic.COPY:
                await self._post(card_id, card, Topic(letter.topic), user, preface)
        return [letter._replace(about=member_id) for member_id in cards]

    async def catch_up(self, letter: Letter) -> list[Letter]:
        """Try a card that its channel would not take. It stays held if the channel still will not."""
        card_id, channel = letter.about, letter.recipient
        if not await self._reach.holds(card_id):
            return []
        here = [place for place in await self._places(card_id) if place.channel == channel]
        try:
            with suppress(BrokenLink, UnknownProposal):
                if here:
                    await self._draw_at(card_id, here[0])
                elif (subject := await self._cards.subject(card_id)).channel == channel:
                    await self._post_in_channel(card_id, subject)
        except SlackRefused as refused:
            if refused.code not in CONTENT_REFUSED:
                return []
        await self._reach.release(card_id, channel)
        # The first too, since this drawing may have landed on top of a newer one.
        return [Letter.for_place(card_id, place) for place in here]

    async def _places(self, card_id: str) -> list[Place]:
        async with self._ledger.read() as tables:
            return await tables.cards.places(card_id)

    async def _approvers(self, card_id: str, subject: Proposal | Bundle) -> set[str]:
        """Those who are named, or who stand in for a channel, and for whom it still waits."""
        people, directory = set[str](), self._access.directory
        stand_ins = await self._stand_ins(subject.channel) if await self._reach.holds(card_id) else None
        for proposal in waiting_on(subject):
            names = self._access.deciders(proposal).names
            named = await people_in(names, directory)
            if EVERYONE in names and (stand_ins is not None or not proposal.channel):
                named.update(proposal.requesting_people, stand_ins or ())
            people |= {user for user in named - people if await self._access.waits_for(user, proposal)}
        return people

    async def _stand_ins(self, channel: str) -> set[str]:
        directory = self._access.directory
        members = sorted(await directory.members_of(channel))[:_MEMBERS_SENT_A_COPY] if channel else ()
        return await people_in([*members, *self._ledger.rulebook.config.workspace.auditors], directory)

    async def _show_in_channel(self, card_id: str, subject: Proposal | Bundle, preface: str = "") -> bool:
        """False where it is held, so that its approvers must be sent it directly."""
        if await self._reach.holds(card_id):
            return False
        members, meant = members_of(subject), None if subject.channel else self._meant_for(subject)
        if meant and not await self._access.card_channel(meant):
            await self._reach.hold(card_id, meant, "channel_not_found")
            return False
        try:
            await self._post_in_channel(card_id, subject, preface)
        except SlackRefused as refused:
            if refused.code not in CONTENT_REFUSED and not await self._can_ask_again(card_id, members[0]):
                await self._reach.hold(card_id, subject.channel, refused.code)
                return False
            for member in members if not await self._places(card_id) else ():
                await self._revising.withdraw_unseen(member.id, refused.code)
            raise
        return True

    def _meant_for(self, subject: Proposal | Bundle) -> str | None:
        """The channel that the operator names for it, while it waits."""
        for proposal in waiting_on(subject):
            if (rule := self._access.deciders(proposal).rule) and rule.channel:
                return rule.channel
            if proposal.requester.kind == "agent":
                return self._ledger.rulebook.config.workspace.approvals_channel
        return None

    async def _can_ask_again(self, card_id: str, proposal: Proposal) -> bool:
        """A person has just asked where Relaine cannot post. To tell them so loses nothing."""
        snapshot = proposal.snapshot
        is_fresh = not (snapshot.supersedes or snapshot.renews or await self._places(card_id))
        is_persons = is_fresh and proposal.requester.kind == "person"
        return is_persons and not await self._access.is_card_channel(proposal.channel)

    async def _post_in_channel(self, card_id: str, subject: Proposal | Bundle, preface: str = "") -> None:
        if subject.channel and any(map(_is_worth_posting, members_of(subject))):
            topic = Topic.REMINDER if preface else Topic.CARD
            await self._post(card_id, await self._cards.of(subject, None), topic, "", preface)

    async def _post(self, card_id: str, card: AnyCard, topic: Topic, reader: str, preface: str) -> None:
        members = [card.proposal] if isinstance(card, Card) else card.members
        top = [section(preface)] if preface else []
        versions = [Message(f"{preface} {text}".strip(), top + blocks) for text, blocks in _versions(card)]
        channel = members[0].channel
        async with self._bursts.posting(card_id, members, topic, reader or channel, versions) as due:
            if due:
                await self._placing.post(card_id, due, channel, reader, members)

    async def _update(self, card_id: str, place: Place) -> None:
        try:
            with await self._languages.of(place.reader):
                await self._draw_at(card_id, place)
        except SlackRefused as refused:
            log.warning("card_not_updated", proposal=card_id, cause=refused.code)
            if refused.code not in CONTENT_REFUSED and not place.reader:
                await self._reach.hold(card_id, place.channel, refused.code)

    async def _draw_at(self, card_id: str, place: Place) -> None:
        try:
            subject = await self._cards.subject(card_id)
        except BrokenLink as fault:
            await self._placing.update(card_id, [fault_card(fault)], place, ())
            return
        members = members_of(subject)
        if place.reader and not await self._access.member_sees_all(place.reader, members):
            await self._placing.withhold(card_id, withheld_card(card_id), place, members)
            return
        is_in_channel = not place.reader and place.channel == subject.channel
        card = await self._cards.of(subject, None if is_in_channel else place.reader)
        versions = await self._bursts.redrawn(
            card_id, members, place.reader or place.channel, _versions(card)
        )
        await self._placing.update(card_id, versions, place, members)


def _is_worth_posting(proposal: Proposal) -> bool:
    """Not one that was taken back, or that a grant covered, before Slack had room for it."""
    return proposal.waits_for_a_person or not (proposal.status is Status.WITHDRAWN or proposal.grant_use)


def _versions(card: AnyCard) -> list[Message]:
    return [card.message(), card.without_content()]
