"""An action that is one transaction. Until its commit is sent, whatever goes wrong has changed nothing."""

import asyncio
import copy
import time
from contextlib import suppress
from datetime import timedelta
from typing import Self

from relaine_bot.actions.config import ActionConfig
from relaine_bot.actions.declared import DeclaredAction, Reader
from relaine_bot.actions.picking import pick_result
from relaine_bot.actions.protocol import Outcome, PreviewFailed
from relaine_bot.actions.sql import receipts
from relaine_bot.actions.sql.database import CONNECTIONS, Database
from relaine_bot.actions.sql.preview import SqlPreview, written_out
from relaine_bot.actions.sql.rows import scrubbed, to_pick_from
from relaine_bot.actions.sql.session import RECEIPTS, Lost, Overtaken, Rejected, Session, SqlError
from relaine_bot.actions.sql.statements import Statement
from relaine_bot.domain import InvalidParams, Snapshot, shorten
from relaine_bot.evidence import JsonObject, Label
from relaine_bot.evidence.exact import bytes_by_value

_TIMEOUT = timedelta(seconds=30)
_TRIES = 3
# A form must be answered within three seconds, so a database that is slow to say is not asked for a while.
_TYPES_SECONDS, _TYPES_PAUSE_SECONDS = 1.0, 30.0


class SqlAction(DeclaredAction):
    runner = "sql"
    default_timeout = _TIMEOUT
    at_once = CONNECTIONS
    _attempt = 1

    def __init__(self, name: str, config: ActionConfig, database: Database, reader: Reader | None) -> None:
        super().__init__(name, config, reader)
        self._database, self._statements = database, list(map(Statement.parse, config.sql or ()))
        self._guard = reader if isinstance(reader, SqlPreview) else None
        self._asking_types, self._asks_types_from = asyncio.Lock(), 0.0

    def check_secrets(self) -> None:
        super().check_secrets()
        self._database.check_secrets()

    async def check(self) -> None:
        await super().check()
        await self._database.check(self._statements, receipts=bool(self._config.receipts))

    @property
    def definition(self) -> str:
        return Label.ACTION.of({"declared": super().definition, "database": self._database.address})

    def destination(self, params: JsonObject) -> str:
        return self._destination

    def outgoing(self, params: JsonObject) -> str:
        names = tuple(name for statement in self._statements for name in statement.names)
        return written_out([f"-- on {self._config.database}", *(self._config.sql or ())], names, params)

    async def normalise(self, params: JsonObject) -> JsonObject:
        settled = await super().normalise(params)
        if not self._database.file and (wanted := await self._misfits(settled)):
            raise InvalidParams(
                {name: f"The {name} does not fit the database's type, {wanted[name]}." for name in wanted}
            )
        return settled

    def keeps_receipt_of(self, snapshot: Snapshot) -> bool:
        return bool(self._config.receipts) and snapshot.destination == self._destination

    def for_attempt(self, number: int) -> Self:
        numbered = copy.copy(self)
        numbered._attempt = number
        return numbered

    async def look_up(self, snapshot: Snapshot) -> Outcome:
        try:
            async with self._database.transaction("write", _TIMEOUT.total_seconds()) as session:
                found = await receipts.take(session, snapshot, self._attempt)
                await session.commit()
                return found or receipts.NOT_RUN
        except (SqlError, TimeoutError) as error:
            return Outcome("unknown", self._words(error), "receipt_unread")

    async def send(self, snapshot: Snapshot) -> Outcome:
        return await self._transact(snapshot, _TRIES)

    @property
    def _destination(self) -> str:
        """It names the table, so that a snapshot says where its receipt is, whatever the file later says."""
        return self._database.address + (f"#{RECEIPTS}" if self._config.receipts else "")

    async def _misfits(self, params: JsonObject) -> dict[str, str]:
        """Empty where the database cannot be asked. It then refuses such a value when the call runs."""
        found: dict[str, str] = {}
        async with self._asking_types:
            if time.monotonic() < self._asks_types_from:
                return found
            began = time.monotonic()
            with suppress(SqlError, TimeoutError):
                async with self._database.transaction("read", _TYPES_SECONDS) as session:
                    for statement in self._statements:
                        found |= await session.misfits(statement, params)
                    return found
            if time.monotonic() - began >= _TYPES_SECONDS / 2:
                self._asks_types_from = began + _TYPES_PAUSE_SECONDS
        return found

    async def _transact(self, snapshot: Snapshot, tries: int) -> Outcome:
        seconds, is_committing = self.seconds_for(snapshot), False
        try:
            async with self._database.transaction("guarded" if self._guard else "write", seconds) as session:
                if self._config.receipts and (found := await receipts.take(session, snapshot, self._attempt)):
                    return found
                if stale := await self._moved(session, snapshot):
                    return stale
                outcome = await self._change(session, snapshot)
                if self._config.receipts:
                    await receipts.fill(session, snapshot, outcome)
                is_committing = True
                await session.commit()
                return outcome
        except TimeoutError:
            return (
                Outcome("unknown", reason="timeout")
                if is_committing
                else Outcome("failed", reason="too_slow")
            )
        except Rejected as error:
            return Outcome("failed", self._words(error), error.reason)
        except SqlError as error:
            if isinstance(error, Overtaken) and tries > 1:
                return await self._transact(snapshot, tries - 1)
            if isinstance(error, Lost) and is_committing:
                return Outcome("unknown", self._words(error), "connection_lost")
            return Outcome("not_sent", self._words(error), "not_sent")

    def _words(self, error: Exception) -> JsonObject:
        return {"error": shorten(self._database.scrubbed(str(error)), 2000) or "It did not answer in time."}

    async def _moved(self, session: Session, snapshot: Snapshot) -> Outcome | None:
        if not self._guard:
            return None
        try:
            now = await self._guard.read_in(session, snapshot.params)
        except PreviewFailed:  # Its row is gone, or is no longer alone.
            return Outcome("stale", {})
        return None if bytes_by_value(now) == bytes_by_value(snapshot.previewed) else Outcome("stale", now)

    async def _change(self, session: Session, snapshot: Snapshot) -> Outcome:
        most, count, returned = self._config.max_rows or 1, 0, list[JsonObject]()
        for number, statement in enumerate(self._statements, 1):
            reply = await session.run(statement, snapshot.params, most)
            which = f"Statement {number}" if len(self._statements) > 1 else "The statement"
            if statement.is_counted and not reply.count:
                raise Rejected(f"{which} matched no row.", "no_rows")
            if statement.is_counted and reply.count > most:
                raise Rejected(f"{which} matched more rows than max_rows, which is {most}.", "too_many_rows")
            count += reply.count if statement.is_counted else 0
            returned = reply.rows or returned
        output: JsonObject = {"rows": count}
        if self._config.result:
            output["result"] = scrubbed(
                pick_result(self._config.result, to_pick_from(returned)), self._database
            )
        return Outcome("succeeded", output)
