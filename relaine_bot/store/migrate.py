"""Numbered migrations, recorded in the database. A released file is never edited."""

import re
from importlib.resources import files

from relaine_bot.errors import SettingsError
from relaine_bot.store.connection import Connection, writing


async def migrate(connection: Connection, *, up_to: int | None = None) -> None:
    """Under the write lock, so that of several processes that start together only one does it."""
    if not await outstanding(connection):
        return
    async with writing(connection):
        await connection.execute("CREATE TABLE IF NOT EXISTS migrations (version INTEGER PRIMARY KEY)")
        for version, script in await outstanding(connection):
            if version <= (up_to or version):
                await connection.run_script(script)
                await connection.execute("INSERT INTO migrations (version) VALUES (?)", version)


async def version_of(connection: Connection) -> int:
    """Zero for a database that has yet to be set up."""
    if "migrations" not in await connection.tables():
        return 0
    [[applied]] = await connection.fetch("SELECT COALESCE(MAX(version), 0) FROM migrations")
    return int(applied)


async def outstanding(connection: Connection) -> list[tuple[int, str]]:
    scripts, applied = _scripts(connection.dialect), await version_of(connection)
    if applied > scripts[-1][0]:
        raise SettingsError(
            f"The database is at version {applied}, and this Relaine knows only up to {scripts[-1][0]}. "
            "Upgrade Relaine."
        )
    return [(version, script) for version, script in scripts if version > applied]


def table_names() -> list[str]:
    """Relaine's own. A PostgreSQL schema may hold other things too."""
    return [name for _, script in _scripts("sqlite") for name in re.findall(r"CREATE TABLE (\w+)", script)]


def _scripts(dialect: str) -> list[tuple[int, str]]:
    folder = files(__package__) / "migrations" / dialect
    return sorted((int(file.name[:4]), file.read_text("utf-8")) for file in folder.iterdir())
