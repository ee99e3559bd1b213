"""Empties the outbox."""

from collections.abc import Awaitable, Callable

from relaine_bot.domain import UnknownProposal
from relaine_bot.domain.ids import is_grant_id
from relaine_bot.evidence import BrokenLink
from relaine_bot.ledger import Transaction, Writer
from relaine_bot.logs import log
from relaine_bot.slack.delivery.cards import CardDelivery
from relaine_bot.slack.delivery.notices import NoticeDelivery
from relaine_bot.slack.delivery.strays import Strays
from relaine_bot.slack.directory import sparing_clicks
from relaine_bot.slack.handlers.grants import GrantsInSlack
from relaine_bot.slack.language import Languages
from relaine_bot.slack.transport.web_api import SlackRefused
from relaine_bot.store.outbox import Letter, Topic


class Delivery:
    def __init__(
        self,
        writer: Writer,
        cards: CardDelivery,
        notices: NoticeDelivery,
        grants: GrantsInSlack,
        strays: Strays,
        languages: Languages,
    ) -> None:
        self._writer = writer
        self._languages = languages
        self._send_notice = notices.send
        # Each returns the letters for whatever else is to be sent.
        self._senders: dict[str, Callable[[Letter], Awaitable[list[Letter] | None]]] = {
            Topic.CARD: cards.redraw,
            Topic.PLACE: cards.redraw_place,
            Topic.HELD: cards.catch_up,
            Topic.GRANT: grants.keep_tally,
            Topic.BLANK: notices.quoting.blank,
            Topic.STRAYS: strays.search,
            Topic.APPROVERS: cards.announce,
            Topic.REMIND: cards.remind,
            Topic.ESCALATE: cards.escalate,
            Topic.COPY: cards.send_copy,
            Topic.REMINDER: cards.send_copy,
            Topic.ESCALATION: cards.send_copy,
        }

    async def deliver(self, letter: Letter) -> None:
        """Raises `RetryLater` to be tried again. What Slack refuses for good is logged and dropped."""

        async def settle(tx: Transaction) -> None:
            # In one commit, so that a crash cannot send anyone a second reminder.
            for each in onward if onward and await tx.outbox.revision(letter) else ():
                await tx.send(each)
            await tx.settle(letter, revision)

        async with self._writer.read() as tables:
            revision = await tables.outbox.revision(letter) or 0
        if not revision:
            return
        # A stray tally is adopted as any card is.
        topic = Topic.GRANT if letter.topic == Topic.PLACE and is_grant_id(letter.about) else letter.topic
        try:
            with sparing_clicks(), await self._languages.of(letter.recipient):
                onward = await self._senders.get(topic, self._send_notice)(letter)
        except (SlackRefused, UnknownProposal, BrokenLink) as error:
            log.warning("not_delivered", proposal=letter.about, topic=letter.topic, cause=str(error))
            onward = None
        # Giving up here would send it all again.
        await self._writer.insist(settle, patient=not onward)
