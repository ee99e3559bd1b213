"""Holds each grant against its rule, and each use against its grant. One chain alone cannot show either."""

from contextlib import suppress
from datetime import datetime, timedelta

from pydantic import TypeAdapter

from relaine_bot.domain import Proposal, UnknownProposal
from relaine_bot.domain.grants import ENDED, Grant, is_grantable
from relaine_bot.domain.ids import grant_id_of, origin_of
from relaine_bot.domain.states import is_sending
from relaine_bot.evidence import BrokenLink, Defect, Event, Link, Step
from relaine_bot.evidence.log import RESTORATION
from relaine_bot.ledger.verified import Book
from relaine_bot.operations.log_reading import rulebooks_named_by
from relaine_bot.policy.meaning import Rulebooks, meaning_under

_SPAN = TypeAdapter(timedelta)


class GrantCheck:
    """In one pass over the log. It remembers only the grants that have not been ended."""

    def __init__(self, rulebooks: Rulebooks, *, has_every_use: bool) -> None:
        self._rulebooks = rulebooks
        self._has_every_use = has_every_use
        self._standing: dict[str, tuple[Grant, int]] = {}

    def take_event(self, event: Event) -> None:
        if event.kind == ENDED:
            self._standing.pop(grant_id_of(str(event.proposal_id)), None)
        elif event.kind == RESTORATION:
            self._standing.clear()
        elif event.kind == Step.RULE and (name := str(event.actor).removeprefix("rule:")) in self._standing:
            # By its event, so that one damaged use does not put the next out of step.
            grant, used = self._standing[name]
            self._standing[name] = grant, used + 1

    def take_link(self, proposal: Proposal, link: Link) -> None:
        """Its last. Raises `BrokenLink`."""
        if "grant" in link.statement and link.step is Step.REVIEW:
            given = Grant.of(proposal)
            if not (given and _is_within_its_rule(given, self._rulebooks)):
                raise _beyond(proposal, link)
            self._standing[given.id] = given, 0
        elif _leans_on_a_grant(link) and (use := proposal.grant_use):
            grant, used = self._standing.get(use.actor.id, (None, 0))
            if not (grant and grant.is_in_time(link.at)):
                raise _beyond(proposal, link)
            if link.step is Step.RULE:
                if not grant.admits(use, proposal):
                    raise _beyond(proposal, link)
                number = use.statement["use"]
                if number < used or (self._has_every_use and number != used):
                    raise _beyond(proposal, link)
                self._standing[grant.id] = grant, number


async def check_stored_use(book: Book, proposal: Proposal) -> None:
    """The same for one proposal of the live store. Raises `BrokenLink`."""
    if not (use := proposal.grant_use):
        return
    grant, name = None, use.actor.id
    with suppress(BrokenLink, UnknownProposal):
        grant = Grant.of(await book.proposal(origin_of(name)))
    if not (
        grant
        and _is_within_its_rule(grant, await rulebooks_named_by([grant.vote], book))
        and grant.admits(use, proposal)
        and use.statement["use"] == await book.grants.uses(name, up_to=use.log_position)
    ):
        raise _beyond(proposal, use)
    ending = await book.grants.ending(name)
    for link in filter(_leans_on_a_grant, proposal.links):
        if not grant.is_in_time(link.at) or (ending and ending.position < link.log_position):
            raise _beyond(proposal, link)


def _leans_on_a_grant(link: Link) -> bool:
    """For a covered call: its approval, and each claim that lets it be sent."""
    return link.step is Step.RULE or is_sending(link)


def _is_within_its_rule(grant: Grant, rulebooks: Rulebooks) -> bool:
    bounds, said = grant.bounds, grant.vote.statement
    if not (meaning := meaning_under(grant.vote, rulebooks)):
        # It need only name a rulebook, whose loss is a fault of its own.
        return isinstance(named := said.get("rulebook"), str) and bool(named)
    rule = meaning.rules.get(grant.rule)
    if not (rule and rule in meaning.whole["rules"] and (most := rule.get("grant"))):
        return False
    span = datetime.fromisoformat(bounds.until) - datetime.fromisoformat(grant.vote.at)
    is_within = bounds.calls <= most["calls"] and span <= _SPAN.validate_python(most["max"])
    shown = () if grant.origin.is_erased else bounds.same
    is_same = list(bounds.same) == most["same"] and is_grantable(grant.origin.snapshot, shown)
    return bool(is_within and is_same and said.get("self_approval") is rule["self_approval"])


def _beyond(proposal: Proposal, link: Link) -> BrokenLink:
    return BrokenLink(proposal.envelope.before(link.position), Defect.BEYOND_GRANT, link.step)
