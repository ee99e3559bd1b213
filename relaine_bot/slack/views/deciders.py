"""Who may decide a waiting proposal, as a card says it."""

from collections.abc import Mapping

from relaine_bot.domain import EVERYONE, Status, is_person_id
from relaine_bot.domain.people import Group, is_group
from relaine_bot.policy.deciding import Deciders
from relaine_bot.slack.views.blocks import code, mention

_NAMES_SHOWN = 20

# None where Slack did not say in time.
Groups = Mapping[str, Group] | None


def who_decides(deciders: Deciders, groups: Groups) -> str:
    proposal, rule, people = deciders.proposal, deciders.rule, _people(deciders.names, groups)
    if proposal.status is Status.IN_DOUBT:
        return f"Who may record it: {people or 'nobody, until relaine.toml names auditors or a rule for it'}"
    if proposal.is_question:
        return f"Who may answer: {people}" if rule else "The rules have changed, and nobody may answer this."
    if rule is None:
        return "The rules have changed, and nobody may approve this."
    approved = {vote.actor.id for vote in proposal.approvals}
    # The latest vote counted only those who were still eligible, and the rules may have changed since.
    counted = set(proposal.approvals[-1].statement["voters"] if approved else ())
    named = None
    if EVERYONE not in deciders.names and groups is not None:
        named = {name for name in deciders.names if not is_group(name)}
        named.update(*(groups[name].members for name in deciders.names if name in groups))
        counted &= named
    progress = f"*{len(counted)} of {rule.quorum}* approvals. " if rule.quorum > 1 else ""
    barred = [] if rule.self_approval else list(filter(is_person_id, proposal.askers))
    line = f"{progress}Who may decide: {people}{', but not a requester' if barred else ''}"
    if lapsed := tuple(sorted(approved - counted)):
        line += f"\nNo longer counted: {_people(lapsed, groups)}"
    if named is not None and (able := len(named.difference(barred))) < rule.quorum:
        line += f"\n⚠️ That leaves {able or 'nobody'} who can approve, and it needs {rule.quorum}."
        line += " Someone who is not an approver can ask afresh, or an operator can name more approvers."
    return line


def _people(names: tuple[str, ...], groups: Groups) -> str:
    if EVERYONE in names:
        return "any full member"
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(_mention(name, groups) for name in names[:_NAMES_SHOWN]) + more


def _mention(name: str, groups: Groups) -> str:
    if not is_group(name):
        return mention(name)
    if groups is None:
        return code(name)
    return f"<!subteam^{groups[name].id}>" if name in groups else f"{code(name)} (no such user group)"
