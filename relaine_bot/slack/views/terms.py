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
    counted,
    paragraph,
    quote,
    rich_text,
    section,
    user,
    when,
    words,
)

STATED = "the agent's own statement"

_RUN_BY_RELAINE = {
    "http": "is sent by Relaine:",
    "sql": "is run by Relaine on the database",
    "command": "is run by Relaine as the command",
    "python": "is run by Relaine with the class",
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
        stated = [words(f" ({STATED})", "italic")] if snapshot.undeclared else []
        parts += [
            paragraph(words("Cost: ", "bold"), words(str(snapshot.cost)), *stated),
            paragraph(words("Buys: ", "bold"), words(snapshot.subject or ""), *stated),
        ]
    if background and snapshot.repeat_of:
        parts += _repeat(snapshot, background, *(_FINDINGS_IN_FULL if in_full else _FINDINGS_ON_CARD))
    if background:
        parts.append(lately(snapshot, background))
    return [rich_text(*parts)]


def runner(snapshot: Snapshot, limit: int | None = None) -> JsonObject:
    if snapshot.destination:
        how = f" {_RUN_BY_RELAINE[snapshot.runner]} {_place(snapshot.runner, snapshot.destination)}"
    elif snapshot.agent:
        how = f" is run by the agent {snapshot.agent}"
    else:
        how = " has no agent named to run it, so approving it only records the approval"
    undeclared = " The operator has not declared it." if snapshot.undeclared else ""
    return paragraph(
        words(snapshot.action, "bold"), words(f"{how}.{undeclared}" if undeclared else how, limit=limit)
    )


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
        return [context("🔒 Hidden values were erased when this ended. To do it again, ask afresh.")]
    said = [context("🔒 Hidden values go to the tool. Nobody can read them here.")]
    is_kept = (
        not replaced or value_at(replaced[0].params, place) == value_at(call.params, place)
        for place in call.hidden
    )
    if call.supersedes and any(is_kept):
        warning = (
            "⚠️ *A hidden value was given before the edit,* for other parameters. Check where it now goes."
        )
        said.append(section(warning))
    return said


def lately(snapshot: Snapshot, background: Background) -> JsonObject:
    """An agent can rename a subject, so a person is shown what it has been buying."""
    bought, hours = background.lately, round(LATELY.total_seconds() / 3600)
    buyer = user(snapshot.requester.id)
    if not bought:
        return paragraph(buyer, words(f" has bought nothing in the last {hours} hours."))
    summary = f"{counted(len(bought), 'thing')}, {total([item.cost for item in bought])},"
    subjects = [words(f"  {item.subject}", "italic", limit=50) for item in bought[:_SUBJECTS_SHOWN]]
    more = [words("  …")] if len(bought) > _SUBJECTS_SHOWN else []
    return paragraph(buyer, words(f" has bought {summary} in the last {hours} hours:"), *subjects, *more)


def budget_warning(short: Shortfall, *, in_batch: bool) -> str:
    budget, name = short.budget, f"budget for {code(short.budget.action)}"
    effect = f"{f'{short.stopped} of these' if in_batch else 'this'} would fail if approved"
    if short.reason == "other_currency":
        return f"⚠️ *Another currency.* The {name} is in {budget.limit.currency}, so {effect}."
    left = f"{short.left or 'Too little'} is left of the {budget.limit} {name}"
    return f"⚠️ *Over budget.* {left} until {when(short.until)}, so {effect}."


def _repeat(snapshot: Snapshot, background: Background, count: int, limit: int) -> list[JsonObject]:
    so_far = f"It has cost {total(background.earlier_costs) or 'nothing'} so far."
    parts = [paragraph(words("🔁 A repeat ", "bold"), words(f"of {snapshot.repeat_of}. {so_far}"))]
    if background.is_doubted:
        advice = " It may have worked, so find that out before buying another."
        parts.append(paragraph(words("❓ An earlier purchase of it is in doubt.", "bold"), words(advice)))
    for text in background.findings[-count:]:
        parts.append(quote(words("The agent's findings: ", "italic"), words(text, limit=limit)))
    if not background.findings:
        parts.append(paragraph(words("No findings say why.", "italic")))
    elif (earlier := len(background.findings) - count) > 0:
        parts.append(paragraph(words(f"And {counted(earlier, 'earlier finding')}.", "italic")))
    return parts
