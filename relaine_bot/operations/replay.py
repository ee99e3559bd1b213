"""Rebuilds every proposal in one pass over the log, remembering only those that are not yet over."""

from dataclasses import dataclass, field

from relaine_bot.domain import OPEN, Proposal
from relaine_bot.evidence import Envelope, Event, HandOff, Step, Trust
from relaine_bot.evidence.export_format import Entry
from relaine_bot.evidence.faults import BrokenLink, BrokenRulebook, CustodyFault, Defect, Lasting, Quarantined
from relaine_bot.evidence.losses import unproven
from relaine_bot.evidence.verifier import verify_next, verify_seal, with_erasure
from relaine_bot.evidence.walk import LogWalk
from relaine_bot.operations.checks.grants import GrantCheck
from relaine_bot.operations.checks.passkeys import Approvals, PasskeyCheck
from relaine_bot.operations.checks.paths import PathCheck
from relaine_bot.policy.meaning import meaning_of

_ERASED_NAMED = 10


@dataclass
class Verdict:
    events: int = 0
    proposals: int = 0
    links: int = 0
    # Events that a restore from a backup left out.
    lost: int = 0
    # The positions at which new keys took over after a loss in the keys folder.
    recovered: list[int] = field(default_factory=list)
    # The proposals whose payloads a signed erasure removed.
    erased: list[str] = field(default_factory=list)
    approvals: Approvals = field(default_factory=Approvals)
    faults: list[CustodyFault] = field(default_factory=list)
    # Sentences that say what a clean result still leaves open.
    unchecked: list[str] = field(default_factory=list)

    def count(self, story: "Story") -> None:
        self.proposals += 1
        self.links += len(story.envelope.hand_offs)
        if story.fault:
            self.faults.append(story.fault)
        elif story.envelope.erasure:
            self.erased.append(story.id)

    def tell_of_erasures(self) -> None:
        if self.erased:
            rest = len(self.erased) - _ERASED_NAMED
            named = ", ".join(self.erased[:_ERASED_NAMED]) + (f" and {rest:,} more" if rest > 0 else "")
            self.unchecked.append(
                f"What was erased of {named}: its words, a parcel's path, and whether a grant's values "
                "covered it. Its action, who asked for it and what it cost rest on the audit key's word."
            )

    def close(self, walk: LogWalk, replay: "Replay") -> None:
        self.faults += replay.rulebook_faults
        self.approvals = replay.passkeys.approvals
        self.events = walk.events
        self.lost = sum(map(len, walk.lost))
        self.faults[:0] = [walk.fault] if walk.fault else []
        self.unchecked += [
            f"Events {lost.start:,} to {lost.stop - 1:,}, which were lost when a backup was restored."
            for lost in walk.lost
        ]
        self.tell_of_erasures()
        if replay.paths.has_seen_a_path:
            self.unchecked.append("Whether each parcel was acted on only once for each action.")
        if count := replay.paths.unbound:
            self.unchecked.append(
                f"Whether parcels held the values of calls that are edits or hide one: {count:,} in all."
            )
        for event in walk.recoveries:
            self.recovered.append(event.position)
            self.unchecked += unproven(event.position, str(event.reason).split())
        # In a broken log anyone could have written them.
        for event in () if walk.fault else walk.acknowledgements:
            for fault in self.faults:
                if isinstance(fault, Lasting) and fault.marks.items() <= event._asdict().items():
                    fault.acknowledged_at = event.position


@dataclass
class Story:
    """One proposal as far as it verifies, with the events about it that have no link."""

    id: str
    proposal: Proposal | None = None
    fault: BrokenLink | None = None
    asides: list[Event] = field(default_factory=list)
    is_open: bool = True

    @property
    def envelope(self) -> Envelope:
        if self.fault:
            return self.fault.verified
        return self.proposal.envelope if self.proposal else Envelope(self.id)


class Replay:
    def __init__(self, trust: Trust, *, has_rulebooks: bool = True, is_whole: bool = False) -> None:
        # By hash. None for one that was named and not given.
        self.rulebooks: dict[str, bytes | None] = {}
        self.rulebook_faults: list[BrokenRulebook] = []
        self.passkeys = PasskeyCheck(trust, self.rulebooks, has_every_key=is_whole)
        self.paths = PathCheck(trust, self.rulebooks)
        self._has_rulebooks = has_rulebooks
        self._is_whole = is_whole
        self._trust = trust
        self._grants = GrantCheck(self.rulebooks, has_every_use=is_whole)
        self._stories: dict[str, Story] = {}

    def story(self, proposal_id: str | None) -> Story | None:
        return self._stories.get(proposal_id or "")

    def concerns(self, entry: Entry) -> bool:
        """False for an event that belongs to no proposal's story."""
        event = entry.event
        return bool(event.link_hash or entry.sealed or event.proposal_id in self._stories)

    def take(self, entry: Entry, signed_by: str | None = None) -> Story | None:
        """Returns a story once nothing more of it will follow."""
        self._take_rulebook(entry)
        self._grants.take_event(entry.event)
        self.passkeys.take_event(entry.event)
        if not self.concerns(entry):
            return None
        event = entry.event
        name = str(event.proposal_id)
        story = self._stories.get(name) or self._stories.setdefault(name, Story(name))
        if event.link_hash or entry.sealed:
            story.is_open = event.status in OPEN
            try:
                self._add_link(story, entry, signed_by)
            except BrokenLink as fault:
                story.fault = fault if isinstance(fault, Quarantined) else story.fault or fault
        else:
            story.asides.append(event)
        return None if story.is_open or entry.more else self._ended(self._stories.pop(name))

    def rest(self) -> list[Story]:
        """Those that the log leaves open, and those whose promised entries never came."""
        stories, self._stories = list(self._stories.values()), {}
        for story in stories:
            if not story.is_open:
                story.fault = story.fault or BrokenLink(story.envelope, Defect.MISSING)
        return list(map(self._ended, stories))

    def _ended(self, story: Story) -> Story:
        """A period may end before an erasure does. The whole log must come to it."""
        chain = story.envelope
        if self._is_whole and chain.erasure and chain.erasure not in chain.hand_offs:
            story.fault = story.fault or BrokenLink(chain, Defect.MISSING, Step.ERASE)
        return story

    def _take_rulebook(self, entry: Entry) -> None:
        named = entry.rulebook_hash
        if entry.rulebook is not None:
            is_sound = self._has_rulebooks and meaning_of(named or "", entry.rulebook) is not None
        elif self._has_rulebooks and entry.sealed and named and named not in self.rulebooks:
            is_sound = False
        else:
            return
        self.rulebooks[named or ""] = entry.rulebook if is_sound else None
        self.rulebook_faults += [] if is_sound else [BrokenRulebook(entry.event.position, named or "")]

    def _add_link(self, story: Story, entry: Entry, signed_by: str | None) -> None:
        verified = story.envelope
        if entry.sealed is None:
            raise BrokenLink(verified, Defect.MISSING)
        if entry.event.kind == Step.QUARANTINE:
            link = verify_seal(entry.sealed, self._trust, after=verified).link
            if link.step is Step.QUARANTINE:
                raise Quarantined.told_by(link, verified)
        if story.fault:
            return
        if entry.erasure and not verified.hand_offs:
            verified = with_erasure(story.id, [entry.erasure], self._trust)
        hand_off = verify_next(entry.sealed, self._trust, after=verified, signed_by=signed_by)
        if not _is_recorded_by(entry.event, hand_off):
            raise BrokenLink(verified, Defect.UNLOGGED, hand_off.link.step)
        before = story.proposal
        after = before.after(hand_off) if before else Proposal.replay(verified.plus(hand_off))
        self._grants.take_link(after, hand_off.link)
        self.passkeys.take_link(after, hand_off.link)
        self.paths.take_link(after, hand_off.link)
        story.proposal = after


def _is_recorded_by(event: Event, hand_off: HandOff) -> bool:
    link = hand_off.link
    return (
        event.link_hash == hand_off.hash
        and event.position == link.log_position
        and event.link_position == link.position
        and event.kind == link.step
        and event.actor == str(link.actor)
        and event.at == link.at
        and event.status == link.status
    )
