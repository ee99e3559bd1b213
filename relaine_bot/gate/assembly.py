"""The gate's use cases, each handed only the key of its own role."""

from collections.abc import Iterable

from relaine_bot.custody.interceptor import Interceptor
from relaine_bot.custody.keyring import Keyring
from relaine_bot.custody.keys import Role
from relaine_bot.domain.actions import Action
from relaine_bot.domain.reading import Interpreter
from relaine_bot.domain.states import Status
from relaine_bot.gate.access import Access
from relaine_bot.gate.clicks import Clicks
from relaine_bot.gate.custodian import Custodian
from relaine_bot.gate.drafting import REQUESTS_AT_ONCE, Drafting
from relaine_bot.gate.execution import Execution
from relaine_bot.gate.history import History
from relaine_bot.gate.intake import Intake
from relaine_bot.gate.proposing import Proposing
from relaine_bot.gate.quarantine import Quarantine
from relaine_bot.gate.records import Records
from relaine_bot.gate.timers import Timekeeper
from relaine_bot.gate.verification import Verification
from relaine_bot.store.transaction import Transaction
from relaine_bot.store.writing import Store
from relaine_bot.worker import Worker

_STEPS_AT_ONCE = 32
_STOP_GRACE_SECONDS = 2.0


class Gate:
    """Everything but voting, which `slack/` adds with the review key."""

    def __init__(
        self,
        store: Store,
        keyring: Keyring,
        access: Access,
        actions: Iterable[Action],
        interpreter: Interpreter,
        *,
        requests_per_minute: int,
    ) -> None:
        trust, registry = keyring.trust, {action.spec.name: action for action in actions}
        self.quarantine = Quarantine(store, trust, Interceptor(keyring.signer(Role.AUDIT)))
        for_intake, for_policy, for_execution = (
            Custodian(store, trust, Interceptor(keyring.signer(role)), self.quarantine)
            for role in (Role.INTAKE, Role.POLICY, Role.EXECUTION)
        )
        proposing = Proposing(store.database, access, registry, trust.installation)

        self.store = store
        self.access = access
        self.specs = {name: action.spec for name, action in registry.items()}
        self.records = Records(store.database, trust, self.quarantine)
        self.clicks = Clicks(store, self.records, access)
        self.intake = Intake(
            store, for_intake, self.clicks, proposing, requests_per_minute=requests_per_minute
        )
        self.drafting = Drafting(store, for_intake, self.records, access, proposing, interpreter)
        self.history = History(store.database, self.records)
        self.verification = Verification(store.database, self.records, trust, keyring.head_file)

        execution, timekeeper = (
            Execution(store.database, for_execution, registry),
            Timekeeper(store, for_policy),
        )
        self._reader = Worker("reader", self.drafting.waiting, self.drafting.draft, at_once=REQUESTS_AT_ONCE)
        self._executor = Worker("executor", execution.waiting, execution.run, at_once=_STEPS_AT_ONCE)
        self._timers = Worker("timers", timekeeper.due, timekeeper.fire, at_once=_STEPS_AT_ONCE)
        store.watchers.append(self._wake_workers)

    def start(self) -> None:
        """This is also recovery: the workers find whatever an earlier process left unfinished."""
        for worker in (self._reader, self._executor, self._timers):
            worker.start()

    async def stop(self) -> None:
        await self._reader.stop()
        await self._timers.stop()
        await self._executor.stop(grace_seconds=_STOP_GRACE_SECONDS)

    def _wake_workers(self, committed: Transaction) -> None:
        statuses = {event.status for event, _ in committed.recorded}
        if Status.RECEIVED in statuses:
            self._reader.wake()
        if Status.APPROVED in statuses:
            self._executor.wake()
