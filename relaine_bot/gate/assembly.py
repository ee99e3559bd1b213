"""Makes the use cases and their workers for a door to use. No use case knows this module."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from relaine_bot.domain import Directory, Status
from relaine_bot.evidence import Event
from relaine_bot.gate.access import Access
from relaine_bot.gate.asking.agents import AgentRequests
from relaine_bot.gate.asking.drafting import REQUESTS_AT_ONCE, Drafting, ReadersFor
from relaine_bot.gate.asking.freezing import Freezer
from relaine_bot.gate.asking.people import Intake
from relaine_bot.gate.asking.revising import Revising
from relaine_bot.gate.clicks import Clicks
from relaine_bot.gate.lookups.history import History
from relaine_bot.gate.lookups.spending import Spend
from relaine_bot.gate.lookups.waiting import Waiting
from relaine_bot.gate.reloading import follow_groups, put_in_force
from relaine_bot.gate.running.agents import AgentRuns
from relaine_bot.gate.running.executor import Executor
from relaine_bot.gate.running.grants import Grants
from relaine_bot.gate.running.shares import Shares
from relaine_bot.gate.running.timers import Timekeeper
from relaine_bot.gate.tokens import Tokens
from relaine_bot.ledger import EventKind, Ledger, Transaction
from relaine_bot.ledger.rechecking import rechecking
from relaine_bot.store.outbox import Letter
from relaine_bot.store.timers import TimerKind
from relaine_bot.worker import Do, Find, Turns, Worker

_STEPS_AT_ONCE = 32
# Of all actions together. It is each one's own share that limits it.
_CALLS_AT_ONCE = 10_000
# A call that is cut off ends in doubt, so a stop gives it time.
_CALL_GRACE_SECONDS = 20.0


class Gate:
    """Everything but deciding, which only `slack/` may import."""

    def __init__(
        self, ledger: Ledger, directory: Directory, interpreter_for: ReadersFor, *, requests_per_minute: int
    ) -> None:
        self.ledger, writer = ledger, ledger.writer
        self.access = access = Access(directory, ledger)
        self.clicks = clicks = Clicks(ledger, access)
        freezer = Freezer(ledger, access)
        self.intake = Intake(ledger, access, clicks, freezer, requests_per_minute)
        self.revising = Revising(ledger, access, clicks, freezer, self.intake)
        self.drafting = drafting = Drafting(ledger, access, freezer, interpreter_for)
        self.agent_requests = AgentRequests(ledger, access, freezer)
        self.agent_runs = AgentRuns(ledger, access)
        self.tokens, self.timekeeper = Tokens(writer), Timekeeper(ledger)
        self.timekeeper.handlers[TimerKind.GRANT] = Grants(ledger, access).fire
        self._executor = Executor(ledger, access)
        self.history, self.spend, self.waiting = History(ledger), Spend(ledger), Waiting(ledger)

        lease = writer.peers.lease
        self._reader = Worker(
            "reader", drafting.waiting, drafting.draft, at_once=REQUESTS_AT_ONCE, lease=lease, gives_way=True
        )
        # These need no lease: each takes its job in a transaction, which only one process can win.
        self._caller = Worker(
            "caller", self._executor.waiting, self._executor.run, at_once=_CALLS_AT_ONCE, turns=Shares(ledger)
        )
        self._timers = Worker("timers", self.timekeeper.due, self.timekeeper.fire, at_once=_STEPS_AT_ONCE)
        writer.watchers.append(self._wake)
        writer.log.listeners.append(self._nudge)

    def courier(
        self, find: Find[Letter], deliver: Do[Letter], *, at_once: int, turns: Turns[Letter] | None = None
    ) -> Worker[Letter]:
        """A worker for the outbox, not yet started. Each letter is in one replica's hands at a time."""
        writer = self.ledger.writer
        courier = Worker(
            "delivery", find, deliver, at_once=at_once, lease=writer.peers.lease, gives_way=True, turns=turns
        )
        writer.watchers.append(lambda committed: courier.wake(*committed.mail) if committed.mail else None)
        writer.log.listeners.append(lambda _: courier.nudge())
        return courier

    @asynccontextmanager
    async def working(self) -> AsyncIterator[None]:
        """This is also recovery: the workers find whatever an earlier process left unfinished."""
        async with rechecking(self.ledger):
            await put_in_force(self.ledger, self.ledger.rulebook)
            if self.ledger.writer.peers.start_serving():
                # Otherwise a call in flight may be another's, and is in doubt only when its time is up.
                await self._executor.doubt_what_was_interrupted()
            for worker in (self._reader, self._caller, self._timers):
                worker.start()
            following = asyncio.create_task(follow_groups(self.ledger, self.access.directory))
            try:
                yield
            finally:
                following.cancel()
                finishing = self._caller.finish(grace_seconds=_CALL_GRACE_SECONDS)
                await asyncio.gather(self._reader.stop(), self._timers.stop(), finishing)
                await asyncio.wait([following])

    def _release(self, events: list[tuple[Event, str]]) -> None:
        if any(event.kind == EventKind.RESUME for event, _ in events):
            self.waiting.wake_all()
            self._caller.wake()

    def _wake(self, committed: Transaction) -> None:
        self._release(committed.recorded)
        for proposal_id, status in _latest_statuses(committed.recorded).items():
            self.waiting.wake(proposal_id)
            if status == Status.RECEIVED:
                self._reader.wake(proposal_id)
            elif status == Status.APPROVED:
                self._caller.wake()

    def _nudge(self, written_elsewhere: list[tuple[Event, str]]) -> None:
        self._release(written_elsewhere)
        for proposal_id, status in _latest_statuses(written_elsewhere).items():
            self.waiting.wake(proposal_id)
            if status == Status.RECEIVED:
                self._reader.nudge()
            elif status == Status.APPROVED:
                self._caller.nudge()


def _latest_statuses(events: list[tuple[Event, str]]) -> dict[str, str]:
    return {event.proposal_id: event.status for event, _ in events if event.proposal_id and event.status}
