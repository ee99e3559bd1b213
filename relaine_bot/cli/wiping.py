"""The end of `relaine erase`: wipes the bytes, and says what has yet to go."""

import mmap
import re
from datetime import UTC, datetime
from pathlib import Path

from relaine_bot.domain import visible
from relaine_bot.evidence import timestamp
from relaine_bot.installation import connector, open_for_writing
from relaine_bot.ledger.wiping import wipe
from relaine_bot.settings import Settings
from relaine_bot.store.connection import StoreError

# What a restore or a move sets aside, or leaves behind when it is cut off.
_COPIES = ("replaced-*/*", ".restore-*/*", "*.db.moved*", "*.json.damaged")
_ID = re.compile(rb"P-[0-9A-Z]{8}")


async def finish(settings: Settings) -> bool:
    """False where the data folder may still hold their words. It also finishes what an earlier run left."""
    async with open_for_writing(settings) as (writer, _):
        is_wiped = True
        try:
            if await wipe(writer, connector(settings)):
                print(
                    "The tables were vacuumed. PostgreSQL's files, WAL and archives may still hold the bytes."
                    if settings.database_url
                    else "The database's file was rewritten, and its WAL emptied."
                )
        except StoreError as error:
            is_wiped = False
            print(f"The erased bytes are still in the database's files. {error}")
            print("A running bot tries again each minute. So does this command, if you repeat it.")
        async with writer.read() as tables:
            if waiting := await tables.outbox.count_aside():
                print(f"Messages in Slack that the bot has yet to redraw: {waiting:,}.")
            copies = sorted(path for it in _COPIES for path in settings.data_dir.glob(it) if path.is_file())
            erased = await tables.events.erasures() if copies else {}
    copies = [path for path in copies if _is_from_before(path, erased)]
    for path in copies:
        print(visible(f"{path} is an older copy, which may hold the words. Delete it once it is not needed."))
    return is_wiped and not copies


def _is_from_before(path: Path, erased: dict[str, str]) -> bool:
    """Whether it names a proposal that was erased later. By its bytes, since it may be damaged."""
    made = timestamp(datetime.fromtimestamp(path.stat().st_mtime, UTC))
    if not (path.stat().st_size and (names := {name.encode() for name, at in erased.items() if at >= made})):
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return not names.isdisjoint({found[0] for found in _ID.finditer(content)})
