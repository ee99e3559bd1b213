"""Makes the engine let go of what was deleted.

On SQLite `secure_delete` is not enough. A row that once moved between pages leaves a copy in the gap that it
left, and the first release may have run without it. So the file is rewritten, and then its WAL is emptied.
"""

import asyncio

from relaine_bot.store.connection import Connection, StoreError

# Relaine's own readers need far less. Writers wait meanwhile.
_READER_WAIT_SECONDS = 0.5
_OLDER_READERS = """SELECT 1 FROM pg_stat_activity
    WHERE datname = current_database() AND backend_type IS DISTINCT FROM 'autovacuum worker'
      AND age(backend_xmin) > age(CAST(CAST(? AS text) AS xid))"""


class StillRead(StoreError):
    def __init__(self) -> None:
        super().__init__("Something is still reading the database as it was, such as a backup or an export.")


class BeingWiped(StoreError):
    def __init__(self) -> None:
        super().__init__("Another process is wiping the database.")


async def wipe_deleted(connection: Connection) -> None:
    """On a connection of its own. Raises `StoreError` unless it is done, and can be cut off anywhere."""
    await (_rewrite if connection.dialect == "sqlite" else _vacuum)(connection)


async def _rewrite(connection: Connection) -> None:
    # First too, or each try would add a copy of the database to a WAL that a reader keeps.
    await _empty_wal(connection)
    # The draft is as large as the database. It has no name, and only rows that are kept.
    await connection.fetch("PRAGMA temp_store = FILE")
    await connection.fetch("VACUUM")
    await _empty_wal(connection)


async def _empty_wal(connection: Connection) -> None:
    [[patience]] = await connection.fetch("PRAGMA busy_timeout")
    await connection.fetch(f"PRAGMA busy_timeout = {_READER_WAIT_SECONDS * 1000:.0f}")
    [[is_held_up, _, _]] = await connection.fetch("PRAGMA wal_checkpoint(TRUNCATE)")
    await connection.fetch(f"PRAGMA busy_timeout = {patience}")
    if is_held_up:
        raise StillRead


async def _vacuum(connection: Connection) -> None:
    """Not FULL, which would stop every replica. ANALYZE, since the planner's statistics quote values."""
    [[present]] = await connection.fetch("SELECT CAST(txid_current() % 4294967296 AS text)")
    if await connection.fetch(_OLDER_READERS, present):
        await asyncio.sleep(_READER_WAIT_SECONDS)
        if await connection.fetch(_OLDER_READERS, present):
            raise StillRead
    await connection.run_script("VACUUM (ANALYZE) payloads, tasks, purchases")
