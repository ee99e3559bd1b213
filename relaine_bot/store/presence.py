"""Who may be looking at Home, and when each person last pressed a button. None of it is evidence."""

from typing import NamedTuple

from relaine_bot.store.connection import Table


class Tab(NamedTuple):
    person: str
    # When they last opened it, or clicked in it.
    seen_at: str
    # The ids of its cards from the top, with spaces between.
    cards: str
    # Of the view that was last published.
    digest: str


_SELECT = f"SELECT {', '.join(Tab._fields)} FROM homes"
_UNCHANGED = " AND ".join(f"{name} = ?" for name in Tab._fields)


class Homes(Table):
    async def see(self, person: str, now: str, *, afresh: bool) -> None:
        cleared = ", cards = '', digest = ''" if afresh else ""
        sql = f"""INSERT INTO homes (person, seen_at, cards, digest) VALUES (?, ?, '', '')
                  ON CONFLICT (person) DO UPDATE SET seen_at = excluded.seen_at{cleared}"""
        await self._db.execute(sql, person, now)

    async def of(self, person: str) -> Tab | None:
        rows = await self._db.seek(f"{_SELECT} WHERE person = ?", person)
        return Tab(*rows[0]) if rows else None

    async def all(self) -> list[Tab]:
        return [Tab(*row) for row in await self._db.fetch(_SELECT)]

    async def replace(self, before: Tab, after: Tab | None) -> bool:
        """Compare and set. None forgets the tab."""
        if after is None:
            return await self._db.execute(f"DELETE FROM homes WHERE {_UNCHANGED}", *before) == 1
        sql = f"UPDATE homes SET cards = ?, digest = ? WHERE {_UNCHANGED}"
        return await self._db.execute(sql, after.cards, after.digest, *before) == 1


class Presses(Table):
    async def note(self, person: str, milliseconds: int) -> None:
        sql = """INSERT INTO presses (person, milliseconds) VALUES (?, ?)
                 ON CONFLICT (person) DO UPDATE SET milliseconds = excluded.milliseconds"""
        await self._db.execute(sql, person, milliseconds)

    async def last(self, person: str) -> int:
        rows = await self._db.seek("SELECT milliseconds FROM presses WHERE person = ?", person)
        return int(rows[0][0]) if rows else 0
