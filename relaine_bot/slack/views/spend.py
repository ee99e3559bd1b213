"""Spend against each budget, with first purchases and repeats apart."""

from relaine_bot.domain import Money, total
from relaine_bot.gate.lookups.spending import UNBUDGETED_PERIOD, Account
from relaine_bot.slack.views.blocks import Message, at_most, code, context, header, section, sections
from relaine_bot.store.purchases import Spending
from relaine_bot.wording import N_, _
from relaine_bot.wording.formats import money

_BAR_LENGTH = 10
_ACCOUNTS_SHOWN = 30
_USED = {
    "hour": N_("*{used}* of {limit} this hour"),
    "day": N_("*{used}* of {limit} today"),
    "week": N_("*{used}* of {limit} this week"),
    "month": N_("*{used}* of {limit} this month"),
}


def spend(accounts: list[Account], *, is_everything: bool) -> Message:
    if not accounts:
        return Message(_("Spend"), [section(_("There are no budgets, and no purchases that you can see."))])
    notes = [_("Periods follow the calendar in UTC")]
    notes += [] if is_everything else [_("Only purchases that you can see are counted here")]
    lines = at_most(
        _ACCOUNTS_SHOWN, map(_account, accounts), _("A CSV export has the cost of every purchase.")
    )
    return Message(_("Spend"), [header(_("Spend")), *sections(lines), context(*notes)])


def _account(account: Account) -> str:
    budget, spending = account.budget, account.spending
    if budget is None:
        top = _(
            "*With no budget,* in the last {days} days: *{amount}*",
            days=UNBUDGETED_PERIOD.days,
            amount=_sum(spending),
        )
    else:
        used = budget.used((item.action, item.money) for item in spending)
        share = _(_USED[budget.per], used=money(used), limit=money(budget.limit))
        top = f"{code(budget.action)}  {_bar(used, budget.limit)}  {share}"
    kinds = {
        _("First purchases"): [item for item in spending if not item.is_repeat],
        _("Repeats"): [item for item in spending if item.is_repeat],
    }
    if reserved := [item for item in spending if item.is_reserved]:
        kinds[_("Of these, running or in doubt")] = reserved
    lines = (_("{name}: {value}", name=name, value=_count(items)) for name, items in kinds.items())
    return "\n".join([top, *lines, ""])


def _count(spending: list[Spending]) -> str:
    return (
        _("{count:,}, for {amount}", count=sum(item.purchases for item in spending), amount=_sum(spending))
        if spending
        else _("none")
    )


def _sum(spending: list[Spending]) -> str:
    return money(total([item.money for item in spending])) or _("nothing")


def _bar(used: Money, limit: Money) -> str:
    filled = min(_BAR_LENGTH, round(_BAR_LENGTH * used.millionths / max(limit.millionths, 1)))
    return "▰" * filled + "▱" * (_BAR_LENGTH - filled)
