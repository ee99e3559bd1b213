"""What has been spent: against each budget, on one subject, and by one buyer."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from relaine_bot.domain import Budget, Charge, Money, Proposal, Purchase, Status, Viewer, glob_matches
from relaine_bot.domain.clock import horizon
from relaine_bot.domain.purchases import Period
from relaine_bot.evidence import timestamp
from relaine_bot.ledger import Ledger
from relaine_bot.store.purchases import Spending

LATELY = timedelta(hours=24)
UNBUDGETED_PERIOD = timedelta(days=30)


@dataclass(frozen=True)
class Account:
    """`budget` is None for the purchases that no budget covers."""

    budget: Budget | None
    spending: list[Spending]


@dataclass(frozen=True)
class Background:
    """What an approver should know before a purchase."""

    # By the same requester, newest first.
    lately: list[Purchase]
    # What this subject cost before, and what was found wrong with it.
    earlier_costs: list[Money]
    findings: list[str]
    # Whether an earlier purchase of it is in doubt.
    is_doubted: bool


@dataclass(frozen=True)
class Shortfall:
    """A budget that would stop some purchases, were they approved and claimed now."""

    budget: Budget
    reason: str
    stopped: int
    # None where it would tell the viewer of purchases that they may not see.
    left: Money | None
    until: str


class Spend:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    async def accounts(self, viewer: Viewer) -> list[Account]:
        now, budgets, accounts = self._ledger.clock(), self._ledger.rulebook.config.budgets, []
        async with self._ledger.read() as tables:
            for budget in budgets:
                spending = await tables.purchases.spending(budget.period(now), viewer)
                covered = [item for item in spending if glob_matches(budget.action, item.action)]
                accounts.append(Account(budget, covered))
            spending = await tables.purchases.spending(self._last(UNBUDGETED_PERIOD), viewer)
        globs = [budget.action for budget in budgets]
        rest = [item for item in spending if not any(glob_matches(glob, item.action) for glob in globs)]
        return [*accounts, Account(None, rest)] if rest else accounts

    async def background(self, proposal: Proposal, viewer: Viewer, repeated: Proposal | None) -> Background:
        """`repeated` is the purchase that this repeats, where its findings may be shown."""
        call, period = proposal.snapshot, self._last(LATELY)
        bought = self._ledger.memory.bought(call.subject or "")
        earlier = [item for item in bought if item.proposal_id != proposal.id and item.charge != Charge.VOID]
        async with self._ledger.read() as tables:
            lately = await tables.purchases.of_buyer(call.requester.id, call.channel, viewer, period)
        unsettled = await self._ledger.sound(
            [it.proposal_id for it in earlier if it.charge == Charge.RESERVED]
        )
        return Background(
            lately,
            [item.cost for item in earlier],
            [remark.text for remark in repeated.remarks] if repeated else [],
            any(other.status is Status.IN_DOUBT for other in unsettled),
        )

    async def shortfalls(self, waiting: Sequence[Proposal], viewer: Viewer) -> list[Shortfall]:
        now, shortfalls = self._ledger.clock(), []
        for budget in self._ledger.rulebook.config.budgets:
            calls = (it.snapshot for it in waiting if glob_matches(budget.action, it.snapshot.action))
            if not (costs := [call.cost for call in calls if call.cost]):
                continue
            period = budget.period(now)
            used = await self._used(budget, period, None)
            for reason, count in _obstacles(budget, used, costs).items():
                left = Money.of(max(budget.limit.millionths - used.millionths, 0), used.currency)
                is_seen = used == await self._used(budget, period, viewer)
                shortfalls.append(Shortfall(budget, reason, count, left if is_seen else None, period.until))
        return shortfalls

    async def _used(self, budget: Budget, period: Period, viewer: Viewer) -> Money:
        async with self._ledger.read() as tables:
            spending = await tables.purchases.spending(period, viewer)
        return budget.used((item.action, item.money) for item in spending)

    def _last(self, span: timedelta) -> Period:
        now = self._ledger.clock()
        return Period(timestamp(now - span), horizon(timestamp(now)))


def _obstacles(budget: Budget, used: Money, costs: list[Money]) -> Counter[str]:
    obstacles = Counter[str]()
    for cost in costs:
        if reason := budget.obstacle(cost, used):
            obstacles[reason] += 1
        else:
            used = Money.of(used.millionths + cost.millionths, used.currency)
    return obstacles
