"""Copies a whole database, from either engine to either."""

from collections.abc import Collection

from relaine_bot.errors import SettingsError
from relaine_bot.store.connection import Connection, writing
from relaine_bot.store.migrate import migrate, outstanding, table_names, version_of


async def copy_database(source: Connection, target: Connection, *, without: Collection[str] = ()) -> None:
    """One moment of `source`, which may be in use, a batch at a time. `target` gets all of it or no row.

    Neither connection may have a transaction open. Rows are copied as they are, and not verified.
    """
    await outstanding(source)  # Refuses a database from a newer Relaine.
    await migrate(target, up_to=await version_of(source))
    async with writing(target):
        if not await is_empty(target) or await version_of(target) != await version_of(source):
            raise SettingsError("The database to copy into is not empty. Relaine never overwrites history.")
        columns = await target.tables()
        try:
            await source.begin_read()
            for table in (name for name in table_names() if name in columns and name not in without):
                async for rows in source.stream(f"SELECT {', '.join(columns[table])} FROM {table}"):
                    await target.insert_many(table, columns[table], rows)
        finally:
            await source.rollback()


async def is_empty(connection: Connection) -> bool:
    """Whether it holds no row of Relaine's. It need not have the tables yet."""
    for table in (await connection.tables()).keys() & table_names():
        if await connection.fetch(f"SELECT 1 FROM {table} LIMIT 1"):
            return False
    return True
