"""The gate's use cases, each handed only the key of its own role."""

import asyncio
from collections.abc import Awaitable, Callable

from relaine_bot.actions.registry import Registry
from relaine_bot.domain.people import Directory
from relaine_bot.domain.reading import Interpreter
from relaine_bot.domain.states import Status
from relaine_bot.domain.tasks import TASK_ACTION_NAMES
from relaine_bot.evidence.interceptor import Interceptor
from relaine_bot.evidence.keyring import Keyring
from relaine_bot.evidence.keys import Role
from relaine_bot.evidence.log import Event
from relaine_bot.gate.access import Access
from relaine_bot.gate.agent_requests import AgentRequests
from relaine_bot.gate.agent_steps import AgentSteps
from relaine_bot.gate.claiming import Claiming
from relaine_bot.gate.clicks import Clicks
from relaine_bot.gate.configuration import take_up_config
from relaine_bot.gate.custodian import Custodian
from relaine_bot.gate.drafting import REQUESTS_AT_ONCE, Drafting
from relaine_bot.gate.eligibility import Eligibility
from relaine_bot.gate.execution import Execution
from relaine_bot.gate.history import History
from relaine_bot.gate.intake import Intake
from relaine_bot.gate.outside_calls import OutsideCalls
from relaine_bot.gate.proposing import Proposing
from relaine_bot.gate.quarantine import Quarantine
from relaine_bot.gate.records import Records
from relaine_bot.gate.revising import Revising
from relaine_bot.gate.spending import Spend
from relaine_bot.gate.timers import Timekeeper
from relaine_bot.gate.tokens import Tokens
from relaine_bot.gate.waiting import Waiting
from relaine_bot.policy import Config
from relaine_bot.policy.rules import Policy
from relaine_bot.store.outbox import Parcel
from relaine_bot.store.transaction import Transaction
from relaine_bot.store.writing import Store
from relaine_bot.worker import Worker

_STEPS_AT_ONCE = 32
_STOP_GRACE_SECONDS = 2.0
# A call that is cut off ends in doubt, so it is given longer.
_CALL_GRACE_SECONDS = 20.0


class Gate:
    """Everything but voting, which `slack/` adds with the review key."""

    def __init__(
        self,
        store: Store,
        keyring: Keyring,
        config: Config,
        actions: Registry,
        directory: Directory,
        interpreter: Interpreter,
        *,
        requests_per_minute: int,
    ) -> None:
        trust, policy = keyring.trust, Policy(config.rules)
        self.quarantine = Quarantine(store, trust, Interceptor(keyring.signer(Role.AUDIT)))
        for_intake, for_policy, for_execution = (
            Custodian(store, trust, Interceptor(keyring.signer(role)), self.quarantine)
            for role in (Role.INTAKE, Role.POLICY, Role.EXECUTION)
        )
        self.store, self.config, self.specs = store, config, actions.specs
        self.access = access = Access(directory, config)
        self.eligibility = eligibility = Eligibility(access, policy, store.clock)
        self.records = records = Records(store.database, trust, self.quarantine)
        self.clicks = clicks = Clicks(store, records, access, eligibility)
        proposing = Proposing(records, access, actions, policy, for_policy, trust.installation)
        claiming = Claiming(actions, config.budgets)

        self.intake = Intake(
            store, for_intake, clicks, access, proposing, requests_per_minute=requests_per_minute
        )
        self.revising = Revising(for_intake, clicks, eligibility, self.intake, proposing)
        self.tokens = Tokens(store)
        self.agent_requests = AgentRequests(for_intake, access, proposing)
        self.agent_steps = AgentSteps(
            store, records, for_intake, for_execution, claiming, self.agent_requests
        )
        self.drafting = Drafting(store, for_intake, records, access, self.tokens, proposing, interpreter)

        self.history = History(store.database, records)
        self.spend = Spend(store, records, config.budgets)
        self.waiting = Waiting(records)

        tasks = Execution(store.database, for_execution, claiming, actions)
        self._calls = OutsideCalls(store, for_execution, claiming, actions)
        timekeeper = Timekeeper(store, for_policy, eligibility, directory, self._calls)
        self._reader = Worker(
            "reader",
            self.drafting.waiting,
            self.drafting.draft,
            at_once=REQUESTS_AT_ONCE,
            lease=store.peers.lease,
            gives_way=True,
        )
        # These need no lease: each takes its job in a transaction, which only one process can win.
        self._executor = Worker("executor", tasks.waiting, tasks.run, at_once=_STEPS_AT_ONCE)
        self._caller = Worker("caller", self._calls.waiting, self._calls.run, at_once=_STEPS_AT_ONCE)
        self._timers = Worker("timers", timekeeper.due, timekeeper.fire, at_once=_STEPS_AT_ONCE)
        store.watchers.append(self._wake)
        store.listeners.append(self._nudge)

    def courier(
        self,
        find: Callable[[int], Awaitable[list[Parcel]]],
        deliver: Callable[[Parcel], Awaitable[object]],
        *,
        at_once: int,
    ) -> Worker[Parcel]:
        """A worker for the outbox, not yet started. Each parcel is in one replica's hands at a time."""
        courier = Worker(
            "delivery", find, deliver, at_once=at_once, lease=self.store.peers.lease, gives_way=True
        )

        def wake(committed: Transaction) -> None:
            if committed.mail:
                courier.wake(*committed.mail)

        self.store.watchers.append(wake)
        self.store.listeners.append(lambda _: courier.nudge())
        return courier

    async def start(self) -> None:
        """This is also recovery: the workers find whatever an earlier process left unfinished."""
        await take_up_config(self.config, self.store, self.records, self.eligibility)
        if self.store.peers.start_serving():
            # Otherwise a call in flight may be another's, and is in doubt only when its time is up.
            await self._calls.doubt_what_was_interrupted()
        for worker in (self._reader, self._executor, self._caller, self._timers):
            worker.start()

    async def stop(self) -> None:
        await asyncio.gather(
            self._reader.stop(),
            self._timers.stop(),
            self._executor.stop(grace_seconds=_STOP_GRACE_SECONDS),
            self._caller.finish(grace_seconds=_CALL_GRACE_SECONDS),
        )

    def _wake(self, committed: Transaction) -> None:
        for proposal_id, status in _latest_statuses(committed.recorded).items():
            self.waiting.wake(proposal_id)
            if status == Status.RECEIVED:
                self._reader.wake(proposal_id)
            elif status == Status.APPROVED:
                is_task = any(
                    event.action in TASK_ACTION_NAMES
                    for event, _ in committed.recorded
                    if event.proposal_id == proposal_id
                )
                (self._executor if is_task else self._caller).wake()

    def _nudge(self, written_elsewhere: list[tuple[Event, str]]) -> None:
        for proposal_id, status in _latest_statuses(written_elsewhere).items():
            self.waiting.wake(proposal_id)
            if status == Status.RECEIVED:
                self._reader.nudge()
            elif status == Status.APPROVED:
                self._executor.nudge()
                self._caller.nudge()


def _latest_statuses(events: list[tuple[Event, str]]) -> dict[str, str]:
    return {event.proposal_id: event.status for event, _ in events if event.proposal_id and event.status}
