"""The routes by which an agent asks a question and reads its answer. None of them answers one."""

from fastapi import APIRouter

from relaine_bot.api.admission import Caller, ProposalId
from relaine_bot.api.bodies import QuestionBody
from relaine_bot.api.problems import documented
from relaine_bot.api.proposals import IdempotencyKey
from relaine_bot.api.views import ReadsV2, envelope_of, view
from relaine_bot.client import wire
from relaine_bot.domain import Refusal, Refused
from relaine_bot.gate.assembly import Gate
from relaine_bot.gate.clicks import require_words
from relaine_bot.policy.visibility import require_own


def add_question_routes(router: APIRouter, gate: Gate) -> None:
    @router.post("/questions", status_code=201, responses=documented(403, 409))
    async def ask(
        agent: Caller, reads_v2: ReadsV2, body: QuestionBody, key: IdempotencyKey = None
    ) -> wire.Proposal:
        """Ask a person a question, then wait for it as for any proposal. Its `result` is `{answer, by}`."""
        [question] = await gate.agent_requests.propose(agent, [body.call()], body.under(key))
        return await view(question, gate.ledger, reads_v2)

    @router.get("/questions/{id}", responses=documented(404, 409))
    async def get_question(agent: Caller, reads_v2: ReadsV2, proposal_id: ProposalId) -> wire.Signed:
        """A question with its signed links, by which to check its answer."""
        await gate.history.require_visible(agent, proposal_id)
        question = require_own(agent, await gate.ledger.get(proposal_id))
        if not question.is_question:
            raise Refused(Refusal.OTHER_CALL, "That proposal is not a question.", proposal=question)
        require_words(question)
        return wire.Signed(
            **dict(await view(question, gate.ledger, reads_v2)), envelope=envelope_of(question)
        )
