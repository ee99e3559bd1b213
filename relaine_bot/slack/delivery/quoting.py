"""Keeps the place of each notice that quotes somebody's words, so that an erasure reaches it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from relaine_bot.domain import Directory
from relaine_bot.ledger import Ledger, Transaction
from relaine_bot.ledger.forgetting import blank_notices
from relaine_bot.logs import log
from relaine_bot.slack.language import Languages
from relaine_bot.slack.messenger import Messenger
from relaine_bot.slack.transport.web_api import SlackRefused
from relaine_bot.slack.views.erased import erased_notice
from relaine_bot.store.outbox import Letter, Place, notices_about


class Quoting:
    def __init__(self, ledger: Ledger, messenger: Messenger, directory: Directory) -> None:
        self._ledger = ledger
        self._messenger = messenger
        self._languages = Languages(ledger, directory)

    @asynccontextmanager
    async def to(self, reader: str) -> AsyncIterator[dict[str, Place]]:
        """Draw and send inside it, and put the message's place under the name of all that it quotes."""

        async def keep(tx: Transaction) -> None:
            for about, place in quoted.items():
                await tx.cards.add(notices_about(about), place._replace(reader=reader))
                # That erasure knew nothing of this message.
                if await tx.events.has_erased(about, since=drawn_at.position if drawn_at else 0):
                    await blank_notices(tx, about)

        async with self._ledger.read() as tables:
            drawn_at = await tables.events.tip()
        quoted: dict[str, Place] = {}
        yield quoted
        if quoted:
            await self._ledger.writer.insist(keep)

    async def blank(self, letter: Letter) -> None:
        name, place = notices_about(letter.about), Place(*letter.recipient.split())
        try:
            with await self._languages.of(place.reader):
                await self._messenger.update(place, erased_notice(letter.about))
        except SlackRefused as refused:
            log.warning("notice_not_erased", proposal=letter.about, cause=refused.code)
        await self._ledger.write(lambda tx: tx.cards.remove(name, place))
