"""Puts one drawing of a card in one place, and keeps the record of where the cards are.

A card comes as `versions`, best first. The next is tried where Slack refuses the blocks of the one before.
"""

from collections.abc import Sequence
from contextlib import suppress

from relaine_bot.domain import Proposal
from relaine_bot.gate.asking.people import Posted
from relaine_bot.ledger import Ledger, Transaction
from relaine_bot.logs import log
from relaine_bot.slack.delivery.strays import Strays, marked
from relaine_bot.slack.messenger import Messenger
from relaine_bot.slack.transport.web_api import SlackRefused, SlackUnavailable
from relaine_bot.slack.views.blocks import Message
from relaine_bot.store.outbox import Letter, Place, Topic


class Placing:
    def __init__(self, ledger: Ledger, messenger: Messenger, strays: Strays) -> None:
        self._ledger = ledger
        self._messenger = messenger
        self._strays = strays

    async def post(
        self, card_id: str, versions: list[Message], channel: str, reader: str, drawn: Sequence[Proposal]
    ) -> None:
        """To the `reader` if there is one. `drawn` are the proposals as the versions show them."""

        async def keep(tx: Transaction) -> None:
            await tx.timers.take(unanswered)
            await tx.cards.add(card_id, place._replace(reader=reader))
            for member in drawn:
                # It moved while it was being posted, and that update knew nothing of this copy.
                if len(await tx.events.link_hashes(member.id)) != len(member.links):
                    await tx.send(Letter(card_id, Topic.CARD))
                    return

        unanswered = await self._strays.expect(card_id, channel, reader)
        try:
            versions = [marked(card_id, message) for message in versions]
            place = await self._messenger.post(
                reader or channel, *versions, thread=_thread(drawn, channel, reader)
            )
        except (SlackRefused, SlackUnavailable) as error:
            if isinstance(error, SlackRefused) or error.code == "ratelimited":
                await self._ledger.write(lambda tx: tx.timers.take(unanswered))
            raise
        await self._ledger.writer.insist(keep)

    async def update(
        self, card_id: str, versions: list[Message], place: Place, drawn: Sequence[Proposal]
    ) -> None:
        try:
            await self._messenger.update(place, *versions)
        except SlackRefused as refused:
            if refused.code == "edit_window_closed":
                # The workspace forbids editing old messages, so the truth goes in a new one.
                await self.post(card_id, versions, place.channel, place.reader, drawn)
            elif refused.code not in ("message_not_found", "cant_update_message"):
                raise
            log.warning("card_not_updated", proposal=card_id, cause=refused.code)
            await self._forget(card_id, place, drawn)

    async def withhold(self, card_id: str, notice: Message, place: Place, drawn: Sequence[Proposal]) -> None:
        """Put the notice in the card's place, which is then kept true no further."""
        with suppress(SlackRefused):
            await self._messenger.update(place, notice)
        await self._forget(card_id, place, drawn)

    async def _forget(self, card_id: str, place: Place, drawn: Sequence[Proposal]) -> None:
        async def forget(tx: Transaction) -> None:
            await tx.cards.remove(card_id, place)
            # A lost card is replaced only while it waits, and only if it was the last.
            if any(member.waits_for_a_person for member in drawn) and not await tx.cards.places(card_id):
                await tx.send(Letter(card_id, Topic.CARD))

        await self._ledger.writer.insist(forget)


def _thread(drawn: Sequence[Proposal], channel: str, reader: str) -> str | None:
    """Of the message that asked for it, if this copy goes to the same conversation."""
    if not (drawn and (posted := Posted.of(drawn[0]))):
        return None
    is_there = (posted.is_direct and reader == drawn[0].requester.id) if reader else channel == posted.channel
    return posted.thread if is_there else None
