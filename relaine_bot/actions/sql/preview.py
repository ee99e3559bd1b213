"""A preview that is one query."""

import asyncio
import re
from collections.abc import Mapping

from relaine_bot.actions.picking import pick, storable
from relaine_bot.actions.protocol import PreviewFailed
from relaine_bot.actions.sql.database import CONNECTIONS, Database
from relaine_bot.actions.sql.rows import scrubbed, to_pick_from
from relaine_bot.actions.sql.session import Session, SqlError, as_text
from relaine_bot.actions.sql.statements import Statement, require_bindable
from relaine_bot.domain import shorten
from relaine_bot.evidence import JsonObject

_SECONDS = 10.0
_MOST_ROWS, _MAX_BYTES = 100, 64 * 1024


class SqlPreview:
    def __init__(self, sql: str, show: Mapping[str, str] | None, database: Database) -> None:
        self._sql, self._query, self._show, self._database = sql, Statement.parse(sql), show, database
        self._takes_many = any(re.search(r"\brows\b", expression) for expression in (show or {}).values())
        self._connections = asyncio.Semaphore(CONNECTIONS)

    def check_secrets(self) -> None:
        self._database.check_secrets()

    async def check(self) -> None:
        await self._database.check([self._query])

    def outgoing(self, params: JsonObject) -> str:
        return written_out([self._sql], self._query.names, params)

    async def read(self, params: JsonObject) -> JsonObject:
        try:
            async with (
                asyncio.timeout(_SECONDS),
                self._connections,
                self._database.transaction("read", _SECONDS) as session,
            ):
                return await self.read_in(session, params)
        except TimeoutError:
            raise PreviewFailed("Relaine could not look that up, as the database was too slow.") from None
        except SqlError as error:
            words = shorten(self._database.scrubbed(str(error)), 300)
            raise PreviewFailed(f"Relaine could not look that up in the database: {words}") from None

    async def read_in(self, session: Session, params: JsonObject) -> JsonObject:
        """Raises `PreviewFailed` only for what the rows are."""
        limit = _MOST_ROWS if self._takes_many else 1
        rows = await session.read(self._query, params, limit)
        if len(rows) > limit:
            raise PreviewFailed(f"That matches more than {limit} record{'s' * (limit > 1)} in the database.")
        if not (rows or self._takes_many):
            raise PreviewFailed("Relaine could not find that in the database.")
        values = pick(self._show, to_pick_from(rows)) if self._show else rows[0]
        if len(as_text(values).encode()) > _MAX_BYTES:
            raise PreviewFailed("The preview is too large to show.")
        return {label: storable(value) for label, value in scrubbed(values, self._database).items()}


def written_out(statements: list[str], names: tuple[str, ...], params: JsonObject) -> str:
    """Raises `InvalidParams`."""
    require_bindable(names, params)
    bound = (f"-- :{name} = {as_text(params.get(name))}" for name in dict.fromkeys(names))
    return "\n".join([*(text.strip() for text in statements), *bound])
