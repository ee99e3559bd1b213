"""A report's rows in a temporary file, and the figures drawn from them.

Agents choose the names of their actions, so nothing is counted by name in memory.
"""

import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager
from datetime import datetime
from heapq import nlargest
from itertools import groupby
from typing import Any, NamedTuple

from relaine_bot.domain import Budget, Money, Purchase, glob_matches
from relaine_bot.domain.grants import Grant
from relaine_bot.errors import RelaineError
from relaine_bot.evidence import Step
from relaine_bot.gate.lookups.deeds import Deed
from relaine_bot.operations.reports.rows import Row, deciders

# A rule is pointed out once this many of its cards were all approved, nine in ten of them this quickly.
HASTY_CARDS, HASTY_SECONDS = 10, 15

_COLUMNS = ", ".join(f'"{name}"' for name in Row._fields)
_SCHEMA = f"""
CREATE TABLE rows (position, {_COLUMNS});
CREATE TABLE decisions (who, decision);
CREATE TABLE cards (card, rule_hash, rule, action, decision, seconds, at);
CREATE TABLE grants (id, giver, agent, action, calls, is_revoked);
CREATE TABLE purchases (at, action, millionths, currency);
"""


class Hasty(NamedTuple):
    rule: str
    action: str
    actions: int
    cards: int
    quick: int


class GrantUse(NamedTuple):
    giver: str
    agent: str
    action: str
    calls: int
    is_revoked: bool
    uses: int
    # How many grants the report has.
    among: int


class Sheet(AbstractContextManager["Sheet"]):
    def __init__(self) -> None:
        # With no name, SQLite keeps what outgrows its cache in a private file, which it deletes.
        self._db = sqlite3.connect("")
        self._db.executescript(_SCHEMA)

    def __exit__(self, kind: object, error: object, trace: object) -> None:
        self._db.close()
        if isinstance(error, sqlite3.OperationalError):
            raise RelaineError(
                f"The report's temporary file failed: {error}. Set TMPDIR to a folder with room."
            ) from error

    def add(self, position: int, row: Row, deed: Deed | None = None) -> None:
        self._insert("rows", position, *row)
        if deed and row.seconds_to_decide is not None:
            self._add_decision(row, deed)

    def charge(self, bought: Purchase) -> None:
        """Against the budgets, which also count what was asked for outside the report's period."""
        self._insert("purchases", bought.at, bought.action, bought.millionths, bought.currency)

    def add_grant(self, grant: Grant, *, is_revoked: bool) -> None:
        """It is shown only if a row gives or uses it."""
        call = grant.origin.snapshot
        self._insert(
            "grants", grant.id, grant.giver, call.requester.id, call.action, grant.bounds.calls, is_revoked
        )

    def rows(self) -> Iterator[Row]:
        return map(Row._make, self._db.execute(f"SELECT {_COLUMNS} FROM rows ORDER BY position"))

    def count(self, column: str) -> Counter[str]:
        """For a column of fixed words."""
        return Counter(dict(self._all(f"SELECT {column}, COUNT(*) FROM rows GROUP BY 1")))

    def days(self) -> list[tuple[str, int, int, int]]:
        """Each day's proposals: decided by people, decided without them, and not decided."""
        return self._all(
            """SELECT substr(asked_at, 1, 10), COUNT(seconds_to_decide),
                      COUNT(decision) - COUNT(seconds_to_decide), COUNT(*) - COUNT(decision)
               FROM rows WHERE asked_at IS NOT NULL GROUP BY 1 ORDER BY 1"""
        )

    def decided_within(self, seconds: float) -> int:
        return int(self._all("SELECT COUNT(*) FROM rows WHERE seconds_to_decide < ?", seconds)[0][0])

    def wait(self, percentile: int) -> float | None:
        """By nearest rank."""
        found = self._all(
            """SELECT seconds_to_decide FROM rows WHERE seconds_to_decide IS NOT NULL ORDER BY 1
               LIMIT 1 OFFSET (SELECT (COUNT(seconds_to_decide) * ? + 99) / 100 - 1 FROM rows)""",
            percentile,
        )
        return found[0][0] if found else None

    def people(self, most: int) -> list[tuple[str, int, int, int]]:
        """A person, their decisions, their refusals and edits, and how many people decided."""
        return self._all(
            """SELECT who, COUNT(*), SUM(decision NOT IN ('approved', 'answered')), COUNT(*) OVER ()
               FROM decisions GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT ?""",
            most,
        )

    def contested(self, most: int) -> list[tuple[str, int, int, int, int]]:
        """An action, its rejections, its edits, all that people decided of it, and how many such actions."""
        return self._all(
            """SELECT action, SUM(decision = 'rejected') AS no, SUM(decision = 'edited') AS edits, COUNT(*),
                      COUNT(*) OVER ()
               FROM rows WHERE seconds_to_decide IS NOT NULL
               GROUP BY 1 HAVING no + edits ORDER BY no + edits DESC, 1 LIMIT ?""",
            most,
        )

    def hasty(self) -> list[Hasty]:
        """A batch is one card. An edit names no rule, so it speaks for each rule that had its action."""
        found = self._all(
            """WITH edited AS (SELECT DISTINCT action FROM rows WHERE decision = 'edited')
               SELECT substr(MAX(at || rule), length(MAX(at)) + 1), MIN(action), COUNT(DISTINCT action),
                      COUNT(DISTINCT card) AS seen,
                      COUNT(DISTINCT CASE WHEN seconds <= ? THEN card END) AS quick
               FROM cards GROUP BY rule_hash
               HAVING MIN(decision = 'approved' AND action NOT IN edited)
                  AND seen >= ? AND 10 * quick >= 9 * seen
               ORDER BY seen DESC""",
            HASTY_SECONDS,
            HASTY_CARDS,
        )
        return list(map(Hasty._make, found))

    def grants(self, most: int) -> list[GrantUse]:
        found = self._all(
            """SELECT giver, agent, action, calls, is_revoked, uses, COUNT(*) OVER ()
               FROM (SELECT "grant", SUM(decision = 'granted') AS uses FROM rows GROUP BY 1)
               JOIN grants ON id = "grant" ORDER BY uses DESC, id LIMIT ?""",
            most,
        )
        return list(map(GrantUse._make, found))

    def totals(self, column: str) -> list[Money]:
        """One for each currency."""
        return [
            Money.of(sum(millionths for _, millionths in amounts), currency)
            for currency, amounts in self._amounts(column)
        ]

    def dearest(self, most: int) -> dict[str, list[tuple[str, int]]]:
        """By currency, the actions on which most was spent."""
        return {
            currency: nlargest(most, amounts, key=lambda pair: pair[1])
            for currency, amounts in self._amounts("spent")
        }

    def used(self, budget: Budget, since: str | None, until: str | None) -> Counter[str]:
        """In millionths, by the start of each of the budget's own periods that meets this one."""
        used = Counter[str]()
        sql = "SELECT at, action, millionths FROM purchases WHERE currency = ?"
        for at, action, millionths in self._db.execute(sql, [budget.limit.currency]):
            period = budget.period(datetime.fromisoformat(at))
            is_met = period.until > (since or "") and not (until and period.since >= until)
            if is_met and glob_matches(budget.action, action):
                used[period.since] += millionths
        return used

    def _add_decision(self, row: Row, deed: Deed) -> None:
        for actor in deciders(deed):
            self._insert("decisions", actor.removeprefix("person:"), row.decision)
        if deed.link.step is Step.REVIEW:
            rule = deed.link.statement.get("rule"), row.rule or "A rule"
            decided = row.decision, row.seconds_to_decide, row.decided_at
            self._insert("cards", deed.proposal.card_id, *rule, row.action, *decided)

    def _amounts(self, column: str) -> Iterator[tuple[str, Iterator[tuple[str, int]]]]:
        """By currency and then action. Summed here, since SQLite's sums are floats or can overflow."""
        sql = f"SELECT currency, action, {column} FROM rows WHERE {column} IS NOT NULL ORDER BY 1, 2"
        for currency, rows in groupby(self._db.execute(sql), lambda row: row[0]):
            sums = (
                (action, sum(Money(amount=row[2], currency=row[0]).millionths for row in own))
                for action, own in groupby(rows, lambda row: row[1])
            )
            yield currency, sums

    def _insert(self, table: str, *values: object) -> None:
        self._db.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(values))})", values)

    def _all(self, sql: str, *values: object) -> list[Any]:
        return self._db.execute(sql, values).fetchall()
