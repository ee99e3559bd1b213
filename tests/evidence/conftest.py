import asyncio
import json
import os
import sys

import pytest

from relaine_bot.cli import main
from relaine_bot.evidence.export_format import Scope
from relaine_bot.evidence.keyring import Keyring
from relaine_bot.settings import Settings
from tests.support.bot import Finished
from tests.support.history import exported, make_history
from tests.support.second_format import what_the_second_format_adds


@pytest.fixture(scope="session")
def history(tmp_path_factory):
    """Made once. Tests change only their own copies of it."""
    folder = tmp_path_factory.mktemp("history")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("RELAINE_", "SLACK_", "OLLAMA_"))]:
            patch.delenv(name)
        patch.chdir(folder)
        return asyncio.run(make_history(folder, patch, what_the_second_format_adds))


@pytest.fixture(scope="session")
def trust(history):
    return Keyring(history.folder / "data" / "keys").trust.holding(history.first_trust.agents)


@pytest.fixture(scope="session")
def exports(history):
    """The whole log, one proposal, and a period that begins in the middle of a batch."""

    async def export_each():
        settings = Settings(data_dir=history.folder / "data", database_url=None)
        whole = await exported(settings)
        events = [json.loads(line)["event"] for line in whole.splitlines()[1:-1]]
        since, until = (next(e["at"] for e in events if e["kind"] == kind) for kind in ("refusal", "inspect"))
        return {
            "whole": whole,
            "proposal": await exported(settings, Scope(proposal_id=history.ids["bought"])),
            "period": await exported(settings, Scope(since=since, until=until)),
        }

    return asyncio.run(export_each())


@pytest.fixture
def settings(history, tmp_path):
    """Of this test's own copy, which is also where a command that it runs will look."""
    return history.copy_to(tmp_path)


@pytest.fixture
def relaine(monkeypatch, capsys):
    """Runs the command in this process, which is many times quicker than starting another."""

    def run(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["relaine", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return Finished(stopped.value.code, *capsys.readouterr())

    return run
