"""Where a terminal command gets people's names from. An export never fails for want of one."""

import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiohttp

from relaine_bot.operations.reports.names import NameLookup, nobody
from relaine_bot.settings import Settings
from relaine_bot.slack.names import SlackNames
from relaine_bot.slack.web_api import TIMEOUT_SECONDS, WebApi
from relaine_bot.workspace.directory import Directory


@asynccontextmanager
async def name_lookup(settings: Settings, *, demo: bool) -> AsyncIterator[NameLookup]:
    if demo:
        yield _demo_name
    elif settings.slack_bot_token:
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=TIMEOUT_SECONDS)) as session:
            token = settings.slack_bot_token.get_secret_value()
            yield (names := SlackNames(WebApi(token, settings.slack_api_url, session)))
        if names.failure:
            print(f"Some people appear by id alone. {names.failure}", file=sys.stderr)
    else:
        yield nobody


async def _demo_name(user: str) -> str | None:
    known = Directory("Relaine").users.get(user)
    return known.real_name if known else None
