"""The routes for agents that hand parcels on."""

from fastapi import APIRouter, Response
from pydantic import Field

from relaine_bot.api.admission import Caller
from relaine_bot.api.bodies import AskingBody, Body
from relaine_bot.api.problems import documented
from relaine_bot.api.views import ReadsV2, view
from relaine_bot.client import wire
from relaine_bot.domain.limits import RATIONALE_MAX_LENGTH
from relaine_bot.domain.spelling import ACTION_NAME_PATTERN
from relaine_bot.evidence import JsonObject, Trust
from relaine_bot.evidence.parcels import LINKS_MAX, Flaw, Hash, Word
from relaine_bot.gate.asking.agents import Call
from relaine_bot.gate.assembly import Gate
from relaine_bot.gate.reported_faults import record_fault


class FaultBody(Body):
    flaw: Flaw = Field(strict=False)
    link: int = Field(ge=1, le=LINKS_MAX + 1)
    """The number of the link that failed, from 1."""
    link_by: Word | None = None
    """Whom that link names. It is kept only if that is an agent for which a key was recorded."""
    last_verified: Hash | None = None
    """The hash of the link before it."""


class ReviewBody(AskingBody):
    action: str = Field(pattern=ACTION_NAME_PATTERN, examples=["check_return"])
    """Its rules say who reviews. It is not run."""
    parcel: JsonObject
    rationale: str = Field("", max_length=RATIONALE_MAX_LENGTH)


def add_parcel_routes(router: APIRouter, gate: Gate) -> None:
    @router.post("/reviews", status_code=201, responses=documented(403, 409))
    async def review(agent: Caller, reads_v2: ReadsV2, body: ReviewBody) -> wire.Proposal:
        """Have a person review a parcel, then wait as for any proposal. The same parcel joins it again.

        Its `result` is `{links, payload, salt}`: the links to add to the parcel, and what they hand on.
        """
        call = Call(params={}, is_review=True, **dict(body))
        [asked] = await gate.agent_requests.propose(agent, [call], None)
        return await view(asked, gate.ledger, reads_v2)

    @router.get("/keys", response_model=Trust)
    async def get_keys(agent: Caller, reads_v2: ReadsV2) -> Response:
        """What `relaine keys show` prints. Believe it only as far as you do this connection."""
        writer = gate.ledger.writer
        await writer.follow()
        trust = writer.log.trust.with_held(writer.settings if reads_v2 else {})
        return Response(trust.model_dump_json(indent=2, exclude_none=True), media_type="application/json")

    @router.post("/faults")
    async def report_fault(agent: Caller, body: FaultBody) -> wire.Reported:
        """Say that a parcel reached you broken. It is recorded and told as your word, and stops nothing."""
        recorded = await gate.ledger.write(lambda tx: record_fault(tx, agent, **dict(body)))
        return wire.Reported(recorded=recorded)
