"""Turns stored rows into a proposal that can be believed, or raises.

The rows are read afresh each time. Bytes that this process has signed or verified are then only compared.
"""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from typing import TypeVar

from cachetools import LRUCache

from relaine_bot.domain import Proposal, Purchase, Reference, Status, UnknownProposal
from relaine_bot.domain.proposal import verify_proposal
from relaine_bot.evidence import BrokenLink, CustodyFault, Defect, Envelope, Sealed, Step, Trust
from relaine_bot.evidence.faults import BrokenRow, Quarantined
from relaine_bot.evidence.verifier import verify_seal
from relaine_bot.store.archive import Derived
from relaine_bot.store.proposals import ProposalRow
from relaine_bot.store.reading import Database, Tables

# Of signed bytes, which is some thousands of proposals. One that has dropped out is verified again.
_REMEMBERED_BYTES = 4_000_000
Result = TypeVar("Result")


class Verified:
    def __init__(self, trust: Trust) -> None:
        self.trust = trust
        self._proposals: LRUCache[str, Proposal] = LRUCache(_REMEMBERED_BYTES, _size)

    def remember(self, proposal: Proposal) -> None:
        """Safe before a commit: what is remembered counts only where the same bytes are found stored."""
        with suppress(ValueError):  # It alone is too large.
            self._proposals[proposal.id] = proposal

    def replay(self, proposal_id: str, stored: list[Sealed]) -> Proposal:
        """The chain alone, with no look at the log or at the rows that are derived from it."""
        known, same = self._proposals.get(proposal_id), Envelope(proposal_id)
        if known:
            pairs = zip(known.envelope.hand_offs, stored, strict=False)
            unchanged = list(takewhile(lambda pair: pair[0].sealed == pair[1], pairs))
            same = known.envelope.before(1 + len(unchanged)) if unchanged else same
        if known and len(same.hand_offs) == len(known.envelope.hand_offs) == len(stored):
            return known
        try:
            proposal = verify_proposal(proposal_id, stored[len(same.hand_offs) :], self.trust, after=same)
        except BrokenLink as fault:
            raise self._on_record(fault, stored) or fault from None
        # A reader that is a moment behind must not put an older state in a newer one's place.
        if len(stored) > len(same.hand_offs) and (proposal.is_erased or not (known and known.is_erased)):
            self.remember(proposal)
        return proposal

    def _on_record(self, found: BrokenLink, stored: list[Sealed]) -> Quarantined | None:
        for sealed in reversed(stored):
            with suppress(BrokenLink):
                link = verify_seal(sealed, self.trust, after=Envelope(found.proposal_id)).link
                if link.step is Step.QUARANTINE:
                    return Quarantined.told_by(link, found.verified)
        return None


def _size(proposal: Proposal) -> int:
    return sum(len(item.sealed.body) + len(item.payload) for item in proposal.envelope.hand_offs)


class Book(Tables):
    """The tables at one moment, and the proposals in them."""

    def __init__(self, tables: Tables, verified: Verified) -> None:
        vars(self).update(vars(tables))
        self.verified = verified

    async def proposal(self, proposal_id: str) -> Proposal:
        """Raises `UnknownProposal` or `BrokenLink`."""
        proposal = await self.replay(proposal_id)
        await self.check(proposal)
        return proposal

    async def replay(self, proposal_id: str) -> Proposal:
        try:
            return self.verified.replay(proposal_id, await self.chains.load(proposal_id))
        except BrokenLink as fault:
            is_absent = fault.defect is Defect.MISSING and not await self.events.link_hashes(proposal_id)
            if is_absent and not any(await self.derived_rows(proposal_id)):
                raise UnknownProposal(proposal_id) from None
            raise

    async def check(self, proposal: Proposal) -> None:
        """Hold a verified chain against the audit table, and against the unsigned rows derived from it."""
        logged = await self.events.link_hashes(proposal.id)
        for index, hand_off in enumerate(proposal.envelope.hand_offs):
            if logged[index : index + 1] != [hand_off.hash]:
                raise BrokenLink(proposal.envelope.before(index + 1), Defect.UNLOGGED, hand_off.link.step)
        if len(logged) > len(proposal.envelope.hand_offs):
            raise BrokenLink(proposal.envelope, Defect.MISSING)
        if not are_derived_from(proposal, await self.derived_rows(proposal.id), is_upgraded=self.is_upgraded):
            raise BrokenLink(proposal.envelope, Defect.ROW_CHANGED)

    async def derived_rows(self, proposal_id: str) -> Derived:
        return (await self.archive.derived([proposal_id]))[0]


def are_derived_from(proposal: Proposal, rows: Derived, *, is_upgraded: bool) -> bool:
    people = proposal.people
    if proposal.frozen and not is_upgraded:
        # The first release also listed a person whom a parameter named.
        people |= {name for name in rows.people if name in proposal.frozen.params.values()}
    return rows == (ProposalRow.of(proposal), proposal.receipt_hash, Purchase.of(proposal), people)


@dataclass(frozen=True)
class Bundle:
    """A batch with its members as they now stand, in the signed order."""

    reference: Reference
    title: str
    members: list[Proposal]
    quarantined: list[str]

    @property
    def pending(self) -> list[Proposal]:
        return [member for member in self.members if member.status is Status.PENDING]

    @property
    def renewable(self) -> list[Proposal]:
        return [member for member in self.members if member.can_be_renewed]

    @property
    def channel(self) -> str:
        return self.members[0].channel


class Records:
    """As it is here, for a terminal command, which holds no private key and only reports."""

    def __init__(self, database: Database, verified: Verified) -> None:
        self.read = database.read
        self._verified = verified

    async def get(self, proposal_id: str) -> Proposal:
        """Raises `UnknownProposal` or `BrokenLink`."""
        return await self.look(lambda book: book.proposal(proposal_id))

    async def look(self, at: Callable[[Book], Awaitable[Result]]) -> Result:
        async def look() -> Result:
            async with self.read() as tables:
                return await at(Book(tables, self._verified))

        return await self._minding_faults(look)

    async def report(self, fault: CustodyFault) -> bool:
        """False where nothing could be done about it."""
        return False

    async def _minding_faults(self, work: Callable[[], Awaitable[Result]]) -> Result:
        while True:
            try:
                return await work()
            except (BrokenLink, BrokenRow) as fault:
                # A row has then been put back as it was signed, so the work can go ahead.
                if not await self.report(fault) or isinstance(fault, BrokenLink):
                    raise

    async def sound(self, proposal_ids: list[str]) -> list[Proposal]:
        """Those that verify. The others have just been quarantined."""
        proposals = []
        for proposal_id in proposal_ids:
            with suppress(BrokenLink, UnknownProposal):
                proposals.append(await self.get(proposal_id))
        return proposals

    async def batch(self, batch_id: str) -> Bundle:
        """Raises `UnknownProposal`, or `BrokenLink` where no member verifies."""
        async with self.read() as tables:
            indexed = [row.id for row in await tables.proposals.in_batch(batch_id)]
        found = {member.id: member for member in await self.sound(indexed)}
        # An erased member has lost its copy of the title.
        witness = min(found.values(), key=lambda it: it.is_erased, default=None) or await self.get(
            indexed[0] if indexed else batch_id
        )
        if not (witness.batch and witness.batch_reference):
            raise UnknownProposal(batch_id)
        listed = [member.proposal_id for member in witness.batch.members]
        unindexed = [name for name in listed if name not in indexed]
        found |= {member.id: member for member in await self.sound(unindexed)}
        members = [found[name] for name in listed if name in found]
        quarantined = [name for name in listed if name not in found]
        return Bundle(witness.batch_reference, witness.batch.title, members, quarantined)
