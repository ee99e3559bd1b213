"""What has been spent: against each budget, on one subject, and by one buyer."""

from dataclasses import dataclass
from datetime import timedelta

from relaine_bot.domain import Budget, Charge, Money, Proposal, Purchase, Viewer, glob_matches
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


class Spend:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    async def accounts(self, viewer: Viewer) -> list[Account]:
        now, budgets, accounts = self._ledger.clock(), self._ledger.rulebook.config.budgets, []
        async with self._ledger.read() as tables:
            for budget in budgets:
                spending = await tables.purchases.spending(timestamp(budget.period_start(now)), viewer)
                covered = [item for item in spending if glob_matches(budget.action, item.action)]
                accounts.append(Account(budget, covered))
            spending = await tables.purchases.spending(timestamp(now - UNBUDGETED_PERIOD), viewer)
        globs = [budget.action for budget in budgets]
        rest = [item for item in spending if not any(glob_matches(glob, item.action) for glob in globs)]
        return [*accounts, Account(None, rest)] if rest else accounts

    async def background(self, proposal: Proposal, viewer: Viewer, repeated: Proposal | None) -> Background:
        """`repeated` is the purchase that this repeats, where its findings may be shown."""
        call, since = proposal.snapshot, timestamp(self._ledger.clock() - LATELY)
        async with self._ledger.read() as tables:
            lately = await tables.purchases.of_buyer(call.requester.id, call.channel, viewer, since=since)
        earlier = [
            item.cost
            for item in self._ledger.writer.log.memory.bought(call.subject or "")
            if item.at <= proposal.first.at and item.proposal_id != proposal.id and item.charge != Charge.VOID
        ]
        return Background(lately, earlier, [remark.text for remark in repeated.remarks] if repeated else [])
