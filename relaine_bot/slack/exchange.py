"""One thing that a person did, and the ways to answer it. Every exchange gets an answer."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Literal

from slack_bolt.async_app import AsyncAck

from relaine_bot.domain import Refused
from relaine_bot.errors import RelaineError
from relaine_bot.evidence import JsonObject
from relaine_bot.logs import log
from relaine_bot.slack.home import Home
from relaine_bot.slack.language import Languages
from relaine_bot.slack.messenger import Messenger
from relaine_bot.slack.payloads import Act, Spoken
from relaine_bot.slack.transport.web_api import SlackRefused, SlackUnavailable
from relaine_bot.slack.views import notices
from relaine_bot.slack.views.blocks import Block, Message, modal, section
from relaine_bot.store.connection import StoreError
from relaine_bot.store.outbox import Place
from relaine_bot.wording import N_, _
from relaine_bot.wording.retelling import retold

Kind = Literal["command", "click", "submission", "message"]
# Draws a form with these blocks at its top.
Redraw = Callable[[list[Block]], JsonObject]

# Later than this, Slack may drop an acknowledgement, and the answer in it.
_ACK_SECONDS = 2.6
_PATIENCE_SECONDS, _SETTLING_SECONDS = 2.0, 0.5
_DRAIN_SECONDS = 5.0
_STILL_READING = N_(
    "⏳ Reading what this would change. Nothing has been proposed yet: the answer will show here."
)


class Exchange:
    def __init__(self, kind: Kind, ack: AsyncAck, act: Act, messenger: Messenger, home: Home) -> None:
        self._kind = kind
        self._ack = ack
        self._act = act
        self._messenger = messenger
        self._home = home
        self._began = time.monotonic()
        # A submitted form that was left open to wait for its answer, with its view's id.
        self._kept: tuple[str, Redraw] | None = None

    @asynccontextmanager
    async def patiently(self, form: tuple[str, Redraw] | None = None) -> AsyncIterator[None]:
        """For work that a provider can hold up. A form stays as typed, so even a crash loses nothing."""

        async def acknowledge_in_time() -> None:
            await asyncio.sleep(self._began + _PATIENCE_SECONDS - time.monotonic())
            if form and self._can_ack:
                self._kept = form
                await self._ack(response_action="update", view=form[1]([section(_(_STILL_READING))]))
            elif self._kind == "command" and self._can_ack:
                await self.answer(notices.notice(_(_STILL_READING)))
            await self.acknowledge()

        waiting = asyncio.create_task(acknowledge_in_time())
        try:
            yield
        finally:
            waiting.cancel()

    async def acknowledge(self) -> None:
        if self._ack.response is None:
            await self._ack()

    async def answer(self, message: Message, *, replace: bool = False) -> Place | None:
        """Privately and where the person is looking. Returns the place of a direct message, which stays."""
        if self._can_ack and self._kind == "command":
            await self._ack(text=message.text, blocks=message.blocks)
        elif self._can_ack and self._kind == "submission":
            await self._ack(response_action="update", view=modal("Relaine", message.blocks))
        elif isinstance(self._act, Spoken):
            await self.acknowledge()
            return await self._messenger.reply(self._act.user, message, self._act.posted)
        elif not await self._replace_kept(modal("Relaine", message.blocks)):
            await self.acknowledge()
            if not await self._answer_in_view(message):
                act = self._act
                return await self._messenger.tell(act.actor.id, message, act.response_url, replace=replace)
        return None

    async def confirm(self, message: Message) -> None:
        """An answer that the card gives too, which on Home is enough."""
        if (clicked := self._act.clicked_view) and clicked.type == "home":
            await self.acknowledge()
            await self._home.show(self._act.actor.id, afresh=False)
        else:
            await self.answer(message)

    async def correct(self, errors: dict[str, str]) -> None:
        """Keep a form open, with each problem under its input."""
        if self._can_ack:
            await self._ack(response_action="errors", errors=errors)
            return
        problem = notices.problem(" ".join(errors.values()))
        if not (self._kept and await self._replace_kept(self._kept[1](problem.blocks))):
            await self.answer(problem)

    async def open(self, view: JsonObject) -> None:
        """In place of the modal that was clicked in, if there is one."""
        await self.acknowledge()
        clicked = self._act.clicked_view
        if clicked and clicked.type == "modal":
            await self._messenger.update_view(clicked.id, view)
        else:
            await self._messenger.open_view(self._act.trigger_id, view)

    async def amend(self, form: JsonObject, otherwise: Message) -> None:
        """Keep a form open, redrawn. Slack keeps what was typed in each input whose ids are unchanged."""
        if self._can_ack:
            await self._ack(response_action="update", view=form)
        elif not await self._replace_kept(form):
            await self.answer(otherwise)

    def note_offer(self, about: str) -> None:
        """The clicked message offered a form. A submission cannot reach that message by itself."""
        if self._act.response_url:
            self._messenger.response_urls[f"{self._act.actor.id} {about}"] = self._act.response_url

    async def answer_offer(self, about: str, message: Message) -> None:
        """Answer, also in place of the message that offered the form, so that its buttons are gone."""
        await self.answer(message)
        if response_url := self._messenger.response_urls.pop(f"{self._act.actor.id} {about}", None):
            await self._messenger.respond(response_url, message, replace=True)

    @property
    def _can_ack(self) -> bool:
        return self._ack.response is None and time.monotonic() < self._began + _ACK_SECONDS

    async def _replace_kept(self, view: JsonObject) -> bool:
        """False where no form was kept open, or the person has closed it."""
        kept, self._kept = self._kept, None
        if kept is None:
            return False
        # An update that overtook the acknowledgement would be drawn over by it.
        await asyncio.sleep(self._began + _PATIENCE_SECONDS + _SETTLING_SECONDS - time.monotonic())
        try:
            await self._messenger.update_view(kept[0], view)
        except (SlackRefused, SlackUnavailable):
            return False
        return True

    async def _answer_in_view(self, message: Message) -> bool:
        if (clicked := self._act.clicked_view) is None:
            return False
        try:
            # Over Home and not in it, where it could be off screen and would move the cards.
            await self.open(modal("Relaine", message.blocks))
        except (SlackRefused, SlackUnavailable):
            return False
        finally:
            if clicked.type == "home":
                await self._home.show(self._act.actor.id, afresh=False)
        return True


class Exchanges:
    def __init__(self, messenger: Messenger, home: Home, languages: Languages) -> None:
        self._messenger = messenger
        self._home = home
        self._languages = languages
        # Bolt keeps no reference to a running listener, and does not wait for one at shutdown.
        self._running: set[asyncio.Task[object]] = set()

    @asynccontextmanager
    async def begin(self, kind: Kind, ack: AsyncAck, act: Act) -> AsyncIterator[Exchange]:
        """The one boundary where errors become answers."""
        self.hold()
        exchange = Exchange(kind, ack, act, self._messenger, self._home)
        with await self._languages.of(act.actor.id):
            try:
                yield exchange
            except Exception as error:
                await exchange.answer(explain(error))
        await exchange.acknowledge()

    def hold(self) -> None:
        """Make a stop wait for the listener that calls this."""
        if task := asyncio.current_task():
            self._running.add(task)
            task.add_done_callback(self._running.discard)

    async def drain(self) -> None:
        if self._running:
            await asyncio.wait(self._running, timeout=_DRAIN_SECONDS)


def explain(error: Exception) -> Message:
    if isinstance(error, Refused):
        return notices.refusal(error)
    if isinstance(error, StoreError):
        log.error("database_failed", cause=str(error))
        what = _("it cannot confirm that. A card always shows the true state; if none changes, try again.")
        return notices.database_failed(what)
    if isinstance(error, RelaineError):
        return notices.problem(retold(str(error)))
    log.error("listener_failed", exc_info=error)
    return notices.notice(_("⚠️ Relaine hit an error of its own. Its log has the details."))
