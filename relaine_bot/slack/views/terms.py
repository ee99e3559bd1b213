"""Who runs a call, what it costs, and what an approver should know before a purchase."""

from collections.abc import Sequence

from relaine_bot.actions.sql.session import RECEIPTS
from relaine_bot.domain import Proposal, Snapshot, total
from relaine_bot.domain.hidden import value_at
from relaine_bot.evidence import JsonObject
from relaine_bot.gate.lookups.spending import LATELY, Background, Shortfall
from relaine_bot.slack.views.blocks import (
    Block,
    code,
    context,
    paragraph,
    quote,
    rich_text,
    section,
    user,
    when,
    words,
)
from relaine_bot.slack.views.values import HOLE, around
from relaine_bot.wording import N_, _, ngettext
from relaine_bot.wording.formats import money

STATED = N_("the agent's own statement")

_RUN_BY_RELAINE = {
    "http": N_("{action} is sent by Relaine: {place}"),
    "sql": N_("{action} is run by Relaine on the database {place}"),
    "command": N_("{action} is run by Relaine as the command {place}"),
    "python": N_("{action} is run by Relaine with the class {place}"),
}
_SUBJECTS_SHOWN = 5
_RUNNER_BRIEF_LENGTH = 300
# How many of the latest findings, and how much of each.
_FINDINGS_ON_CARD, _FINDINGS_IN_FULL = (2, 300), (5, 2000)


def terms(snapshot: Snapshot, background: Background | None, *, in_full: bool, is_whole: bool) -> list[Block]:
    """`is_whole` where every parameter is shown, and so Approve may be."""
    if snapshot.is_built_in:
        return []
    parts = [runner(snapshot, None if is_whole else _RUNNER_BRIEF_LENGTH)]
    if snapshot.cost:
        stated = [words(f" ({_(STATED)})", "italic")] if snapshot.undeclared else []
        parts += [
            paragraph(words(_("Cost: "), "bold"), words(money(snapshot.cost)), *stated),
            paragraph(words(_("Buys: "), "bold"), words(snapshot.subject or ""), *stated),
        ]
    if background and snapshot.repeat_of:
        parts += _repeat(snapshot, background, *(_FINDINGS_IN_FULL if in_full else _FINDINGS_ON_CARD))
    if background:
        parts.append(lately(snapshot, background))
    return [rich_text(*parts)]


def runner(snapshot: Snapshot, limit: int | None = None) -> JsonObject:
    if snapshot.is_review:
        how = _("{action} is a review: nothing runs, and whoever approves it joins its path", action=HOLE)
    elif snapshot.destination:
        how = _(
            _RUN_BY_RELAINE[snapshot.runner], action=HOLE, place=_place(snapshot.runner, snapshot.destination)
        )
    elif snapshot.agent:
        how = _("The agent {agent} carries out the action {action}", action=HOLE, agent=snapshot.agent)
    else:
        how = _(
            "{action} has no agent named to run it, so approving it only records the approval", action=HOLE
        )
    if snapshot.undeclared:
        how += ". " + _("It is the agent's own, and not one that the operator set up.")
    return around(how, words(snapshot.action, "bold"), limit=limit)


def _place(runner: str, destination: str) -> str:
    """A database's folder and its table of receipts tell an approver nothing. Exports have both."""
    if runner != "sql":
        return destination
    address = destination.removesuffix(f"#{RECEIPTS}")
    return address.rpartition("/")[2] if address.startswith("sqlite:") else address


def hidden_values(proposal: Proposal, replaced: Sequence[Snapshot]) -> list[Block]:
    """`replaced` is what it is an edit of, where the reader may see that."""
    call = proposal.snapshot
    if not call.hidden:
        return []
    if not proposal.is_open:
        return [context(_("🔒 Hidden values were erased when this ended. To do it again, ask afresh."))]
    said = [context(_("🔒 Hidden values go to the tool. Nobody can read them here."))]
    is_kept = (
        not replaced or value_at(replaced[0].params, place) == value_at(call.params, place)
        for place in call.hidden
    )
    if call.supersedes and any(is_kept):
        warning = _(
            "⚠️ *A hidden value was given before the edit,* for other parameters. Check where it now goes."
        )
        said.append(section(warning))
    return said


def lately(snapshot: Snapshot, background: Background) -> JsonObject:
    """An agent can rename a subject, so a person is shown what it has been buying."""
    bought, hours = background.lately, round(LATELY.total_seconds() / 3600)
    buyer = user(snapshot.requester.id)
    if not bought:
        return around(_("{who} has bought nothing in the last {hours} hours.", who=HOLE, hours=hours), buyer)
    summary = ngettext(
        "{who} has bought {count:,} thing, {cost}, in the last {hours} hours:",
        "{who} has bought {count:,} things, {cost}, in the last {hours} hours:",
        len(bought),
        who=HOLE,
        cost=money(total([item.cost for item in bought])),
        hours=hours,
    )
    subjects = [words(f"  {item.subject}", "italic", limit=50) for item in bought[:_SUBJECTS_SHOWN]]
    more = [words("  …")] if len(bought) > _SUBJECTS_SHOWN else []
    return around(summary, buyer, *subjects, *more)


def budget_warning(short: Shortfall, *, in_batch: bool) -> str:
    budget, effect = short.budget, _("this would fail if approved")
    if in_batch:
        effect = ngettext(
            "{count} of these would fail if approved",
            "{count} of these would fail if approved",
            short.stopped,
        )
    names = {"action": code(budget.action), "effect": effect}
    if short.reason == "other_currency":
        return _(
            "⚠️ *Another currency.* The budget for {action} is in {currency}, so {effect}.",
            currency=budget.limit.currency,
            **names,
        )
    names |= {"limit": money(budget.limit), "when": when(short.until)}
    if not short.left:
        return _(
            "⚠️ *Over budget.* Too little is left of the {limit} budget for {action} until {when}, "
            "so {effect}.",
            **names,
        )
    return _(
        "⚠️ *Over budget.* {left} is left of the {limit} budget for {action} until {when}, so {effect}.",
        left=money(short.left),
        **names,
    )


def _repeat(snapshot: Snapshot, background: Background, count: int, limit: int) -> list[JsonObject]:
    cost = money(total(background.earlier_costs))
    so_far = _("It has cost {cost} so far.", cost=cost) if cost else _("It has cost nothing so far.")
    of = _("{repeat} of {id}.", repeat=HOLE, id=snapshot.repeat_of)
    parts = [around(f"{of} {so_far}", words(_("🔁 A repeat"), "bold"))]
    if background.is_doubted:
        advice = " " + _("It may have worked, so find that out before buying another.")
        parts.append(paragraph(words(_("❓ An earlier purchase of it is in doubt."), "bold"), words(advice)))
    for text in background.findings[-count:]:
        parts.append(quote(words(_("The agent's findings: "), "italic"), words(text, limit=limit)))
    if not background.findings:
        parts.append(paragraph(words(_("No findings say why."), "italic")))
    elif (earlier := len(background.findings) - count) > 0:
        more = ngettext("And {count:,} earlier finding.", "And {count:,} earlier findings.", earlier)
        parts.append(paragraph(words(more, "italic")))
    return parts
