"""`relaine tasks` and `audit`. Whoever can read the data folder sees everything."""

import json
from collections.abc import AsyncIterator, Awaitable, Callable
from datetime import datetime
from typing import TypeVar

from relaine_bot.built_in import load_rulebook
from relaine_bot.cli.output import print_rows
from relaine_bot.domain.pauses import Pause
from relaine_bot.evidence import JsonObject
from relaine_bot.gate.lookups.deeds import Logged
from relaine_bot.gate.lookups.filters import parse_filter
from relaine_bot.gate.lookups.history import NEWEST, History, Page
from relaine_bot.installation import open_for_reading
from relaine_bot.ledger import EventKind, Records, Verified
from relaine_bot.settings import Settings
from relaine_bot.tasks.lookups import task_page

Item = TypeVar("Item")

_PAGE_SIZE = 1000
_TASK_LINE = "{id:>5}  {status:<11}  {priority:<8}  {due:<10}  {assignee:<11}  {title}"
_EVENT_LINE = (
    "{position:>8}  {at:<24}  {proposal_id:<10}  {kind:<13}  {status:<11}  "
    "{actor:<22}  {action:<14}  {reason:<14}  {deed}"
)


async def print_tasks(*, as_json: bool, demo: bool) -> None:
    async with open_for_reading(Settings.load(demo=demo)) as (database, keyring):
        records = Records(database, Verified(keyring.trust))
        tasks = _every(lambda before: task_page(records, None, before=before, size=_PAGE_SIZE))
        rows = (task.model_dump() async for task in tasks)
        await print_rows(rows, _TASK_LINE, "No tasks.", as_json=as_json)


async def print_audit(filters: str, *, as_json: bool, demo: bool) -> None:
    settings = Settings.load(demo=demo)
    actions = load_rulebook(settings.config).specs if filters else ()
    wanted = parse_filter(filters, datetime.now().astimezone(), actions)
    async with open_for_reading(settings) as (database, keyring):
        history = History(Records(database, Verified(keyring.trust)))
        events = _every(lambda before: history.audit(None, wanted, before=before, size=_PAGE_SIZE))
        rows = (logged.fields() if as_json else _in_words(logged) async for logged in events)
        await print_rows(rows, _EVENT_LINE, "No events.", as_json=as_json)


def _in_words(logged: Logged) -> JsonObject:
    fields = logged.fields()
    changes = fields["changes"] and f"Changed: {json.dumps(fields['changes'], ensure_ascii=False)}"
    told = [f"{logged.verb}.", fields["detail"], changes, logged.deed.written_rule if logged.deed else None]
    if logged.event.kind in (EventKind.PAUSE, EventKind.RESUME):
        told.append(f"It covers {Pause.of_setting(logged.event.setting or '')}.")
    if logged.event.kind == EventKind.KEY:
        told.append(f"It is {logged.event.setting}.")
    return fields | {"deed": " ".join(filter(None, told))}


async def _every(page_before: Callable[[int], Awaitable[Page[Item]]]) -> AsyncIterator[Item]:
    before: int | None = NEWEST
    while before:
        page = await page_before(before)
        for item in page.items:
            yield item
        before = page.older
