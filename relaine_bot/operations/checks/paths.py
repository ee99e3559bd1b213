"""Checks the path of a call that was made from a parcel: its links, its values, and its rule's `custody`."""

import asyncio

from relaine_bot.domain import Proposal, Snapshot
from relaine_bot.domain.paths import Path, came_through
from relaine_bot.domain.states import is_sending
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import BrokenLink, Defect, Link, Step, Trust
from relaine_bot.evidence.exact import bytes_by_value
from relaine_bot.evidence.parcels import BrokenParcel, Flaw, Packed, verify, verify_links
from relaine_bot.ledger.verified import Book
from relaine_bot.policy.meaning import Rulebooks, rule_of
from relaine_bot.store.reading import Tables


class PathCheck:
    def __init__(self, trust: Trust, rulebooks: Rulebooks) -> None:
        # The calls whose paths verified, but hold no payload to compare with their parameters.
        self.unbound = 0
        self.has_seen_a_path = False
        self._trust = trust
        self._rulebooks = rulebooks

    async def believe(self, tables: Tables) -> None:
        """For a database, whose log gives agents' keys unless the verifier was given some."""
        if not self._trust.agents:
            self._trust = self._trust.with_held(await tables.events.unverified_keys())

    def take_link(self, proposal: Proposal, link: Link) -> None:
        """Raises `BrokenLink`. An erasure takes the path away with the other words."""
        if proposal.frozen and not proposal.is_erased and (defect := self._defect(proposal.frozen, link)):
            raise BrokenLink(proposal.envelope.before(link.position), defect, link.step)

    def _defect(self, call: Snapshot, link: Link) -> Defect | None:
        path, said = call.path, link.statement
        if path and link.step is Step.PROPOSE:
            self.has_seen_a_path = True
            return self._defect_in(path, call, link.log_position)
        if path and is_sending(link):
            keys = self._trust.agent_keys
            is_in_force = all(keys[name].covers(link.log_position) for name in path.agents_keys)
            return None if is_in_force else Defect.UNTRUSTED_PATH
        if said.get("decision") in ("approve", "allow"):
            custody = rule_of(link, self._rulebooks).get("custody")
            if custody and not (path and came_through(path.hands_for(is_review=call.is_review), custody)):
                return Defect.OUT_OF_CUSTODY
        return None

    def _defect_in(self, path: Path, call: Snapshot, position: int) -> Defect | None:
        if not path.links or (path.edited_by and not (call.supersedes or call.renews)):
            return Defect.BROKEN_PATH
        try:
            if path.payload is None:
                verify_links(path.links, path.head, self._trust, log_position=position)
                self.unbound += 1
                return None if call.hidden or path.edited_by else Defect.BROKEN_PATH
            parcel = verify(
                Packed.new(path.payload, path.links, path.salt), self._trust, log_position=position
            )
            given = {name: value for name, value in call.params.items() if name not in (path.defaults or ())}
            return (
                None if bytes_by_value(given) == bytes_by_value(parcel.packed.value) else Defect.BROKEN_PATH
            )
        except BrokenParcel as fault:
            is_of_a_key = fault.flaw in (Flaw.UNKNOWN_KEY, Flaw.REVOKED_KEY)
            return Defect.UNTRUSTED_PATH if is_of_a_key else Defect.BROKEN_PATH
        except (ValueError, InvalidInput):
            return Defect.BROKEN_PATH


async def check_stored_path(book: Book, proposal: Proposal, rulebooks: Rulebooks) -> None:
    """The same for one proposal of the live store. Raises `BrokenLink`."""

    def take_all() -> None:
        for link in proposal.links:
            check.take_link(proposal, link)

    check = PathCheck(book.verified.trust, rulebooks)
    if proposal.frozen and proposal.frozen.path:
        await check.believe(book)
        await asyncio.to_thread(take_all)
    else:
        take_all()
