"""Turns stored rows into a proposal that can be believed, or raises."""

from dataclasses import dataclass
from typing import NamedTuple, Self

from cachetools import LRUCache

from relaine_bot.domain.proposal import Proposal, verify_proposal
from relaine_bot.domain.purchases import Purchase
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence.faults import BrokenLink, Defect, Quarantined
from relaine_bot.evidence.keys import Trust
from relaine_bot.evidence.links import Envelope, Sealed, Step
from relaine_bot.evidence.verifier import verify_next, verify_seal
from relaine_bot.store.proposals import ProposalRow
from relaine_bot.store.reading import Tables


class _Verified(NamedTuple):
    trust: Trust
    chain: list[Sealed]
    proposal: Proposal


_LATELY_VERIFIED: LRUCache[str, _Verified] = LRUCache(256)
_REMEMBERED_BYTES = 16_000


class UnknownProposal(InvalidInput):
    """Worded alike for a proposal that does not exist and one that the person may not see."""

    def __init__(self, proposal_id: str) -> None:
        super().__init__(f"There is no proposal {proposal_id} that you can see.")


@dataclass(frozen=True)
class Stored:
    """Everything that the database says about one proposal, unchecked."""

    proposal_id: str
    chain: list[Sealed]
    row: ProposalRow | None
    receipt: str | None
    purchase: Purchase | None

    @classmethod
    async def load(cls, tables: Tables, proposal_id: str) -> Self:
        return cls(
            proposal_id,
            await tables.chains.load(proposal_id),
            await tables.proposals.get(proposal_id),
            await tables.chains.receipt(proposal_id),
            await tables.purchases.get(proposal_id),
        )

    @property
    def is_empty(self) -> bool:
        return not (self.chain or self.row or self.receipt or self.purchase)

    def replay(self, trust: Trust) -> Proposal:
        """Check the chain alone."""
        try:
            return _verified(self.proposal_id, self.chain, trust)
        except BrokenLink as fault:
            raise self._on_record(fault, trust) or fault from None

    def check_rows(self, proposal: Proposal) -> None:
        """Check the unsigned rows that are derived from the chain."""
        derived = (ProposalRow.of(proposal), proposal.receipt_hash, Purchase.of(proposal))
        if (self.row, self.receipt, self.purchase) != derived:
            raise BrokenLink(proposal.envelope, Defect.ROW_CHANGED)

    def _on_record(self, found: BrokenLink, trust: Trust) -> Quarantined | None:
        for sealed in reversed(self.chain):
            try:
                link = verify_seal(sealed, trust, after=Envelope(self.proposal_id)).link
            except BrokenLink:
                continue
            if link.step is Step.QUARANTINE:
                return Quarantined.told_by(link, found.verified)
        return None


def _verified(proposal_id: str, chain: list[Sealed], trust: Trust) -> Proposal:
    """Each step loads the whole chain afresh. Bytes that these very keys have passed need no second check."""
    known = _LATELY_VERIFIED.get(proposal_id)
    if known and known.trust is trust and chain[: len(known.chain)] == known.chain:
        proposal = known.proposal
        for sealed in chain[len(known.chain) :]:
            proposal = proposal.after(verify_next(sealed, trust, after=proposal.envelope))
    else:
        proposal = verify_proposal(proposal_id, chain, trust)
    if sum(len(sealed.payload or b"") for sealed in chain) <= _REMEMBERED_BYTES:
        _LATELY_VERIFIED[proposal_id] = _Verified(trust, chain, proposal)
    return proposal


def verify_against_log(stored: Stored, logged: list[str], trust: Trust) -> Proposal:
    """`logged` are the link hashes that the audit table holds for this proposal."""
    if stored.is_empty and not logged:
        raise UnknownProposal(stored.proposal_id)
    proposal = stored.replay(trust)
    for index, hand_off in enumerate(proposal.envelope.hand_offs):
        if logged[index : index + 1] != [hand_off.hash]:
            raise BrokenLink(proposal.envelope.before(index + 1), Defect.UNLOGGED, hand_off.link.step)
    if len(logged) > len(proposal.links):
        raise BrokenLink(proposal.envelope, Defect.MISSING)
    stored.check_rows(proposal)
    return proposal


async def read_proposal(tables: Tables, proposal_id: str, trust: Trust) -> Proposal:
    """For showing. To change a proposal, go through a `Custodian`, which knows more than the database."""
    stored = await Stored.load(tables, proposal_id)
    proposal = verify_against_log(stored, await tables.events.link_hashes(proposal_id), trust)
    if await tables.proposals.people(proposal_id) != proposal.people:
        raise BrokenLink(proposal.envelope, Defect.ROW_CHANGED)
    return proposal
