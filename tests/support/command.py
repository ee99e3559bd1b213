"""The `relaine` command in this process, for commands that start no event loop."""

import sys

import pytest

from relaine_bot.cli import main
from tests.support.bot import Finished


@pytest.fixture
def relaine(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["relaine", *arguments])
        with pytest.raises(SystemExit) as ended:
            main()
        return Finished(ended.value.code, *capsys.readouterr())

    return run
