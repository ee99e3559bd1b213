"""Empties the outbox. Each card and notice is drawn from the state at the moment it is sent."""

from collections.abc import Awaitable, Callable, Mapping
from typing import TypeVar

import structlog

from relaine_bot.custody.faults import BrokenLink
from relaine_bot.domain.params import ActionSpec
from relaine_bot.domain.proposal import Proposal
from relaine_bot.domain.states import RENEWABLE, Status
from relaine_bot.gate.evidence import UnknownProposal
from relaine_bot.gate.records import Records
from relaine_bot.gate.revising import Revising
from relaine_bot.slack.messenger import Messenger
from relaine_bot.slack.views import notices
from relaine_bot.slack.views.blocks import Message
from relaine_bot.slack.views.card import Card, fault_card
from relaine_bot.slack.web_api import SlackRefused
from relaine_bot.store.outbox import AUDIT_CHANNEL, Parcel, Place, Topic
from relaine_bot.store.writing import Store

Sent = TypeVar("Sent")

_CONTENT_REFUSED = (
    "invalid_blocks",
    "invalid_blocks_format",
    "msg_blocks_too_long",
    "msg_too_long",
    "block_mismatch",
)
_ABOUT_A_REQUEST: dict[str, Callable[[Proposal], Message]] = {
    Topic.DECLINED: notices.explanation,
    Topic.MOVED: notices.moved,
    Topic.UNDELIVERABLE: notices.undeliverable,
}

log = structlog.get_logger()


class Delivery:
    def __init__(
        self,
        store: Store,
        records: Records,
        revising: Revising,
        messenger: Messenger,
        specs: Mapping[str, ActionSpec],
        *,
        audit_channel: str | None,
    ) -> None:
        self._store = store
        self._records = records
        self._revising = revising
        self._messenger = messenger
        self._specs = specs
        self._audit_channel = audit_channel

    async def waiting(self, limit: int) -> list[Parcel]:
        async with self._store.read() as tables:
            return await tables.outbox.waiting(limit=limit)

    async def deliver(self, parcel: Parcel) -> None:
        """Raises `SlackUnavailable` to be tried again. What Slack refuses for good is logged and dropped."""
        async with self._store.read() as tables:
            revision = await tables.outbox.revision(parcel)
        if revision is None:
            return
        try:
            if parcel.topic == Topic.CARD:
                await self._draw_cards(parcel.about)
            else:
                await self._send_notice(parcel)
        except (SlackRefused, UnknownProposal, BrokenLink) as error:
            log.warning("not_delivered", proposal=parcel.about, topic=parcel.topic, cause=str(error))
        await self._store.write(lambda tx: tx.outbox.settle(parcel, revision))

    async def tell_of_database_error(self, proposal_id: str) -> None:
        if response_url := self._messenger.response_urls.pop(proposal_id, None):
            message = notices.database_failed(
                "your request is held up. It is stored, and will be tried again."
            )
            await self._messenger.respond(response_url, message)

    async def _draw_cards(self, proposal_id: str) -> None:
        async with self._store.read() as tables:
            places = await tables.cards.places(proposal_id)
        try:
            proposal = await self._records.get(proposal_id)
        except BrokenLink as fault:
            for place in places:
                await self._update(proposal_id, place, [fault_card(fault)])
            return
        if proposal.frozen is None:
            return

        card = Card(proposal, self._specs.get(proposal.snapshot.action), await self._renewal(proposal))
        versions = [card.message(), card.without_content()]
        updated = [await self._update(proposal_id, place, versions) for place in places]
        # A card never posted still tells the outcome. A lost one is replaced only while it waits.
        if not any(updated) and (card.is_pending or not (places or proposal.status is Status.WITHDRAWN)):
            await self._post(proposal, versions)

    async def _renewal(self, proposal: Proposal) -> str | None:
        if proposal.status not in RENEWABLE:
            return None
        async with self._store.read() as tables:
            return await tables.proposals.renewal_of(proposal.id)

    async def _post(self, proposal: Proposal, versions: list[Message]) -> None:
        try:
            place = await _first_accepted(
                versions, lambda message: self._messenger.post(proposal.channel, message)
            )
        except SlackRefused as refused:
            await self._revising.withdraw_unseen(proposal.id, refused.code)
            raise
        await self._store.write(lambda tx: tx.cards.add(proposal.id, place))

    async def _update(self, proposal_id: str, place: Place, versions: list[Message]) -> bool:
        try:
            await _first_accepted(versions, lambda message: self._messenger.update(place, message))
        except SlackRefused as refused:
            log.warning("card_lost", proposal=proposal_id, cause=refused.code)
            await self._store.write(lambda tx: tx.cards.remove(proposal_id, place))
            return False
        return True

    async def _send_notice(self, parcel: Parcel) -> None:
        if draw := _ABOUT_A_REQUEST.get(parcel.topic):
            message = draw(await self._records.get(parcel.about))
            await self._messenger.tell(
                parcel.recipient, message, self._messenger.response_urls.get(parcel.about)
            )
        elif parcel.topic not in (Topic.FAULT, Topic.LOG_FAULT):
            return
        elif recipient := self._audit_channel if parcel.recipient == AUDIT_CHANNEL else parcel.recipient:
            await self._messenger.post(recipient, await self._fault_notice(parcel))

    async def _fault_notice(self, parcel: Parcel) -> Message:
        if parcel.topic == Topic.LOG_FAULT:
            return notices.halted(self._store.log_fault)
        try:
            await self._records.get(parcel.about)
        except BrokenLink as fault:
            return fault_card(fault)
        return notices.row_restored(parcel.about)


async def _first_accepted(versions: list[Message], send: Callable[[Message], Awaitable[Sent]]) -> Sent:
    for message in versions[:-1]:
        try:
            return await send(message)
        except SlackRefused as refused:
            if refused.code not in _CONTENT_REFUSED:
                raise
            log.warning("card_refused", cause=refused.code)
    return await send(versions[-1])
