"""What has been spent: against each budget, on one subject, and by one buyer."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from relaine_bot.domain.money import Money
from relaine_bot.domain.people import Viewer
from relaine_bot.domain.proposal import Proposal
from relaine_bot.domain.purchases import Budget, Charge, Purchase
from relaine_bot.domain.spelling import glob_matches
from relaine_bot.evidence.canonical import timestamp
from relaine_bot.gate.records import Records
from relaine_bot.store.purchases import Spending
from relaine_bot.store.writing import Store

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
    def __init__(self, store: Store, records: Records, budgets: Sequence[Budget]) -> None:
        self._store = store
        self._records = records
        self._budgets = budgets

    async def accounts(self, scope: Viewer) -> list[Account]:
        now, accounts = self._store.clock(), []
        async with self._store.read() as tables:
            for budget in self._budgets:
                spending = await tables.purchases.spending(timestamp(budget.period_start(now)), scope)
                accounts.append(
                    Account(budget, [item for item in spending if glob_matches(budget.action, item.action)])
                )
            spending = await tables.purchases.spending(timestamp(now - UNBUDGETED_PERIOD), scope)
        rest = [
            item
            for item in spending
            if not any(glob_matches(budget.action, item.action) for budget in self._budgets)
        ]
        return [*accounts, Account(None, rest)] if rest else accounts

    async def background(self, proposal: Proposal) -> Background:
        snapshot, since = proposal.snapshot, timestamp(self._store.clock() - LATELY)
        async with self._store.read() as tables:
            lately = await tables.purchases.of_buyer(snapshot.requester.id, snapshot.channel, since=since)
            bought = await tables.purchases.of_subject(snapshot.subject or "")
        earlier = [
            item for item in bought if item.at <= proposal.first.at and item.proposal_id != proposal.id
        ]
        repeated = await self._records.sound([snapshot.repeat_of] if snapshot.repeat_of else [])
        # Findings are an agent's words, so they stay in their channel unless that agent itself asks again.
        findings = [
            remark.text
            for item in repeated
            if item.channel == snapshot.channel or item.agent == snapshot.requester.id
            for remark in item.remarks
        ]
        return Background(lately, [item.cost for item in earlier if item.charge != Charge.VOID], findings)
