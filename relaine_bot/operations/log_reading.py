"""Reads the stored log from its first event on, a page at a time, for exports and full checks."""

from collections.abc import AsyncIterator, Callable, Iterable

from relaine_bot.evidence import BrokenLog, Event, Link
from relaine_bot.evidence.export_format import Entry
from relaine_bot.evidence.walk import LogWalk
from relaine_bot.policy.meaning import Rulebooks
from relaine_bot.store.reading import Tables

# Called with how much has been done, and how much there is in all.
Progress = Callable[[int, int], None]

_EVENTS_PER_PAGE = 1000


def no_progress(done: int, total: int) -> None:
    pass


async def walk_pages(
    tables: Tables, walk: LogWalk, progress: Progress
) -> AsyncIterator[list[tuple[Event, str]]]:
    """Each page has been through `walk`, which the caller ends."""
    last, position = await last_position(tables), 0
    if await tables.events.has_any_before_the_first():
        walk.fail(BrokenLog(1, "something was put before it"))
    while page := await tables.events.after(position, limit=_EVENTS_PER_PAGE):
        for event, stored_hash in page:
            walk.take(event, stored_hash)
        yield page
        position = page[-1][0].position
        progress(position, last)


async def last_position(tables: Tables) -> int:
    tip = await tables.events.tip()
    return tip.position if tip else 0


async def with_rulebooks(entries: list[Entry], tables: Tables, given: set[str]) -> list[Entry]:
    """The first entry to name each rulebook carries it. `given` are those that earlier pages have carried."""
    for place, entry in enumerate(entries if tables.is_upgraded else ()):
        if (named := entry.rulebook_hash) and named not in given:
            given.add(named)
            entries[place] = entry._replace(rulebook=await tables.rulebooks.get(named))
    return entries


async def rulebooks_named_by(links: Iterable[Link], tables: Tables) -> Rulebooks:
    names = {str(link.statement["rulebook"]) for link in links if "rulebook" in link.statement}
    return {name: await tables.rulebooks.get(name) for name in names}
