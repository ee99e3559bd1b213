"""Checks each vote's assertion, and that a vote whose rule asks for a passkey has one.

Whoever holds Relaine's keys can also write a rule, or an enrolment. So a vote is proved only by a passkey
that the verifier was given, and any other rests on the server's word, however well it verifies.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from pydantic import ValidationError

from relaine_bot.domain import Proposal, Status
from relaine_bot.domain.passkeys import PASSKEY, signers
from relaine_bot.evidence import BrokenLink, Defect, Event, Link, Step, Trust
from relaine_bot.evidence.keys import EnrolledPasskey, held_keys_in
from relaine_bot.evidence.passkeys import Assertion, Passkey
from relaine_bot.ledger.verified import Book
from relaine_bot.policy.meaning import Rulebooks, rule_of


class Approval(NamedTuple):
    proposal_id: str
    event: int
    person: str
    # The code of the passkey that signed it.
    passkey: str | None


@dataclass
class Approvals:
    """People's, by what they rest on."""

    total: int = 0
    proved: list[Approval] = field(default_factory=list)
    # Signed by a passkey that the verifier was not given, or by none after its person enrolled one that was.
    unproved: list[Approval] = field(default_factory=list)


class PasskeyCheck:
    """In one pass over the log."""

    def __init__(self, trust: Trust, rulebooks: Rulebooks, *, has_every_key: bool) -> None:
        self.approvals = Approvals()
        self._installation = trust.installation
        self._trusted = {held.key: held for held in trust.passkeys}
        self._rulebooks = rulebooks
        self._has_every_key = has_every_key
        self._logged: dict[Passkey, EnrolledPasskey] = {}
        # Where the chain of each signed snapshot began. A second chain could repeat its assertions.
        self._chains: dict[str, int] = {}

    def take_event(self, event: Event) -> None:
        if event.setting:
            self.take_settings({str(event.setting): event.setting_hash})

    def take_settings(self, settings: Mapping[str, str | None]) -> None:
        self._logged |= {it.key: it for it in held_keys_in(settings) if isinstance(it, EnrolledPasskey)}

    def take_link(self, proposal: Proposal, link: Link) -> None:
        """Raises `BrokenLink`."""
        if (said := link.statement).get("decision") != "approve" or link.step is not Step.REVIEW:
            return
        person = link.actor.id
        key = self._signer(proposal, link) if PASSKEY in said else None
        if rule_of(link, self._rulebooks).get(PASSKEY):
            counted = said["voters"] if link.status == Status.APPROVED else []
            if not signers(proposal).issuperset([person, *map(str, counted)]):
                raise _unsigned(proposal, link)
        self.approvals.total += 1
        approval = Approval(proposal.id, link.log_position, person, key.code if key else None)
        if key in self._trusted:
            self.approvals.proved.append(approval)
        elif key or any(
            # Also after its removal, which the server could have written too.
            it.person == person and it.first_position <= approval.event
            for it in self._trusted.values()
        ):
            self.approvals.unproved.append(approval)

    def _signer(self, proposal: Proposal, vote: Link) -> Passkey:
        try:
            signed = Assertion.model_validate(vote.statement[PASSKEY])
        except ValidationError as error:
            raise _unsigned(proposal, vote) from error
        key, fingerprint, began = signed.key, proposal.reference.fingerprint, proposal.first.log_position
        if not (
            signed.approves(self._installation, fingerprint, vote.actor.id)
            and (key in self._logged or not self._has_every_key)
            and all(
                keys[key].covers(vote.log_position) for keys in (self._logged, self._trusted) if key in keys
            )
            and self._chains.setdefault(fingerprint, began) == began
        ):
            raise _unsigned(proposal, vote)
        return key


async def check_stored_votes(book: Book, proposal: Proposal, rulebooks: Rulebooks) -> None:
    """The same for one proposal of the live store. Raises `BrokenLink`."""
    check = PasskeyCheck(book.verified.trust, rulebooks, has_every_key=True)
    if any(PASSKEY in vote.statement for vote in proposal.approvals):
        check.take_settings(await book.events.unverified_keys())
    for vote in proposal.approvals:
        check.take_link(proposal, vote)


def _unsigned(proposal: Proposal, vote: Link) -> BrokenLink:
    return BrokenLink(proposal.envelope.before(vote.position), Defect.NO_PASSKEY, vote.step)
