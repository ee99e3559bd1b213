"""Finds the proposals whose words hold a text, however either was spelt. The text goes nowhere else."""

import html
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from urllib.parse import unquote

from relaine_bot.domain.hidden import MARK
from relaine_bot.domain.paths import Path
from relaine_bot.domain.payloads import PREVIEW_OF
from relaine_bot.domain.purchases import normalised_subject
from relaine_bot.errors import InvalidInput
from relaine_bot.operations.log_reading import Progress, no_progress
from relaine_bot.store.reading import Database

_PAYLOADS_PER_READ = 500
# The fields of a payload that hold only Relaine's own ids, hashes and fixed words, or what an erasure keeps.
_WORDLESS = {
    *(
        "salt",
        "hashes",
        "fingerprint",
        "definition",
        "installation",
        "proposal_id",
        "id",
        "members",
        "format",
    ),
    *("channel", "action", "drafted_by", "requester", "requesters", "on_behalf_of", "runner", "agent"),
    *("expires_at", "timeout_seconds", "cost", "undeclared", "renews", "supersedes", "repeat_of"),
    *(
        "decision",
        "attempt",
        "reason",
        "setback",
        "task_choices",
        "request",
        "snapshot",
        "explanation",
        "batch",
    ),
}
# A call's path, and what a review hands on.
_PARCELS = ("path", "output")
_HASH = re.compile("[0-9a-f]{32,}")
_ESCAPES = re.compile(r'(?:\\(?:u[0-9a-fA-F]{4}|["\\/bfnrt]))+')
# As a subject's, so that whatever is one subject is one text.
_folded = normalised_subject


async def holding(text: str, database: Database, progress: Progress = no_progress) -> list[str]:
    wanted = {folded for spelling in _spellings(text) if (folded := _folded(spelling))}
    if not wanted:
        raise InvalidInput("The text to match is empty, and would match everything.")
    return await _search(lambda payload: _holds(payload, wanted), database, progress)


async def sharing_a_link(paths: Iterable[Path], database: Database) -> list[str]:
    """The calls and reviews made from any stage of these parcels. To share a link is to share a beginning."""
    firsts = {
        signed.signature
        for path in paths
        for signed, hand in zip(path.links, path.hands, strict=True)
        if not hand.after
    }
    return await _search(lambda payload: any(it in payload for it in firsts), database) if firsts else []


async def _search(
    is_wanted: Callable[[str], bool], database: Database, progress: Progress = no_progress
) -> list[str]:
    """Each page is a read of its own, so a long search keeps no old state of the database alive."""
    found: dict[str, None] = {}
    async with database.read() as tables:
        total = await tables.chains.count_payloads()
    done, last = 0, ("", 0)
    while True:
        async with database.read() as tables:
            page = await tables.chains.payloads_after(*last, limit=_PAYLOADS_PER_READ)
        if not page:
            return list(found)
        found |= {name: None for name, _, body in page if name not in found and is_wanted(body)}
        last, done = page[-1][:2], done + len(page)
        progress(done, total)


def _holds(payload: str, wanted: set[str]) -> bool:
    words: object = payload  # A damaged one is searched as it stands.
    with suppress(ValueError, AttributeError, RecursionError):
        fields = {name: value for name, value in json.loads(payload).items() if name not in _WORDLESS}
        words = [_of_a_parcel(value) if name in _PARCELS else value for name, value in fields.items()]
    folded = (_folded(spelling) for text in _texts(words) for spelling in _spellings(text))
    return any(needle in haystack for haystack in folded for needle in wanted)


def _of_a_parcel(value: object) -> object:
    """Its frame would match by chance: "Mark" in `marks`, or a few digits in a signature."""
    with suppress(ValueError):
        if steps := (path := Path.model_validate_json(json.dumps(value))).steps:
            return [path.payload, *(step.statement for step in steps)]
    return value


def _texts(value: object) -> Iterator[str]:
    """Names and numbers too: a customer can be a key, and a telephone number need not be in quotes."""
    if isinstance(value, dict):
        value = [list(pair) for pair in value.items() if not _is_our_hash(*pair)]
    if isinstance(value, list):
        for part in value:
            yield from _texts(part)
    elif value is not None and not isinstance(value, bool):
        yield str(value)


def _is_our_hash(name: str, value: object) -> bool:
    """A few digits would sooner or later be found in one by chance."""
    return name in (MARK, PREVIEW_OF, "salt") and bool(_HASH.fullmatch(str(value)))


def _spellings(text: str) -> set[str]:
    """A value may itself be JSON, to any depth, a URL, or Slack's or a page's markup."""
    spellings = {text}
    while (plainer := _ESCAPES.sub(lambda run: json.loads(f'"{run[0]}"'), text)) != text:
        spellings.add(text := plainer)
    return spellings | {decode(it) for it in spellings for decode in (unquote, html.unescape)}
