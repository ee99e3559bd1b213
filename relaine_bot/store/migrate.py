"""Numbered migrations, recorded in the database. A released file is never edited."""

from importlib.resources import files

from relaine_bot.errors import SettingsError
from relaine_bot.store.connection import Connection


async def migrate(connection: Connection) -> None:
    await connection.begin_write()
    try:
        await connection.execute("CREATE TABLE IF NOT EXISTS migrations (version INTEGER PRIMARY KEY)")
        for version, script in await outstanding(connection):
            await connection.run_script(script)
            await connection.execute("INSERT INTO migrations (version) VALUES (?)", version)
        await connection.commit()
    finally:
        await connection.rollback()


async def outstanding(connection: Connection) -> list[tuple[int, str]]:
    folder = files(__package__) / "migrations" / connection.dialect
    scripts = sorted((int(file.name[:4]), file.read_text("utf-8")) for file in folder.iterdir())
    applied = 0
    if await connection.has_table("migrations"):
        [[applied]] = await connection.fetch("SELECT COALESCE(MAX(version), 0) FROM migrations")
    if applied > scripts[-1][0]:
        raise SettingsError(
            f"The database is at version {applied}, and this Relaine knows only up to {scripts[-1][0]}. "
            "Upgrade Relaine."
        )
    return [(version, script) for version, script in scripts if version > applied]
