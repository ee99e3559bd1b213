"""Finds a card that Slack posted without confirming it, so that it too is kept true.

Slack cannot be asked to post only once. So a timer is set before each post and cleared with its answer. If
the line drops or the process dies, the timer fires, and the messages of those few minutes are read back.
"""

from datetime import timedelta

from relaine_bot.evidence import timestamp
from relaine_bot.ledger import Ledger, Transaction
from relaine_bot.slack.transport.web_api import TIMEOUT_SECONDS, SlackRefused, SlackUnavailable, WebApi
from relaine_bot.slack.views.blocks import Message
from relaine_bot.store.outbox import Letter, Place, Topic
from relaine_bot.store.timers import Timer, TimerKind

_MARK = "card:"
_ANSWERED_WITHIN = timedelta(seconds=3 * TIMEOUT_SECONDS)
# Either side of the minute of the post, which may have waited for its turn.
_MARGIN_SECONDS = 120


def marked(card_id: str, message: Message) -> Message:
    """Slack hands a block's id back unchanged. Unlike metadata, it needs nothing in the manifest."""
    first, *others = message.blocks
    return message._replace(blocks=[first | {"block_id": _MARK + card_id}, *others])


class Strays:
    def __init__(self, ledger: Ledger, api: WebApi, bot_user: str) -> None:
        self._ledger = ledger
        self._api = api
        self._bot_user = bot_user

    async def expect(self, card_id: str, channel: str, reader: str) -> Timer:
        """Call before posting, and take the timer once it is known what became of the post."""
        to = f"@{reader}" if reader else channel
        timer = Timer(f"{to} {self._api.slacks_time()} {card_id}", TimerKind.STRAY)
        await self._ledger.write(lambda tx: tx.timers.set(timer, timestamp(tx.now + _ANSWERED_WITHIN), tx.at))
        return timer

    async def fire(self, timer: Timer) -> None:
        async def fire(tx: Transaction) -> None:
            to, moment, _ = timer.about.split()
            if await tx.timers.take(timer):
                # By the minute, so that the many tries of an outage share a search.
                await tx.send(Letter(f"{to} {int(float(moment)) // 60 * 60}", Topic.STRAYS))

        await self._ledger.write(fire)

    async def search(self, letter: Letter) -> None:
        async def adopt(tx: Transaction) -> None:
            for card_id, place in found:
                if await tx.cards.add(card_id, place):
                    await tx.send(Letter.for_place(card_id, place))

        to, minute = letter.about.split()
        channel, _, reader = to.partition("@")
        period = {"oldest": int(minute) - _MARGIN_SECONDS, "latest": int(minute) + 60 + _MARGIN_SECONDS}
        try:
            channel = channel or (await self._api.post("conversations.open", users=reader))["channel"]["id"]
            messages = await self._api.every("conversations.history", "messages", channel=channel, **period)
        except SlackUnavailable as error:
            # The scopes are optional. Without them a stray is known once it is clicked.
            if error.code == "missing_scope":
                raise SlackRefused("a search for strays", error.code) from error
            raise
        found = [
            (mark.removeprefix(_MARK), Place(channel, message["ts"], reader))
            for message in messages
            if message.get("user") == self._bot_user and message.get("blocks")
            if (mark := message["blocks"][0].get("block_id", "")).startswith(_MARK)
        ]
        await self._ledger.write(adopt)
