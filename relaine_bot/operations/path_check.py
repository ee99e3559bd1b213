"""Checks the path of a call that was made from a parcel: its links, its values, and its rule's `custody`."""

import asyncio
import json
from collections.abc import Mapping
from functools import lru_cache

from relaine_bot.domain import Proposal, Snapshot, Status
from relaine_bot.domain.paths import Path, came_through
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import BrokenLink, Defect, Label, Link, Step, Trust
from relaine_bot.evidence.exact import bytes_by_value
from relaine_bot.evidence.parcels import BrokenParcel, Flaw, Packed, verify, verify_links
from relaine_bot.ledger.verified import Book
from relaine_bot.store.reading import Tables

_SENDING = (Status.EXECUTING, Status.IN_DOUBT)


class PathCheck:
    def __init__(self, trust: Trust, rulebooks: Mapping[str, bytes | None]) -> None:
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
        if path and link.step is Step.CLAIM and link.status in _SENDING:
            keys = self._trust.agent_keys
            is_in_force = all(keys[name].covers(link.log_position) for name in path.agents_keys)
            return None if is_in_force else Defect.UNTRUSTED_PATH
        if said.get("decision") in ("approve", "allow"):
            named = str(said.get("rulebook"))
            custody = _custody_in(named, self._rulebooks.get(named)).get(str(said.get("rule")))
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


async def check_stored_path(book: Book, proposal: Proposal) -> None:
    """The same for one proposal of the live store. Raises `BrokenLink`."""

    def take_all() -> None:
        for link in proposal.links:
            check.take_link(proposal, link)

    named = {str(link.statement.get("rulebook")) for link in proposal.links if "rule" in link.statement}
    check = PathCheck(book.verified.trust, {name: await book.rulebooks.get(name) for name in named})
    if proposal.frozen and proposal.frozen.path:
        await check.believe(book)
        await asyncio.to_thread(take_all)
    else:
        take_all()


@lru_cache(maxsize=8)
def _custody_in(rulebook: str, meaning: bytes | None) -> dict[str, list[str]]:
    """By the hash of the rule. A rulebook that is missing or altered is a fault of its own."""
    if meaning is None or Label.RULEBOOK.digest(meaning) != rulebook:
        return {}
    return {
        Label.RULE.of(rule): rule["custody"] for rule in json.loads(meaning)["rules"] if "custody" in rule
    }
