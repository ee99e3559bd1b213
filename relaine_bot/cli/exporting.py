"""`relaine export`."""

import re
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path

from relaine_bot.cli.output import exit_status, output_file, progress_bar
from relaine_bot.domain import parse_proposal_id, visible
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import timestamp
from relaine_bot.evidence.export_format import Scope
from relaine_bot.gate.lookups.filters import parse_task
from relaine_bot.installation import open_for_reading
from relaine_bot.operations.exporting import Exports, Format
from relaine_bot.operations.reports.report import NameLookup, nobody
from relaine_bot.settings import Settings
from relaine_bot.slack.names import SlackNames
from relaine_bot.slack.transport.web_api import WebApi, new_session
from relaine_bot.workspace.directory import Directory
from relaine_bot.workspace.words import Words

_FORMATS: dict[str, Format] = {"jsonl": "jsonl", "html": "html", "htm": "html", "csv": "csv", "v1": "v1"}


@asynccontextmanager
async def name_lookup(settings: Settings) -> AsyncIterator[NameLookup]:
    if settings.is_demo:
        yield _demo_name
    elif settings.slack_bot_token:
        async with new_session() as session:
            token = settings.slack_bot_token.get_secret_value()
            yield (names := SlackNames(WebApi(token, settings.slack_api_url, session)))
        if names.failure:
            print(f"Some people appear by id alone. {names.failure}", file=sys.stderr)
    else:
        yield nobody


async def _demo_name(user: str) -> str | None:
    known = Directory("Relaine", Words("en")).users.get(user)
    return known.real_name if known else None


async def export(output: Path, scope: Scope, typed_format: str | None, *, demo: bool) -> int:
    """Returns the exit status, which tells of any custody fault that the written file shows."""
    named = typed_format or output.suffix.lstrip(".")
    form = _FORMATS.get(named.lower(), None if typed_format else "jsonl")
    if form is None:
        raise InvalidInput(f"{typed_format} is not a format. Choose jsonl, html, csv or v1.")
    settings = Settings.load(demo=demo)
    async with open_for_reading(settings) as (database, keyring), name_lookup(settings) as names:
        with (
            output_file(output, settings) as draft,
            draft.open("wb") as file,
            progress_bar("Exporting") as bar,
        ):
            done = await Exports(database, keyring).write(file, scope, form, names=names, progress=bar)
    for fault in done.faults:
        print(visible(fault.told), file=sys.stderr)
    print(f"Wrote {visible(str(output))} (events: {done.events:,}).")
    return exit_status(done.faults)


def scope_of(typed_id: str | None, since: str | None, until: str | None) -> Scope:
    if typed_id is None:
        scope = Scope(since=_moment(since, "--since"), until=_moment(until, "--until", day_ends=True))
        if scope.since and scope.until and scope.since >= scope.until:
            raise InvalidInput("--since must come before --until.")
        return scope
    if since or until:
        raise InvalidInput("Export either one proposal or task, or a period, not both.")
    if task_id := parse_task(typed_id):
        return Scope(task_id=task_id)
    if not (proposal_id := parse_proposal_id(typed_id)):
        raise InvalidInput(
            f"{typed_id} is not a proposal id, such as P-7K3QX9AB, or a task, such as task:12."
        )
    return Scope(proposal_id=proposal_id)


def _moment(typed: str | None, option: str, *, day_ends: bool = False) -> str | None:
    """In UTC unless it names an offset. A day given to --until is included."""
    if typed is None:
        return None
    text = typed.strip().upper().removesuffix("UTC").strip()
    with suppress(ValueError, OverflowError):
        if day := re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", text):
            start = datetime.combine(date(*map(int, day.groups())), time(), UTC)
            return timestamp(start + timedelta(days=day_ends))
        if ":" in text:
            moment = datetime.fromisoformat(text)
            return timestamp(moment if moment.tzinfo else moment.replace(tzinfo=UTC))
    examples = "2026-03-31 or 2026-03-31T14:00"
    raise InvalidInput(f"{option} {typed} is not a real date written year first, as {examples}.")
