"""A verified proposal, as its agent is told of it."""

from typing import Annotated

from fastapi import Depends, Header

from relaine_bot.client import wire
from relaine_bot.domain import Proposal, Refusal, Status, why
from relaine_bot.domain.formats import FIRST_RUNNERS
from relaine_bot.evidence import BrokenLink
from relaine_bot.evidence.exact import changed_names
from relaine_bot.gate.pausing import in_force
from relaine_bot.ledger import Ledger, Records

_FORMAT_MEANING = (
    "With `v2`, you read any `runner` and any envelope, and run the parameters that your claim returns."
)
_Format = Annotated[str, Header(alias=wire.FORMAT_HEADER, pattern="^v[1-9]$", description=_FORMAT_MEANING)]


async def _reads_v2(latest: _Format = "v1") -> bool:
    return latest != "v1"


ReadsV2 = Annotated[bool, Depends(_reads_v2)]


async def view(proposal: Proposal, ledger: Ledger, reads_v2: bool = False) -> wire.Proposal:
    rejected = proposal.status is Status.REJECTED
    told = wire.Proposal(
        id=proposal.id,
        status=proposal.status,
        fingerprint=proposal.fingerprint,
        requesters=proposal.askers,
        on_behalf_of=proposal.on_behalf_of,
        approved_by=proposal.approved_by,
        result=_result(proposal, reads_v2),
        receipt=proposal.receipt_hash,
        reason=why(proposal),
        reason_code=proposal.reason,
        findings=[] if rejected else [remark.text for remark in proposal.remarks],
        batch=proposal.batch.id if proposal.batch else None,
        superseded_by=proposal.superseded_by,
        created_at=proposal.first.at,
        erased_at=proposal.erasure.at if proposal.erasure else None,
    )
    if (snapshot := proposal.frozen) is None:
        return told
    shown = ("action", "params", "rationale", "subject", "repeat_of", "supersedes", "expires_at")
    # To the first client, `http` means only that Relaine runs it.
    older = None if snapshot.is_question or snapshot.is_review else "http"
    runner = snapshot.runner if reads_v2 or snapshot.runner in FIRST_RUNNERS else older
    return told.model_copy(
        update={name: getattr(snapshot, name) for name in shown}
        | {"runner": runner, "note": snapshot.own_note}
        | {"cost": str(snapshot.cost) if snapshot.cost else None, "changes": await _edit(proposal, ledger)}
        | {"hidden": [list(place) for place in snapshot.hidden or ()]}
        | _if_paused(proposal, ledger)
        | (dict.fromkeys(("params", "rationale", "subject")) if proposal.is_erased else {})
    )


def _result(proposal: Proposal, reads_v2: bool) -> object:
    if proposal.is_erased and proposal.receipt_hash and not reads_v2:
        # The first client knows no `erased_at`, and would return null as the result. On this it raises.
        return {"$omitted": {"reason": "It was erased."}}
    return proposal.result.output if proposal.result else None


def _if_paused(proposal: Proposal, ledger: Ledger) -> dict[str, str]:
    is_unclaimed = proposal.status in (Status.PENDING, Status.APPROVED)
    pause = in_force(ledger.writer).holding(proposal) if is_unclaimed else None
    return {"reason": pause.explanation, "reason_code": Refusal.PAUSED.value} if pause else {}


def envelope_of(proposal: Proposal) -> list[wire.SealedLink]:
    return [
        wire.SealedLink(
            link=item.sealed.body.decode(), signature=item.sealed.signature, payload=item.payload.decode()
        )
        for item in proposal.envelope.hand_offs
    ]


def quarantined(fault: BrokenLink) -> wire.Proposal:
    """Nothing of its content is passed on, since it cannot be believed."""
    return wire.Proposal(
        id=fault.proposal_id, status=Status.QUARANTINED, reason=str(fault), reason_code=fault.defect
    )


async def _edit(proposal: Proposal, records: Records) -> dict[str, wire.Change]:
    other_id = proposal.superseded_by or proposal.snapshot.supersedes
    for other in await records.sound([other_id] if other_id else []):
        old, new = (proposal, other) if proposal.superseded_by else (other, proposal)
        if old.agent == new.agent and not (old.is_erased or new.is_erased):
            was, now = old.snapshot.params, new.snapshot.params
            names = changed_names(was, now)
            return {name: wire.Change(before=was.get(name), after=now.get(name)) for name in names}
    return {}
