"""Looks for a planted value wherever Relaine could have left it."""

import json
from base64 import b64encode
from urllib.parse import quote, quote_plus

# Escapes leave its core as it is, so that is found in spellings that nobody thought of.
CORE = "plantedQ7x9"
PLANTED = f'{CORE} "é/&+\\{CORE}'


def spellings(text):
    raw = text.encode()
    written = [
        text,
        json.dumps(text)[1:-1],
        quote(text, safe=""),
        quote_plus(text),
        raw.hex(),
        raw.hex().upper(),
    ]
    inside = [b64encode(bytes(lead) + raw)[4:-4] for lead in range(3)]
    return [*(it.encode() for it in written), *inside]


def holds(content, *texts):
    content = content if isinstance(content, bytes) else str(content).encode()
    return any(spelling in content for text in texts or (PLANTED, CORE) for spelling in spellings(text))


def stored(bot):
    """Every file in the data folder, and on PostgreSQL every table."""
    found = {str(path): path.read_bytes() for path in bot.data.rglob("*") if path.is_file()}
    if bot.database.url:
        for row in bot.rows("SELECT tablename AS name FROM pg_tables WHERE schemaname = current_schema()"):
            found[row["name"]] = repr(bot.rows(f"SELECT * FROM {row['name']}"))
    return found


def sent_to_slack(ws):
    private = [message for user in ws.users for message in ws.private(user)]
    return {"calls": repr(ws.calls), "private": repr([(it.fallback, it.blocks_json) for it in private])}
