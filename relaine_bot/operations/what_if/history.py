"""Goes through the log a page at a time, and puts each verified proposal to another rulebook."""

from bisect import bisect
from collections import Counter
from collections.abc import AsyncIterator
from dataclasses import replace
from datetime import datetime
from operator import itemgetter

from cachetools import LRUCache

from relaine_bot.domain import Budget, Money, Proposal, Status, UnknownProposal, glob_matches
from relaine_bot.domain.purchases import LONGEST_BUDGET, Charge, charge_for
from relaine_bot.evidence import BrokenLink, Event, JsonObject, Step, Trust, timestamp
from relaine_bot.evidence.export_format import Scope
from relaine_bot.evidence.walk import LogWalk
from relaine_bot.ledger import EventKind
from relaine_bot.ledger.verified import Book, Verified
from relaine_bot.operations.log_reading import no_progress, walk_pages
from relaine_bot.operations.what_if.rulings import Comparison, Kept, compare, cost_under, decision_on
from relaine_bot.policy.meaning import meaning_of
from relaine_bot.policy.rulebook import Rulebook
from relaine_bot.store.reading import Tables

FAULT, ERASED = "custody_fault", "erased"
_FITS = "fits"
_STOPPED = ("over_budget", "other_currency")


class WhatIf:
    def __init__(self, tables: Tables, trust: Trust, other: Rulebook, walk: LogWalk) -> None:
        self._book = Book(tables, Verified(trust))
        self._other = other
        self._walk = walk
        # Each change of the rules: its position in the log, and the rulebook's hash.
        self._changes: list[tuple[int, str | None]] = [(0, None)]
        self._kept: LRUCache[str, Kept | None] = LRUCache(16)
        # In millionths, by budget and the start of its period.
        self._spent = Counter[tuple[Budget, str]]()

    async def rows(self, period: Scope) -> AsyncIterator[JsonObject]:
        """One for each proposal that was made in the period."""
        since, until = period.since or "", period.until or "~"
        async for page in walk_pages(self._book, self._walk, no_progress):
            for event, _ in page:
                if event.kind == EventKind.CONFIG:
                    self._changes.append((event.position, event.setting_hash))
                elif self._may_matter(event, since, until):
                    row = await self._row(event)
                    if row and since <= row["at"] < until:
                        yield row
        self._walk.end(await self._book.events.head())

    def _may_matter(self, event: Event, since: str, until: str) -> bool:
        if event.kind not in (Step.PROPOSE, Step.CLAIM):
            return False
        if since and self._other.config.budgets:
            return timestamp(datetime.fromisoformat(event.at) + LONGEST_BUDGET) >= since
        return event.at >= since and (event.kind == Step.CLAIM or event.at < until)

    async def _row(self, event: Event) -> JsonObject | None:
        """A purchase takes its turn at its claim, since that is the order in which budgets were used."""
        row: JsonObject = {"id": event.proposal_id, "at": event.at, "action": event.action}
        try:
            proposal = await self._book.proposal(event.proposal_id or "")
        except (BrokenLink, UnknownProposal):
            unknown = {"requester": None, "status": None} | _told(Comparison({}, unknown=FAULT))
            return row | unknown if event.kind == Step.PROPOSE else None
        call, [proposed] = proposal.snapshot, proposal.links_of(Step.PROPOSE)
        cost, claims = cost_under(self._other, call), proposal.links_of(Step.CLAIM)
        if event.link_position != (claims[0] if cost and claims else proposed).position:
            return None
        _, in_force = self._changes[bisect(self._changes, proposed.log_position, key=itemgetter(0)) - 1]
        said = decision.statement if (decision := decision_on(proposal)) else {}
        deciding = await self._rulebook(said.get("rulebook"))
        decided_by = deciding.by_hash.get(said["rule"]) if deciding else None
        if proposal.is_erased:
            # No condition can be tried on it, but what it bought still uses up a budget.
            found = Comparison({}, unknown=ERASED)
        else:
            found = compare(proposal, self._other, await self._rulebook(in_force), decided_by)
        if claims and found.would.get("effect") != "deny":
            found = self._with_budgets(found, proposal, cost, datetime.fromisoformat(claims[0].at))
        return (
            row
            | {"at": proposed.at, "requester": call.requester.id, "status": proposal.status}
            | _told(found)
        )

    def _with_budgets(
        self, found: Comparison, proposal: Proposal, cost: Money | None, at: datetime
    ) -> Comparison:
        """Only a call that came as far as its budgets can be held against others."""
        was = proposal.reason if proposal.reason in _STOPPED else _FITS
        has_ended_sooner = was == _FITS and proposal.links_of(Step.CLAIM)[0].status != Status.EXECUTING
        if has_ended_sooner or not (cost or proposal.snapshot.cost):
            return found
        would = _FITS
        if cost:
            budgets = (
                it for it in self._other.config.budgets if glob_matches(it.action, proposal.snapshot.action)
            )
            keys = [(budget, budget.period(at).since) for budget in budgets]
            obstacles = (key[0].obstacle(cost, Money.of(self._spent[key], cost.currency)) for key in keys)
            would = next(filter(None, obstacles), _FITS)
            if would == _FITS and (was != _FITS or _was_charged(proposal)):
                self._spent.update(dict.fromkeys(keys, cost.millionths))
        return replace(found, was=found.was | {"budget": was}, would=found.would | {"budget": would})

    async def _rulebook(self, digest: str | None) -> Kept | None:
        """None for the first release's, which kept only the hash, and for one that was altered."""
        if not (digest and self._book.is_upgraded):
            return None
        if digest not in self._kept:
            meaning = meaning_of(digest, await self._book.rulebooks.get(digest))
            self._kept[digest] = Kept.of(meaning) if meaning else None
        return self._kept[digest]


def _was_charged(proposal: Proposal) -> bool:
    last_word = proposal.contradiction or proposal.latest_move
    return charge_for(proposal.status, last_word.statement.get("reason")) in (Charge.RESERVED, Charge.SPENT)


def _told(found: Comparison) -> JsonObject:
    return {"differences": found.differences, **vars(found)}
