"""What the soak's people and agents write down for themselves, and what is found at the end.

Each call has a name, such as `job17`, which is all that its target records of it.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple


def marker(name: str) -> str:
    """Words that only this call holds, and that an erasure must remove."""
    return f"hush-{name}-x"


MARKERS = "hush-[a-z0-9]*-x"


@dataclass
class Call:
    name: str
    action: str
    # Who is to let it run: a `card`, a `rule`, a `grant`, or `nobody`.
    by: str
    params: dict[str, object] = field(default_factory=dict)
    # The proposals that were acknowledged. Only a parcel is asked for more than once.
    ids: list[str] = field(default_factory=list)
    # What an agent sent, to be sent again after an erasure.
    body: dict[str, object] | None = None


@dataclass
class Notes:
    calls: dict[str, Call] = field(default_factory=dict)
    # Names are added before the act that may let them run.
    cleared: set[str] = field(default_factory=set)
    moved: set[str] = field(default_factory=set)
    run_by_agent: Counter[str] = field(default_factory=Counter)
    answers_given: defaultdict[str, list[dict]] = field(default_factory=lambda: defaultdict(list))
    answers_heard: dict[str, dict] = field(default_factory=dict)
    # How many calls each grant was asked to cover, by the proposal that it was given on.
    grants: dict[str, int] = field(default_factory=dict)
    # The newest edition of the rules that every replica was seen to hold.
    edition: int = 0
    # By cycle, since an edit quotes what it replaces.
    to_erase: list[list[str]] = field(default_factory=list)
    erased: list[str] = field(default_factory=list)
    ran_while_paused: list[str] = field(default_factory=list)
    lost_clicks: list[str] = field(default_factory=list)
    stuck: list[str] = field(default_factory=list)
    slow: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    counts: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))

    def count(self, topic: str, what: str, times: int = 1) -> None:
        self.counts[topic][what] += times


class Shown(NamedTuple):
    """A message in Slack."""

    place: str
    fallback: str
    text: str
    buttons: list[str]


@dataclass
class Findings:
    notes: Notes
    effects: Counter[str]
    # The audit log's rows, as each was first read, and as they are at the end.
    followed: list[dict]
    events: list[dict]
    # Each card, twin and copy, by its proposal, and each tally by its grant.
    cards: dict[str, list[Shown]]
    # The statuses that the webhook's receiver took, by proposal, and the requests that were not signed.
    told: dict[str, Counter[str]]
    forged: list[str]
    # The markers that are still in each place.
    markers: dict[str, set[str]]
    unsettled: list[str]
    evidence_faults: list[str]

    @property
    def states(self) -> dict[str, str]:
        return {event["proposal_id"]: event["status"] for event in self.events if event["link_hash"]}
