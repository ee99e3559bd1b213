"""Empties the outbox."""

from collections.abc import Awaitable, Callable

import structlog

from relaine_bot.domain.refusals import UnknownProposal
from relaine_bot.evidence.faults import BrokenLink
from relaine_bot.ledger import Writer
from relaine_bot.slack.card_delivery import CardDelivery
from relaine_bot.slack.notice_delivery import NoticeDelivery
from relaine_bot.slack.web_api import SlackRefused
from relaine_bot.store.outbox import Parcel, Topic

log = structlog.get_logger()


class Delivery:
    def __init__(self, writer: Writer, cards: CardDelivery, notices: NoticeDelivery) -> None:
        self._writer = writer
        self._send_notice = notices.send
        self._senders: dict[str, Callable[[Parcel], Awaitable[None]]] = {
            Topic.CARD: cards.redraw,
            Topic.APPROVERS: cards.announce,
            Topic.REMIND: cards.remind,
            Topic.ESCALATE: cards.escalate,
            Topic.COPY: cards.send_copy,
            Topic.REMINDER: cards.send_copy,
            Topic.ESCALATION: cards.send_copy,
        }

    async def waiting(self, limit: int) -> list[Parcel]:
        async with self._writer.read() as tables:
            return await tables.outbox.waiting(limit=limit)

    async def deliver(self, parcel: Parcel) -> None:
        """Raises `SlackUnavailable` to be tried again. What Slack refuses for good is logged and dropped."""
        async with self._writer.read() as tables:
            revision = await tables.outbox.revision(parcel)
        if revision is None:
            return
        try:
            await self._senders.get(parcel.topic, self._send_notice)(parcel)
        except (SlackRefused, UnknownProposal, BrokenLink) as error:
            log.warning("not_delivered", proposal=parcel.about, topic=parcel.topic, cause=str(error))
        # Giving up here would send it all again.
        await self._writer.insist(lambda tx: tx.settle(parcel, revision), patient=True)
