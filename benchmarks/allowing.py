"""The whole bot in this process, on SQLite and loopback, with one rule that allows one action."""

import logging
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

from relaine_bot.app import running
from relaine_bot.logs import start_logging
from relaine_bot.settings import Settings
from relaine_bot.slack.manifest import manifest
from relaine_bot.workspace import Workspace


@asynccontextmanager
async def allowing(action: str, folder: Path) -> AsyncIterator[dict[str, str]]:
    """Gives an agent's environment, with no trusted keys. The data is in `folder / "data"`."""
    (folder / "relaine.toml").write_text(f'[[rules]]\naction = "{action}"\neffect = "allow"\n')
    with _logging_nowhere():
        async with Workspace(manifest()) as workspace:
            settings = Settings(
                slack_bot_token=workspace.bot_token,
                slack_app_token=workspace.app_token,
                slack_api_url=workspace.api_url,
                ollama_host=workspace.api_url,  # No words are read, so no model is asked.
                data_dir=folder / "data",
                database_url=None,
                config=folder / "relaine.toml",
                host="127.0.0.1",
                port=0,
                agent_requests_per_minute=10**6,
            )
            async with running(settings) as bot:
                url, token = f"http://127.0.0.1:{bot.port}", await bot.gate.tokens.add("benchmark", (), None)
                yield os.environ | {"RELAINE_URL": url, "RELAINE_TOKEN": token, "RELAINE_TRUST": ""}


@contextmanager
def _logging_nowhere() -> Iterator[None]:
    """The bot logs as it does when it serves, straight to the descriptor of standard error."""
    kept = os.dup(2)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    start_logging(logging.INFO)
    try:
        yield
    finally:
        os.dup2(kept, 2)
