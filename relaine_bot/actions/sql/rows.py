"""Rows as `show` and `result` see them."""

from relaine_bot.actions.sql.database import Database
from relaine_bot.evidence import JsonObject


def to_pick_from(rows: list[JsonObject]) -> JsonObject:
    """All of them are `rows`, and a single row's columns also go by their own names."""
    return {"rows": rows} | (rows[0] if len(rows) == 1 else {})


def scrubbed(values: JsonObject, database: Database) -> JsonObject:
    def clean(value: object) -> object:
        if isinstance(value, dict):
            return scrubbed(value, database)
        if isinstance(value, list):
            return list(map(clean, value))
        return database.scrubbed(value) if isinstance(value, str) else value

    return {label: clean(value) for label, value in values.items()}
