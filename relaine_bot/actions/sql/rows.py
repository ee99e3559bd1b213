"""Rows as `show` and `result` see them."""

from collections.abc import Mapping

from relaine_bot.actions.picking import pick
from relaine_bot.actions.sql.database import Database
from relaine_bot.actions.sql.session import as_text
from relaine_bot.evidence import JsonObject

MAX_BYTES = 64 * 1024


def picked(picks: Mapping[str, str], rows: list[JsonObject]) -> JsonObject:
    """All of them are `rows`, and a single row's columns also go by their own names."""
    return pick(picks, {"rows": rows} | (rows[0] if len(rows) == 1 else {}))


def fit_to_keep(values: JsonObject, database: Database) -> JsonObject | None:
    """None where they are too large."""
    if len(as_text(values).encode()) > MAX_BYTES:
        return None
    return {label: _scrubbed(value, database) for label, value in values.items()}


def _scrubbed(value: object, database: Database) -> object:
    if isinstance(value, dict):
        return {name: _scrubbed(item, database) for name, item in value.items()}
    if isinstance(value, list):
        return [_scrubbed(item, database) for item in value]
    return database.scrubbed(value) if isinstance(value, str) else value
