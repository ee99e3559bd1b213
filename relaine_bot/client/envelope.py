"""Checks an envelope before a call runs or an answer is used. It trusts nothing else that the server said."""

from typing import NamedTuple

from pydantic import ValidationError

from relaine_bot.client.wire import Claimed, Proposal, Signed, key_name
from relaine_bot.domain import Status
from relaine_bot.domain import proposal as domain
from relaine_bot.domain.hidden import Hidden, Secret, value_at
from relaine_bot.domain.spelling import slack_id
from relaine_bot.evidence import Envelope, HandOff, JsonObject, Link, Sealed, Step, Trust
from relaine_bot.evidence.exact import exact
from relaine_bot.evidence.faults import BrokenLink, CustodyFault, Defect


class Answered(NamedTuple):
    answer: str
    # The person's Slack id.
    by: str
    proposal_id: str


def signed_answer(
    proposal_id: str, asked: JsonObject, key: str | None, told: Signed, trust: Trust | None
) -> Answered:
    """`asked` and `key` are as they were sent. Raises `CustodyFault`."""
    question = _verified(proposal_id, told, trust)
    if not (question.is_question and question.result):
        raise CustodyFault(f"The envelope of {proposal_id} holds no answer.")
    choices = [choice.strip() for choice in asked["choices"] or ()]
    params = {"question": asked["question"].strip(), "choices": choices}
    person = slack_id(asked.get("on_behalf_of") or "", "UW")
    # The key tells this question from an earlier one in the same words.
    has_key = not key or question.first.statement.get("key") == key_name(question.requester.id, key)
    if not has_key or (question.snapshot.params, question.on_behalf_of) != (params, person):
        raise CustodyFault(f"The envelope of {proposal_id} answers another question than this one.")
    return Answered(proposal_id=proposal_id, **question.result.output)


def check_envelope(asked: Proposal, claimed: Claimed, nonce: str, trust: Trust | None) -> None:
    """Raises `CustodyFault`. Without `trust` it finds damage and mix-ups, but not a forgery."""
    proposal = _verified(asked.id, claimed, trust)

    # The nonce tells this claim from an earlier one, sent again by something in between.
    last = proposal.last.link
    if (last.step, proposal.status, last.statement.get("nonce")) != (Step.CLAIM, Status.EXECUTING, nonce):
        raise CustodyFault(f"The envelope of {asked.id} does not end with this claim.")
    snapshot = proposal.snapshot
    signed = (asked.id, proposal.fingerprint, snapshot.action, exact(snapshot.params))
    for told in (asked, claimed):
        params = told.params or {}
        if told is claimed and snapshot.hidden:
            # Hashed again, the revealed values must give what was signed.
            salts = dict(zip(snapshot.hidden, claimed.salts, strict=False))
            hidden = Hidden({place: Secret(value_at(params, place), salt) for place, salt in salts.items()})
            if len(salts) < len(snapshot.hidden):
                raise CustodyFault(f"The claim of {asked.id} does not reveal its hidden values.")
            params = hidden.concealed(params)
        if (told.id, told.fingerprint, told.action, exact(params)) != signed:
            raise CustodyFault(f"The envelope of {asked.id} approves another call than this one.")


def _verified(proposal_id: str, told: Signed, trust: Trust | None) -> domain.Proposal:
    chain = [Sealed(item.link.encode(), item.signature, item.payload.encode()) for item in told.envelope]
    if trust:
        return domain.verify_proposal(proposal_id, chain, trust)
    return domain.Proposal.replay(_by_hashes_alone(proposal_id, chain))


def _by_hashes_alone(proposal_id: str, chain: list[Sealed]) -> Envelope:
    envelope = Envelope(proposal_id)
    for sealed in chain:
        try:
            link, last = Link.model_validate_json(sealed.body), envelope.last
        except ValidationError as error:
            raise BrokenLink(envelope, Defect.UNREADABLE) from error
        follows = (last.hash, last.link.output_hash) if last else (None, None)
        if (link.proposal_id, link.previous, link.input_hash) != (proposal_id, *follows):
            raise BrokenLink(envelope, Defect.MISPLACED, link.step)
        if not sealed.payload or link.step.hash_payload(sealed.payload) != link.output_hash:
            raise BrokenLink(envelope, Defect.PAYLOAD_CHANGED, link.step)
        envelope = envelope.plus(HandOff(link, sealed.hash, sealed))
    return envelope
