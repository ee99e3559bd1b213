"""One proposal as one row, from its verified links alone."""

from datetime import datetime
from typing import NamedTuple

from relaine_bot.domain import Proposal, Purchase, Status
from relaine_bot.domain.grants import Grant
from relaine_bot.domain.purchases import Charge
from relaine_bot.evidence import Link, Step
from relaine_bot.gate.lookups.deeds import Deed
from relaine_bot.operations.reports.report import Names, person_in
from relaine_bot.policy.meaning import Rulebooks, rule_behind

DAMAGED = "damaged"

_DECIDING = (Step.REVIEW, Step.ANSWER, Step.RULE, Step.SUPERSEDE)
_DECISIONS = {
    "approve": "approved",
    "reject": "rejected",
    "answer": "answered",
    "decline": "declined",
    "allow": "allowed",
    "deny": "denied",
}


class Row(NamedTuple):
    """Its fields are the columns of the CSV and the keys of the JSON."""

    id: str
    asked_at: str | None = None
    action: str | None = None
    asked_by: str | None = None
    asked_by_name: str | None = None
    on_behalf_of: str | None = None
    on_behalf_of_name: str | None = None
    decision: str | None = None
    decided_by: str | None = None
    decided_by_name: str | None = None
    decided_at: str | None = None
    seconds_to_decide: float | None = None
    rule: str | None = None
    grant: str | None = None
    detail: str | None = None
    outcome: str = DAMAGED
    reason: str | None = None
    remark: str | None = None
    subject: str | None = None
    cost: str | None = None
    spent: str | None = None
    reserved: str | None = None
    currency: str | None = None
    replaces: str | None = None
    fault: str | None = None
    erased_at: str | None = None


def deciding(proposal: Proposal, rulebooks: Rulebooks) -> Deed | None:
    """The step that ended the wait. A vote short of the quorum ends nothing."""
    for link in proposal.links:
        if link.step in _DECIDING and link.status != Status.PENDING:
            return Deed(proposal, link, rule_behind(link, rulebooks))
    return None


def deciders(deed: Deed) -> list[str]:
    return [f"person:{user}" for user in deed.proposal.approved_by] or [str(deed.link.actor)]


def row_of(proposal: Proposal, deed: Deed | None, names: Names) -> Row:
    call, asker, bought = proposal.frozen, str(proposal.requester), Purchase.of(proposal)
    charged = {bought.charge: bought.cost.amount} if bought else {}
    row = Row(
        id=proposal.id,
        asked_at=proposal.first.at,
        action=call.action if call else None,
        asked_by=asker,
        asked_by_name=names.of(person_in(asker)) or None,
        on_behalf_of=proposal.on_behalf_of,
        on_behalf_of_name=names.of(proposal.on_behalf_of or "") or None,
        outcome=str(proposal.status),
        reason=proposal.reason,
        remark=proposal.remarks[0].text if proposal.remarks and proposal.links_of(Step.EXPLAIN) else None,
        subject=call.subject if call and not proposal.is_erased else None,
        cost=call.cost.amount if call and call.cost else None,
        spent=charged.get(Charge.SPENT),
        reserved=charged.get(Charge.RESERVED),
        currency=call.cost.currency if call and call.cost else None,
        replaces=proposal.request.supersedes or proposal.request.renews,
        erased_at=proposal.erasure.at if proposal.erasure else None,
    )
    if deed is None:
        return row
    link, actors = deed.link, deciders(deed)
    people = [user for user in map(person_in, actors) if user]
    is_edit, use, given = link.step is Step.SUPERSEDE, proposal.grant_use, Grant.of(proposal)
    detail = "".join(deed.detail(person=lambda user: names.of(user) or user))
    return row._replace(
        decision="edited" if is_edit else "granted" if use else _DECISIONS[link.statement["decision"]],
        decided_by=" ".join(actors),
        decided_by_name=", ".join(names.of(user) or user for user in people) or None,
        decided_at=link.at,
        seconds_to_decide=None if link.step is Step.RULE else _waited(proposal, link),
        rule=deed.rule.partition(":")[0] if deed.rule else None,
        grant=use.actor.id if use else given.id if given else None,
        detail=f"Replaced by {link.statement['by']}." if is_edit else detail or None,
    )


def _waited(proposal: Proposal, decision: Link) -> float:
    """Never less than nothing, since two replicas' clocks may differ."""
    return max((datetime.fromisoformat(decision.at) - proposal.proposed_at).total_seconds(), 0)
