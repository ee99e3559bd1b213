"""One thing that a person did, and the ways to answer it. Every exchange gets an answer."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Literal

import structlog
from slack_bolt.async_app import AsyncAck

from relaine_bot.domain.refusals import Refused
from relaine_bot.errors import RelaineError
from relaine_bot.slack.messenger import Messenger
from relaine_bot.slack.views import notices
from relaine_bot.slack.views.blocks import Message, modal
from relaine_bot.store.connection import StoreError

Kind = Literal["command", "click", "submission"]

# Later than this, Slack may drop an acknowledgement, and the answer in it.
_ACK_SECONDS = 2.6
_DRAIN_SECONDS = 5.0

log = structlog.get_logger()


class Exchange:
    def __init__(
        self, kind: Kind, ack: AsyncAck, user: str, response_url: str | None, messenger: Messenger
    ) -> None:
        self._kind = kind
        self._ack = ack
        self._user = user
        self._response_url = response_url
        self._messenger = messenger
        self._deadline = time.monotonic() + _ACK_SECONDS

    async def acknowledge(self) -> None:
        if self._ack.response is None:
            await self._ack()

    async def answer(self, message: Message, *, replace: bool = False) -> None:
        """Privately, in the acknowledgement itself where Slack allows that and there is still time."""
        in_ack = self._ack.response is None and time.monotonic() < self._deadline
        if in_ack and self._kind == "command":
            await self._ack(text=message.text, blocks=message.blocks)
        elif in_ack and self._kind == "submission":
            await self._ack(response_action="update", view=modal("Relaine", message.blocks))
        else:
            await self.acknowledge()
            await self._messenger.tell(self._user, message, self._response_url, replace=replace)


class Exchanges:
    def __init__(self, messenger: Messenger) -> None:
        self._messenger = messenger
        # Bolt keeps no reference to a running listener, and does not wait for one at shutdown.
        self._running: set[asyncio.Task[object]] = set()

    @asynccontextmanager
    async def begin(
        self, kind: Kind, ack: AsyncAck, user: str, response_url: str | None
    ) -> AsyncIterator[Exchange]:
        """The one boundary where errors become answers."""
        if task := asyncio.current_task():
            self._running.add(task)
            task.add_done_callback(self._running.discard)
        exchange = Exchange(kind, ack, user, response_url, self._messenger)
        try:
            yield exchange
        except Exception as error:
            await exchange.answer(_explain(error))
        await exchange.acknowledge()

    async def drain(self) -> None:
        if self._running:
            await asyncio.wait(self._running, timeout=_DRAIN_SECONDS)


def _explain(error: Exception) -> Message:
    if isinstance(error, Refused):
        return notices.refusal(error)
    if isinstance(error, StoreError):
        log.error("database_failed", cause=str(error))
        return notices.database_failed(
            "it cannot confirm that. A card always shows the true state; if none changes, try again."
        )
    if isinstance(error, RelaineError):
        return notices.problem(str(error))
    log.error("listener_failed", exc_info=error)
    return notices.notice("⚠️ Relaine hit an error of its own. Its log has the details.")
