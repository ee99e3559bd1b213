"""Signs chains directly, as someone who holds one or more of the keys could."""

from relaine_bot.domain.payloads import Decision, Request, Snapshot
from relaine_bot.domain.proposal import verify_proposal
from relaine_bot.domain.reading import Reader
from relaine_bot.evidence.canonical import Label, canonical
from relaine_bot.evidence.interceptor import Interceptor
from relaine_bot.evidence.keys import Role, Signer, Trust
from relaine_bot.evidence.links import Actor, Envelope, Move, Sealed, Step

SIGNERS = {role: Signer(role, bytes([index]) * 32) for index, role in enumerate(Role)}
TRUST = Trust(installation="test", keys=tuple(signer.public for signer in SIGNERS.values()))
REQUESTER = Actor(kind="person", id="U1")
AT = "2026-01-01T09:00:00.000Z"


class Chain:
    def __init__(self, proposal_id="P-00000001", **snapshot):
        self.envelope, self.sealed = Envelope(proposal_id), []
        self.add(Step.REQUEST, "received", Request(channel="C1", text="add it"))
        fields = {
            "installation": "test",
            "proposal_id": proposal_id,
            "channel": "C1",
            "action": "create_task",
            "definition": "0" * 64,
            "params": {"title": "A task"},
            "before": {},
            "rationale": "Because.",
            "drafted_by": Reader(kind="quick"),
            "requester": REQUESTER,
            "requesters": ("U1",),
            "expires_at": "2026-01-02T09:00:00.000Z",
        }
        self.add(Step.PROPOSE, "pending", Snapshot(**fields | snapshot))
        self.fingerprint = self.envelope.last.link.output_hash

    def add(self, step, status, payload, statement=None, actor=REQUESTER):
        move = Move(step, actor, status, payload, statement or {})
        hand_off = Interceptor(SIGNERS[step.role]).hand_on(
            self.envelope, move, at=AT, log_position=len(self.sealed) + 1
        )
        self.envelope = self.envelope.plus(hand_off)
        self.sealed.append(hand_off.sealed)
        return self

    def vote(self, user="U2", status="approved", decision="approve", **statement):
        vote = Decision(decision=decision, fingerprint=self.fingerprint)
        statement = vote.to_json() | {"quorum": 1, "voters": [user], "requesters": ["U1"]} | statement
        return self.add(Step.REVIEW, status, vote, statement, Actor(kind="person", id=user))

    def sign_last_with(self, signer):
        body = canonical(self.envelope.last.link.to_json() | {"key_id": signer.key_id})
        self.sealed[-1] = Sealed(body, signer.sign(Label.LINK, body), self.sealed[-1].payload)
        return self

    def verify(self, trust=TRUST):
        return verify_proposal(self.envelope.proposal_id, self.sealed, trust)
