"""The claim uses an approval up, and the result says what came of it, whoever runs the call."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

from relaine_bot.actions.protocol import Outcome, UnknownTarget
from relaine_bot.domain import TIMES_BOUGHT, Budget, Money, Proposal, Status, glob_matches
from relaine_bot.domain.clock import is_ahead
from relaine_bot.domain.passkeys import signers
from relaine_bot.domain.payloads import Claim, Receipt, Remark
from relaine_bot.domain.proposal import LATE_FAILURE, LATE_SUCCESS, UNSENT
from relaine_bot.evidence import Actor, JsonObject, Move, Step, timestamp
from relaine_bot.evidence.exact import by_value
from relaine_bot.ledger import Entries, EventKind, Moment, Note, Transaction, WithFacts, ending
from relaine_bot.policy.rulebook import Rulebook

EXECUTOR = Actor(kind="system", id="executor")


@dataclass(frozen=True)
class _Present:
    # Today's values for the snapshot's `before`. None where its target is gone.
    values: JsonObject | None = None
    # Each budget that covers the call, with what has been used of it.
    budgets: list[tuple[Budget, Money]] = field(default_factory=list)
    is_paused: bool = False


def claim(claimer: Actor, statement: dict[str, str], *, only_built_in: bool = False) -> WithFacts[_Present]:
    """Takes an approved proposal to `executing`, or ends it having done nothing. It leaves any other be.

    One that is paused stays approved, with no budget or rule held against it until it is resumed.
    """

    def is_due(proposal: Proposal) -> bool:
        return proposal.status is Status.APPROVED and (proposal.snapshot.is_built_in or not only_built_in)

    return WithFacts(_look_at_the_present, partial(_claim, claimer, statement), is_due)


def attempt(claimer: Actor, status: Status, proposal: Proposal, at: Moment, **statement: str) -> Move:
    made = Claim(fingerprint=proposal.reference.fingerprint, attempt=1 + len(proposal.links_of(Step.CLAIM)))
    said = made.to_json() | statement | {"rulebook": at.rulebook.hash}
    return Move(Step.CLAIM, claimer, status, made, said)


def unclaimed(claimer: Actor, status: Status, reason: str, proposal: Proposal, at: Moment) -> Move:
    """Ends an approved proposal at its claim, with nothing done."""
    names = {"fingerprint": proposal.reference.fingerprint, "rulebook": at.rulebook.hash}
    return ending(Step.CLAIM, claimer, status, reason, **names)


def result(runner: Actor, status: Status, outcome: Outcome, proposal: Proposal) -> Move:
    fingerprint = proposal.reference.fingerprint
    said = {"fingerprint": fingerprint, "reason": outcome.reason, "task_id": outcome.number}
    statement = {name: value for name, value in said.items() if value is not None}
    # Only an agent's result stands in for a function's own, when that call is made again.
    output = outcome.output if runner.kind == "agent" else _by_value_but_labels(outcome.output)
    # Even in v1. An agent is told the link's hash, and could try values of a preview until it fitted.
    salt = proposal.snapshot.before.get("salt") if status is Status.STALE else None
    receipt = Receipt(fingerprint=fingerprint, output=output, salt=salt)
    return Move(Step.EXECUTE, runner, status, receipt, statement)


def _by_value_but_labels(output: object) -> object:
    """What `result` picked stays in the order in which the operator wrote it."""
    if isinstance(output, dict) and isinstance(picked := output.get("result"), dict):
        return by_value(output) | {"result": {label: by_value(value) for label, value in picked.items()}}
    return by_value(output)


def why_expired(proposal: Proposal) -> str:
    if proposal.status is Status.PENDING:
        return "not_decided_in_time"
    return proposal.reason if proposal.reason in UNSENT else "not_run_in_time"


def late_result(runner: Actor, kind: str, output: object, proposal: Proposal) -> Entries:
    """After a person has settled the doubt. Their finding stands, but the opposite is signed and told."""
    opposite = {("succeeded", Status.FAILED): LATE_SUCCESS, ("failed", Status.SUCCEEDED): LATE_FAILURE}
    reason = opposite.get((kind, proposal.status))
    if reason and proposal.contradiction:
        return
    yield Note(EventKind.LATE_RESULT, runner, kind)
    if reason:
        # As a remark, which authorises nothing, and which every released verifier reads.
        said = Remark(text="" if proposal.is_erased else json.dumps(output, ensure_ascii=False))
        yield Move(Step.INSPECT, runner, proposal.status, said, {"reason": reason})


def why_outdated(proposal: Proposal, rulebook: Rulebook) -> str | None:
    """What in today's rulebook keeps an approval from being used."""
    snapshot = proposal.snapshot
    if rulebook.action(snapshot.action).definition != snapshot.definition:
        return "action_changed"
    ruling = rulebook.decide_again(snapshot)
    is_denied = ruling.effect == "deny" and ruling.reason != "groups_unknown"
    use = proposal.grant_use
    is_decided = use.statement["rule"] == ruling.rule.hash if use else proposal.approvals
    if is_denied or (ruling.effect == "review" and not is_decided):
        return "rules_changed"
    if ruling.rule.passkey and not signers(proposal).issuperset(proposal.approved_by):
        return "rules_changed"
    # The first release let an edit keep the price that the agent had stated for other parameters.
    return "price_unknown" if snapshot.has_stated_price and snapshot.supersedes else None


def why_void(proposal: Proposal, at: Moment) -> str | None:
    """What its approval rested on and has lost. It is then neither claimed nor sent again."""
    if reason := why_outdated(proposal, at.rulebook):
        return reason
    if has_lost_its_grant(proposal, at):
        return "grant_ended"
    signed = signers(proposal).intersection(proposal.approved_by)
    if signed and not signed <= signers(proposal, at.settings):
        return "passkey_removed"
    path = proposal.snapshot.path
    return "key_revoked" if path and path.has_lost_a_key(at.settings) else None


def has_lost_its_grant(proposal: Proposal, at: Moment) -> bool:
    """That the grant has been used up since takes nothing from a call that it counted."""
    if not (use := proposal.grant_use):
        return False
    is_put_back = is_ahead(datetime.fromisoformat(use.at), at.now)
    return is_put_back or timestamp(at.now) >= use.statement["until"] or not at.has_grant(use.actor.id)


async def _look_at_the_present(tx: Transaction, proposal: Proposal, at: Moment) -> _Present:
    """The claim adds its own purchase under the same lock, so two cannot share what is left of a budget."""
    if tx.memory.pauses.holding(proposal):
        return _Present(is_paused=True)
    call, budgets = proposal.snapshot, []
    if call.cost and call.subject:
        for budget in at.rulebook.config.budgets:
            if glob_matches(budget.action, call.action):
                spending = await tx.spending(budget.period(at.now))
                budgets.append((budget, budget.used((item.action, item.money) for item in spending)))
        return _Present(call.before | {TIMES_BOUGHT: len(await tx.bought(call.subject))}, budgets)
    if call.preview_of:
        # The executor has read that again, off the lock.
        return _Present(call.before)
    with suppress(UnknownTarget):
        return _Present((await at.rulebook.action(call.action).stored(call.params, tx)).before)
    return _Present()


def _claim(
    by: Actor, statement: dict[str, str], present: _Present, proposal: Proposal, at: Moment
) -> Entries:
    if present.is_paused:
        return
    if obstacle := _obstacle(present, proposal, at):
        yield unclaimed(by, *obstacle, proposal, at)
    elif at.rulebook.decide_again(proposal.snapshot).reason != "groups_unknown":
        yield attempt(by, Status.EXECUTING, proposal, at, **statement)


def _obstacle(present: _Present, proposal: Proposal, at: Moment) -> tuple[Status, str] | None:
    cost = proposal.snapshot.cost
    if proposal.has_expired(at.now):
        return Status.EXPIRED, why_expired(proposal)
    if reason := why_void(proposal, at):
        return Status.STALE, reason
    if present.values != proposal.snapshot.before:
        return Status.STALE, "subject_bought" if cost else "target_changed"
    for budget, used in present.budgets:
        if cost and (reason := budget.obstacle(cost, used)):
            return Status.FAILED, reason
    return None


async def _run_action(tx: Transaction, proposal: Proposal, at: Moment) -> Outcome:
    return await at.rulebook.action(proposal.snapshot.action).write(proposal.snapshot, tx)


def _receipt(outcome: Outcome, proposal: Proposal, at: Moment) -> Entries:
    yield result(EXECUTOR, Status.SUCCEEDED, outcome, proposal)


# These follow every step that can approve. The decision, the claim and the receipt are then one commit.
RUN_IF_BUILT_IN = (
    claim(EXECUTOR, {}, only_built_in=True),
    WithFacts(_run_action, _receipt, lambda it: it.status is Status.EXECUTING and it.snapshot.is_built_in),
)
