"""The steps of docs/operators/actions.md, as they are written there."""

import re
import shlex
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs/operators/actions.md").read_text()


def percent():
    with closing(sqlite3.connect("app.db")) as database:
        return database.execute("select percent from flags").fetchone()[0]


@pytest.mark.sqlite
async def test_the_tutorial_leads_to_an_approved_action(idle_bot):
    _, make, declare, check, demo = re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)
    path = f"{Path(sys.executable).parent}:/usr/bin:/bin"
    subprocess.run(["sh", "-ec", make + declare], env={"PATH": path}, check=True)

    checked = await idle_bot.cli(*shlex.split(check)[1:], config=None)
    assert checked.code == 0 and "update flags" in checked.out and "Payments team" in checked.out
    assert percent() == 5

    await idle_bot.start(config=Path(demo.split()[-1]))
    card = await idle_bot.propose(re.search(r"send `/relaine (.*?)`", PAGE)[1])
    assert "Payments team" in card.text
    await idle_bot.approve(card)
    assert percent() == 50
