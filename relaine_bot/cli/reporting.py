"""`relaine report`, and whom one is made for."""

import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from relaine_bot.built_in import load_rulebook
from relaine_bot.cli.exporting import name_lookup
from relaine_bot.cli.output import output_file, progress_bar
from relaine_bot.domain import Directory, Scope, visible
from relaine_bot.domain.people import Standing
from relaine_bot.domain.spelling import folded, slack_id
from relaine_bot.errors import InvalidInput, SettingsError
from relaine_bot.evidence import export_format
from relaine_bot.gate.access import scope_of
from relaine_bot.installation import open_for_reading
from relaine_bot.operations.reporting import Form, Reader, write_report
from relaine_bot.settings import Settings
from relaine_bot.slack.directory import SlackDirectory
from relaine_bot.slack.manifest import manifest
from relaine_bot.slack.transport.connection import authenticate
from relaine_bot.slack.transport.web_api import WebApi, new_session
from relaine_bot.workspace import Workspace

_FORMS: dict[str, Form] = {".csv": "csv", ".html": "html", ".htm": "html", ".json": "json"}


async def report(output: Path, period: export_format.Scope, typed_reader: str, *, demo: bool) -> int:
    """Returns the exit status, which tells of any damage that it met."""
    if not (form := _FORMS.get(output.suffix.lower())):
        raise InvalidInput(f"{output} does not say which format to write. End it in .html, .csv or .json.")
    settings = Settings.load(demo=demo)
    async with open_for_reading(settings) as (database, keyring), name_lookup(settings) as names:
        reader = await _reader(typed_reader, settings)
        with output_file(output, settings) as draft, draft.open("wb") as file, progress_bar("Reading") as bar:
            about = await write_report(
                file, form, period, reader, database=database, keyring=keyring, look_up=names, progress=bar
            )
    for fault in about.faults:
        print(visible(fault), file=sys.stderr)
    if about.damaged:
        print(f"Damaged proposals: {about.damaged:,}. `relaine verify` says more.", file=sys.stderr)
    counts = f"proposals: {about.proposals:,}; left out as private: {about.left_out:,}"
    print(visible(f"Wrote {output} for {about.reader} ({counts})."))
    return 1 if about.faults or about.damaged else 0


async def _reader(typed: str, settings: Settings) -> Reader:
    word = folded(typed)
    if word == "auditor":
        return Reader(None, "an auditor, who sees private proposals too")
    if channel := slack_id(typed, "CG"):
        return Reader(Scope("", frozenset([channel])), f"the members of {channel}, about that channel alone")
    user = slack_id(typed, "UW")
    if not (user or word == "everyone" or word.startswith("#")):
        raise InvalidInput(
            f'--for {typed} names no reader. Give everyone, auditor, a channel such as "#finance", '
            "or a person's Slack id."
        )
    async with _directory(settings) as directory:
        if user:
            person = await directory.person(user)
            if person.standing not in (Standing.MEMBER, Standing.GUEST):
                raise InvalidInput(f"--for {typed} is not a member or a guest of this workspace.")
            scope = await scope_of(user, directory, load_rulebook(settings.config).config)
            return Reader(scope, f"{person.name or user}, with the private proposals that they may see")
        if word == "everyone":
            return Reader(Scope("", await directory.public_channels()), "any full member of the workspace")
        if not (channel := await directory.channel_id(word)):
            raise InvalidInput(f"--for {typed} is not a channel that Relaine is in. Give its id instead.")
        return Reader(Scope("", frozenset([channel])), f"the members of {word}, about that channel alone")


@asynccontextmanager
async def _directory(settings: Settings) -> AsyncIterator[Directory]:
    async with AsyncExitStack() as stack:
        if settings.is_demo:
            workspace = await stack.enter_async_context(Workspace(manifest()))
            token, url = workspace.bot_token, workspace.api_url
        elif settings.slack_bot_token:
            token, url = settings.slack_bot_token.get_secret_value(), settings.slack_api_url
        else:
            raise SettingsError(
                "Only Slack can say what this reader may see. Set SLACK_BOT_TOKEN, or give --for a "
                "channel's id, or --for auditor to include private proposals."
            )
        api = WebApi(token, url, await stack.enter_async_context(new_session()))
        identity, _ = await authenticate(api)
        yield SlackDirectory(api, identity)
