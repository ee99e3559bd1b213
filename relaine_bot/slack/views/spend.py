"""Spend against each budget, with first purchases and repeats apart."""

from relaine_bot.domain import Money, total
from relaine_bot.gate.lookups.spending import UNBUDGETED_PERIOD, Account
from relaine_bot.slack.views.blocks import Message, at_most, code, context, header, section, sections
from relaine_bot.store.purchases import Spending

_BAR_LENGTH = 10
_ACCOUNTS_SHOWN = 30


def spend(accounts: list[Account], *, is_everything: bool) -> Message:
    if not accounts:
        return Message("Spend", [section("There are no budgets, and no purchases that you can see.")])
    notes = ["Periods follow the calendar in UTC"]
    notes += [] if is_everything else ["Only purchases that you can see are counted here"]
    lines = at_most(_ACCOUNTS_SHOWN, map(_account, accounts), "A CSV export has the cost of every purchase.")
    return Message("Spend", [header("Spend"), *sections(lines), context(*notes)])


def _account(account: Account) -> str:
    budget, spending = account.budget, account.spending
    if budget is None:
        top = f"*With no budget,* in the last {UNBUDGETED_PERIOD.days} days: *{_sum(spending)}*"
    else:
        used = budget.used((item.action, item.money) for item in spending)
        period = "today" if budget.per == "day" else f"this {budget.per}"
        top = f"{code(budget.action)}  {_bar(used, budget.limit)}  *{used}* of {budget.limit} {period}"
    kinds = {
        "First purchases": [item for item in spending if not item.is_repeat],
        "Repeats": [item for item in spending if item.is_repeat],
    }
    if reserved := [item for item in spending if item.is_reserved]:
        kinds["Of these, running or in doubt"] = reserved
    lines = (f"{name}: {_count(items)}" for name, items in kinds.items())
    return "\n".join([top, *lines, ""])


def _count(spending: list[Spending]) -> str:
    return f"{sum(item.purchases for item in spending):,}, for {_sum(spending)}" if spending else "none"


def _sum(spending: list[Spending]) -> str:
    return total([item.money for item in spending]) or "nothing"


def _bar(used: Money, limit: Money) -> str:
    filled = min(_BAR_LENGTH, round(_BAR_LENGTH * used.millionths / max(limit.millionths, 1)))
    return "▰" * filled + "▱" * (_BAR_LENGTH - filled)
