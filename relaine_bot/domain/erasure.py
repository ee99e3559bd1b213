"""What is kept of a proposal when its words are erased. A field that is not listed here goes."""

from relaine_bot.domain.payloads import Batch, Explanation, Remains, Request, Snapshot
from relaine_bot.domain.proposal import Proposal
from relaine_bot.domain.purchases import hashed_subject

_OF_A_REQUEST = {"channel", "renews", "supersedes"}
# Ids, hashes, times and sums, on which rest who may see it, who could approve it and what it cost.
_OF_A_SNAPSHOT = _OF_A_REQUEST | {
    *("installation", "proposal_id", "action", "definition", "drafted_by", "expires_at"),
    *("requester", "requesters", "on_behalf_of", "runner", "agent", "timeout_seconds"),
    *("cost", "undeclared", "repeat_of"),
}
_OF_A_TASK = ("id", "due", "priority", "assignee", "status", "channel", "requester", "proposal_id")
# Stands for the name of what a built-in action changes.
ERASED_NAME = "[erased]"


def remains_of(proposal: Proposal) -> Remains:
    call, batch, explanation = proposal.frozen, proposal.batch, proposal.explanation
    task = proposal.result.output.get("task") if proposal.result and proposal.snapshot.is_built_in else None
    return Remains(
        request=Request(**proposal.request.model_dump(include=_OF_A_REQUEST)),
        snapshot=_without_words(call) if call else None,
        explanation=Explanation(setback=explanation.setback, message="") if explanation else None,
        batch=Batch(id=batch.id, title="", members=batch.members) if batch else None,
        task=task and {name: task[name] for name in _OF_A_TASK if name in task},
    )


def _without_words(call: Snapshot) -> Snapshot:
    kept = {name: getattr(call, name) for name in _OF_A_SNAPSHOT}
    subject = call.subject and hashed_subject(call.subject)
    return Snapshot(
        **kept, params={}, before={}, rationale="", subject=subject, target=call.target and ERASED_NAME
    )
