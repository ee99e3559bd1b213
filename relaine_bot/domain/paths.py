"""How a call came from a parcel: whose hands it went through, and what keeps it from being made twice."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple, Self

from relaine_bot.evidence import JsonObject, Label, Record
from relaine_bot.evidence.exact import bytes_by_value
from relaine_bot.evidence.keys import held_keys_in
from relaine_bot.evidence.parcels import Packed, ParcelLink, SignedLink

# The most steps of one path that Slack shows. An export has them all.
STEPS_SHOWN = 40
_MARK_LENGTH = 32
REVIEW = "review:"


class Hand(NamedTuple):
    """All that a rule knows of one link."""

    # An agent's name or, for a person, `review:ACTION`.
    signer: str
    # The places, in the path, of the links whose payloads it took in.
    after: tuple[int, ...]


class Path(Record):
    """A verified parcel, as a snapshot holds it."""

    links: tuple[SignedLink, ...]
    # What the last link handed on. Left out after an edit, and where it would give a hidden value away.
    payload: str | None = None
    salt: str | None = None
    # The parameters that the action added to the payload.
    defaults: tuple[str, ...] | None = None
    # Those who have changed the parameters since, in order.
    edited_by: tuple[str, ...] | None = None
    # No other call that shares one of these is taken while this one is open, or has been acted on.
    marks: tuple[str, ...] = ()

    @classmethod
    def of(cls, parcel: Packed) -> Self:
        return cls(links=parcel.links, payload=parcel.payload, salt=parcel.salt)

    @property
    def head(self) -> str:
        return self.links[-1].hash

    @cached_property
    def steps(self) -> list[ParcelLink]:
        return [ParcelLink.model_validate_json(signed.link) for signed in self.links]

    @cached_property
    def hands(self) -> tuple[Hand, ...]:
        places = {signed.hash: place for place, signed in enumerate(self.links)}
        return tuple(
            Hand(_signer(step), tuple(places[it.link] for it in step.inputs if it.link))
            for step in self.steps
        )

    def hands_for(self, *, is_review: bool) -> tuple[Hand, ...]:
        """For `custody`. An edit is a review that no rule can name, unless it will become a link itself."""
        is_edited = self.edited_by and not is_review
        return (*self.hands, Hand(REVIEW, (len(self.links) - 1,))) if is_edited else self.hands

    @property
    def agents_keys(self) -> set[str]:
        """Relaine's review key is left out: what it signed before it was retired still stands."""
        return {step.key_id for step in self.steps if not step.review}

    def has_lost_a_key(self, settings: Mapping[str, str | None]) -> bool:
        """By the log's settings."""
        return not self.agents_keys <= {key.id for key in held_keys_in(settings) if not key.is_revoked}

    def marks_for(self, action: str, params: JsonObject) -> tuple[str, ...]:
        """One for this very parcel, and one for these values from each of its beginnings.

        Two parcels that share any link share a beginning. So a further step that changes nothing, or a
        step that is taken again, makes no new call.
        """
        values = Label.CALL.digest(bytes_by_value(params))
        firsts = (signed.hash for signed, hand in zip(self.links, self.hands, strict=True) if not hand.after)
        named = [{"head": self.head}, *({"first": link, "params": values} for link in firsts)]
        return tuple(Label.CALL.of(it | {"action": action.casefold()})[:_MARK_LENGTH] for it in named)

    def numbered(self, most: int) -> Iterator[tuple[int, ParcelLink]]:
        """Counted from 1. Of a longer path, the first steps and the last."""
        for number, step in enumerate(self.steps, 1):
            if number <= most // 2 or len(self.steps) - number < most - most // 2:
                yield number, step


def _signer(step: ParcelLink) -> str:
    return f"{REVIEW}{step.review.action.casefold()}" if step.review else step.by


def in_a_line(signers: Sequence[str]) -> tuple[Hand, ...]:
    return tuple(Hand(agent, (place - 1,) if place else ()) for place, agent in enumerate(signers))


def came_through(hands: Sequence[Hand], agents: Sequence[str]) -> bool:
    """Whether one line of inputs leads to the last link through these agents, in order, and no others.

    Each may take several steps in a row. Anyone may come before the first, and into a join from the side.
    A review that is not named may stand anywhere but after one that is, whose values it could correct.
    """
    unreviewed = next((n for n, name in enumerate(agents) if name.startswith(REVIEW)), len(agents))
    # For each link: how many of the agents a line that ends there can have passed.
    passed: list[set[int]] = []
    for agent, after in hands:
        before = {0}.union(*(passed[place] for place in after))
        named = {n for n, name in enumerate(agents, 1) if name == agent and before & {n - 1, n}}
        passed.append(named | {n for n in before if n <= unreviewed and agent.startswith(REVIEW)})
    return bool(passed) and len(agents) in passed[-1]
