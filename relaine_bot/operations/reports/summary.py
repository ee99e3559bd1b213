"""A report as one page of figures, and then its rows. It has no script and fetches nothing."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from importlib.resources import files
from itertools import pairwise
from math import inf

from relaine_bot.domain import Budget, Money
from relaine_bot.domain.text import shorten
from relaine_bot.operations.reports import charts
from relaine_bot.operations.reports.markup import HEAD, Content, Markup, joined, tag
from relaine_bot.operations.reports.report import Names
from relaine_bot.operations.reports.rows import DAMAGED, Row
from relaine_bot.operations.reports.sheet import HASTY_SECONDS, Sheet

_LINES = 6
_GRANTS = 4
_MOST_COLUMNS = 62
_WAITS = {
    f"Under {HASTY_SECONDS} s": HASTY_SECONDS,
    f"{HASTY_SECONDS} s to 1 min": 60,
    "1 to 10 min": 600,
    "10 min to 1 h": 3600,
    "1 to 8 h": 8 * 3600,
    "Over 8 h": inf,
}
_OUTCOMES = {"succeeded": "done", "pending": "waiting", "superseded": "edited", "executing": "under way"}
_HEADS = ("Asked (UTC)", "Action", "Asked by", "Decision", "Took", "Outcome", "Cost")


@dataclass
class About:
    """What a report covers, and what it does not."""

    reader: str
    sees_all: bool
    since: str | None
    until: str | None
    # The time and position of the last event.
    as_of: str | None = None
    position: int = 0
    proposals: int = 0
    left_out: int = 0
    # Among both of those.
    damaged: int = 0
    # Damage that is no single proposal's.
    faults: list[str] = field(default_factory=list)
    # Events that a restore from a backup left out.
    lost: int = 0
    # Those in force at the period's end. None where the log cannot vouch for them.
    budgets: list[Budget] | None = None

    @property
    def told_left_out(self) -> str:
        if not self.left_out:
            return "No proposal is left out as private."
        return f"Left out of every figure: {_some(self.left_out, 'proposal')} that this reader may not see."


def page(sheet: Sheet, about: About, names: Names) -> Iterator[str]:
    title, style = _title(about), (files(__package__) / "summary.css").read_text("utf-8")
    yield joined([HEAD, tag("title", title), tag("style", Markup(style)), Markup("<main>"), charts.PATTERNS])
    coverage = tag("p", f"Made for {about.reader}. ", about.told_left_out)
    yield joined([tag("p.brand", "Relaine · report"), tag("h1", title), coverage, _warnings(about)])
    if about.proposals:
        panels = {
            "Spend against budgets": _spend(sheet, about),
            "Volume": _volume(sheet),
            "Time to decision": _waits(sheet),
            "Who decided": _people(sheet, names),
            "Rejections and edits, by action": _contested(sheet),
            "Grants and their use": _grants(sheet, names),
        }
        sections = (tag("section", tag("h2", name), content) for name, content in panels.items())
        yield joined([_figures(sheet, about), _hasty(sheet), tag("div.panels", sections), _footer(about)])
        heads = tag("thead", tag("tr", (tag("th", head) for head in _HEADS)))
        yield f'<section class="rows"><h2>Every proposal</h2><table>{heads}'
        yield from (f"{_row(row)}\n" for row in sheet.rows())
        yield "</table></section>"
    else:
        nothing = "This reader may see none of the proposals." if about.left_out else "Nothing was asked for."
        yield joined([tag("aside", tag("b", nothing)), _footer(about)])
    yield "</main></html>\n"


def _title(about: About) -> str:
    def bound(at: str, *, is_end: bool = False) -> str:
        moment = datetime.fromisoformat(at)
        if at[11:19] == "00:00:00":
            return _day(moment - timedelta(days=is_end and moment.date() > date.min), year=True)
        return f"{_day(moment, year=True)} {moment:%H:%M}"

    since, until = about.since and bound(about.since), about.until and bound(about.until, is_end=True)
    if since and until:
        return f"Approvals, {since}" if since == until else f"Approvals, {since} to {until}"
    return (
        f"Approvals since {since}" if since else f"Approvals up to {until}" if until else "Approvals to date"
    )


def _warnings(about: About) -> Iterator[Markup]:
    for fault in about.faults:
        yield tag("aside.bad", tag("b", "Do not rely on these figures. "), fault)
    if about.damaged:
        found = f"The record of {_some(about.damaged, 'proposal')} is damaged. "
        yield tag("aside.bad", tag("b", found), "No decision or cost is taken from a damaged record.")
    if about.lost:
        lost = f"A restore from a backup lost {_some(about.lost, 'event')} of the log. "
        yield tag("aside", tag("b", lost), "If they fell in this period, they are missing here.")


def _figures(sheet: Sheet, about: About) -> Markup:
    outcomes, decisions, median = sheet.count("outcome"), sheet.count("decision"), sheet.wait(50)
    reserved = ", ".join(map(_money, sheet.totals("reserved")[:_LINES]))
    spent, refused = sheet.totals("spent"), decisions["rejected"] + decisions["edited"]
    figures: list[tuple[list[str], str, str]] = [
        (
            [f"{about.proposals:,}"],
            "asked for",
            ", ".join(f"{count:,}\N{NBSP}{_outcome(name)}" for name, count in outcomes.most_common()),
        ),
        (
            [f"{sheet.decided_within(inf):,}"],
            "decided by people",
            f"{decisions['approved']:,} approved, {refused:,} rejected or edited",
        ),
        (
            ["–" if median is None else _span(median)],
            "median time to decide",
            "" if median is None else f"9 in 10 within {_span(sheet.wait(90) or 0)}",
        ),
        (
            [*map(_money, spent[:_LINES])] or ["Nothing"],
            "spent"
            if len(spent) <= _LINES
            else f"spent, and more in {len(spent) - _LINES:,} other currencies",
            reserved and f"{reserved} more is under way or in doubt",
        ),
    ]
    return tag(
        "div.figures",
        (tag("div", (tag("b", it) for it in big), name, tag("small", note)) for big, name, note in figures),
    )


def _hasty(sheet: Sheet) -> Content:
    if not (rules := sheet.hasty()):
        return None
    lines = (
        tag(
            "p",
            f"{it.rule} (",
            _action(it.action),
            f" and {it.actions - 1:,} more" if it.actions > 1 else None,
            f"): all {it.cards:,} cards were approved, {it.quick:,} of them within {HASTY_SECONDS} seconds.",
        )
        for it in rules[:_LINES]
    )
    advice = "If nobody reads these cards, narrow the rule, or let a grant or an allow rule cover them."
    return tag(
        "aside", tag("b", "Always approved within seconds"), lines, _more(len(rules)), tag("small", advice)
    )


def _volume(sheet: Sheet) -> Content:
    if not (days := {date.fromisoformat(day).toordinal(): counts for day, *counts in sheet.days()}):
        return _note("No proposal verifies.")
    first, length = min(days), max(days) - min(days) + 1
    step = 1 if length <= _MOST_COLUMNS else 7 * -(-length // (7 * _MOST_COLUMNS))
    totals = [[0, 0, 0] for _ in range(0, length, step)]
    for day, counts in days.items():
        place = (day - first) // step
        totals[place] = [sum(pair) for pair in zip(totals[place], counts, strict=True)]
    series = [
        (_day(date.fromordinal(first + place * step), year=length > 365), parts)
        for place, parts in enumerate(totals)
    ]
    busiest, parts = max(series, key=lambda column: sum(column[1]))
    unit = "a day" if step == 1 else f"in each {step} days"
    told = f"Proposals {unit}. The most was {sum(parts):,}, {'on' if step == 1 else 'from'} {busiest}."
    legend = charts.legend("Decided by people", "By a rule or grant", "Not decided")
    return legend, charts.columns(series, told), _note(told)


def _waits(sheet: Sheet) -> Content:
    within = [0, *map(sheet.decided_within, _WAITS.values())]
    if not (total := within[-1]):
        return _note("Nobody decided anything.")
    counts = [more - fewer for fewer, more in pairwise(within)]
    lines = ((name, [it], f"{it:,} ({it / total:.0%})") for name, it in zip(_WAITS, counts, strict=True))
    return charts.bars(lines, max(counts)), _note("From the proposal to the click that settled it.")


def _people(sheet: Sheet, names: Names) -> Content:
    people, decisions = sheet.people(_LINES), sheet.count("decision")
    rules = _note(
        f"Rules allowed {decisions['allowed']:,} and denied {decisions['denied']:,} with nobody asked."
    )
    if not people:
        return rules
    lines = (
        (
            tag("bdi", names.of(who) or who),
            [count - against, against],
            f"{count - against:,} yes, {against:,} no",
        )
        for who, count, against, _ in people
    )
    legend = charts.legend("Approved or answered", "Rejected, edited or declined")
    return legend, charts.bars(lines, people[0][1]), _more(people[0][-1]), rules


def _contested(sheet: Sheet) -> Content:
    if not (actions := sheet.contested(_LINES)):
        return _note("Nothing was rejected or edited.")
    lines = (
        (
            _action(action),
            [rejected, edited],
            f"{rejected + edited:,} of {count:,} ({(rejected + edited) / count:.0%})",
        )
        for action, rejected, edited, count, _ in actions
    )
    return (
        charts.legend("Rejected", "Edited"),
        charts.bars(lines, sum(actions[0][1:3])),
        _more(actions[0][-1]),
    )


def _spend(sheet: Sheet, about: About) -> Iterator[Content]:
    for budget in about.budgets or ():
        yield _budget(sheet, about, budget)
    dearest = sheet.dearest(3)
    for currency, actions in list(dearest.items())[:_LINES]:
        lines = (
            tag("span", ", " * bool(place), _action(name), f" {_money(Money.of(amount, currency))}")
            for place, (name, amount) in enumerate(actions)
        )
        yield tag("p.note", f"Most spent in {currency}: ", lines, ".")
    if stopped := sheet.count("reason")["over_budget"]:
        yield _note(f"A budget stopped {_some(stopped, 'approved purchase')}.")
    if about.budgets is None:
        yield _note("The budgets are not known: the log has no sound copy of the rules for that time.")
    elif not about.budgets:
        yield _note("No budget is set." if dearest else "No budget is set, and nothing was spent.")
    elif not about.sees_all:
        yield _note("Any purchase that this reader may not see counts against a budget too.")


def _budget(sheet: Sheet, about: About, budget: Budget) -> Markup:
    limit, used = budget.limit.millionths, sheet.used(budget, about.since, about.until)
    start, most = max(used.items(), key=lambda pair: pair[1], default=("", 0))
    told = "Nothing was used."
    if most:
        moment = datetime.fromisoformat(start)
        when = {
            "hour": f"on {_day(moment)} at {moment:%H:%M}",
            "day": f"on {_day(moment)}",
            "week": f"in the week of {_day(moment)}",
            "month": f"in {moment:%B %Y}",
        }[budget.per]
        share = f" ({most / limit:.0%})" if limit else ""
        fullest = f"Fullest {budget.per}" if len(used) > 1 else "Used"
        told = f"{fullest}: {_money(Money.of(most, budget.limit.currency))}{share}, {when}."
    heading = _action(budget.action), f" may use {_money(budget.limit)} each {budget.per}"
    return tag("div.meter", heading, charts.bar([most], limit, is_framed=True), tag("small", told))


def _grants(sheet: Sheet, names: Names) -> Content:
    if not (grants := sheet.grants(_GRANTS)):
        return _note("No grant was given or used.")
    lines = (
        tag(
            "div.meter",
            _action(it.action),
            f" used {_some(it.uses, 'time')}, of {it.calls:,} allowed",
            charts.bar([it.uses], it.calls, is_framed=True),
            tag(
                "small",
                "Given by ",
                tag("bdi", names.of(it.giver) or it.giver),
                f" to {it.agent}",
                ", then revoked." if it.is_revoked else ".",
            ),
        )
        for it in grants
    )
    count, covered = grants[0].among, sheet.count("decision")["granted"]
    shown = f" These {len(grants)} were used most." if count > len(grants) else ""
    return lines, _note(f"{_some(count, 'grant')} covered {_some(covered, 'call')} in all.{shown}")


def _footer(about: About) -> Markup:
    at = f", of {about.as_of[:16].replace('T', ' ')}" if about.as_of else ""
    return tag(
        "footer",
        f"Times are in UTC. Outcomes are as they stood at event {about.position:,} of the audit log{at}. "
        "Each step's signature was checked, but this page is not signed: for evidence, ask for ",
        tag("code", "relaine export"),
        ".",
    )


def _row(row: Row) -> Markup:
    first = tag("td", (row.asked_at or "")[:16].replace("T", " "), tag("small.id", row.id))
    if row.outcome == DAMAGED:
        return tag("tr.damaged", first, tag("td", tag("b", "Damaged. "), row.fault, colspan="6"))
    behalf = row.on_behalf_of and ("for ", tag("bdi", row.on_behalf_of_name or row.on_behalf_of))
    asker = row.asked_by_name or (row.asked_by or "").removeprefix("person:").replace(":", " ", 1)
    by = tag("bdi", row.decided_by_name) if row.decided_by_name else "a rule"
    grant = row.grant and row.grant not in (row.detail or "") and f"Grant {row.grant}."
    cost = row.cost and _money(Money(amount=row.cost, currency=row.currency or ""))
    charge = "spent" if row.spent else "reserved" if row.reserved else "not spent"
    cells: list[tuple[Content, list[Content]]] = [
        (
            row.action and tag("code", row.action),
            [row.subject, row.erased_at and "erased", row.replaces and f"replaces {row.replaces}"],
        ),
        (tag("bdi", asker), [behalf]),
        (
            row.decision and (f"{row.decision.capitalize()} by ", by),
            [row.detail, grant or None, row.remark and tag("q", row.remark)],
        ),
        (None if row.seconds_to_decide is None else _span(row.seconds_to_decide), []),
        (_outcome(row.outcome).capitalize(), [(row.reason or "").replace("_", " ")]),
        (cost, [cost and charge]),
    ]
    return tag(
        "tr", first, (tag("td", main, (tag("small", it) for it in notes if it)) for main, notes in cells)
    )


def _outcome(status: str) -> str:
    return _OUTCOMES.get(status) or status.replace("_", " ")


def _action(name: str) -> Markup:
    return tag("code", shorten(name, 40))


def _note(text: str) -> Markup:
    return tag("p.note", text)


def _more(count: int) -> Content:
    return _note(f"And {count - _LINES:,} more.") if count > _LINES else None


def _some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _money(money: Money) -> str:
    whole, _, fraction = money.amount.partition(".")
    return f"{int(whole):,}.{fraction} {money.currency}"


def _day(day: date, *, year: bool = False) -> str:
    return f"{day.day} {day:%b}{f' {day.year}' * year}"


def _span(seconds: float) -> str:
    for unit, size, from_seconds in (("days", 86400, 2 * 86400), ("h", 3600, 3600), ("min", 60, 60)):
        if seconds >= from_seconds:
            return f"{round(seconds / size, 1 if seconds < 10 * size else 0):g} {unit}"
    return f"{seconds:.0f} s"
