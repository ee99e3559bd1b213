"""What the runner needs from either engine: one connection, for one transaction. Driver errors end here."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, time
from decimal import Decimal
from typing import Literal, Protocol

from relaine_bot.actions.sql.statements import Statement
from relaine_bot.errors import RelaineError
from relaine_bot.evidence import JsonObject

# `guarded` is for a change that rests on what a preview read.
Mode = Literal["read", "write", "guarded"]

LOCK_WAIT_SECONDS = 2.0
# Any more are only counted.
ROWS_KEPT = 1000
RECEIPTS = "relaine_receipts"
CREATE_RECEIPTS = f"""CREATE TABLE IF NOT EXISTS {RECEIPTS} (
    proposal TEXT PRIMARY KEY, attempt INTEGER NOT NULL, output TEXT,
    written_at TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP)"""
# A database is known for Relaine's by what it holds, since there is no end to the ways of spelling its name.
OUR_TABLES = ("audit_events", "audit_head", "proposal_approvers")
IS_OURS = "That is Relaine's own database, which no action may use. Name another."


class SqlError(RelaineError):
    """In the database's words, where it gave any."""


class Rejected(SqlError):
    """The transaction cannot commit, and another try would fare the same."""

    def __init__(self, message: str, reason: str = "database_refused") -> None:
        super().__init__(message)
        self.reason = reason


class Unavailable(SqlError):
    """The transaction cannot commit, but a later one may."""


class Overtaken(Unavailable):
    """Another transaction got there first, so this one can begin again at once."""


class Lost(Unavailable):
    """The connection failed. Only during a commit does that leave a doubt."""


@dataclass(frozen=True)
class Reply:
    # Rows changed, or else returned. Counting may stop once it is past the limit.
    count: int
    rows: list[JsonObject]


class Session(Protocol):
    async def begin(self, mode: Mode) -> None:
        """Connects too. Raises `Rejected` on Relaine's own database."""

    async def run(self, statement: Statement, params: JsonObject, limit: int) -> Reply: ...

    async def read(self, query: Statement, params: JsonObject, limit: int) -> list[JsonObject]:
        """The engine refuses any write. In a `guarded` transaction, what was read holds until the commit."""

    async def prepare(self, statement: Statement) -> None:
        """Has the engine check it, without running it."""

    async def misfits(self, statement: Statement, params: JsonObject) -> dict[str, str]:
        """The parameters that the engine could not take, each with the type that it wants."""

    async def make_receipts(self) -> None:
        """Creates the table unless it is there."""

    async def commit(self) -> None: ...

    def close(self) -> None:
        """Abandons whatever is not committed."""


def as_row(columns: Sequence[str], values: Sequence[object]) -> JsonObject:
    if twice := [name for name in columns if columns.count(name) > 1]:
        raise Rejected(f'Two columns are named "{twice[0]}". Rename one with AS.')
    return dict(zip(columns, map(_as_json, values), strict=True))


def as_text(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _as_json(value: object) -> object:
    """What a JSON number would round or cannot hold is text."""
    match value:
        case None | bool() | str():
            return value
        case int():
            return value if abs(value) < 2**53 else str(value)
        case float():
            return value if math.isfinite(value) and abs(value) < 2**53 else str(value)
        case Decimal():
            return f"{value:f}"
        case date() | time():
            return value.isoformat()
        case bytes():
            return rf"\x{value.hex()}"
        case Mapping():
            return {name: _as_json(item) for name, item in value.items()}
        case list() | tuple():
            return [_as_json(item) for item in value]
    return str(value)
