"""What every door promises, and the README's table of doors."""

import asyncio
import re
from datetime import timedelta
from pathlib import Path

import pytest

from relaine_bot.domain.pauses import Pause
from relaine_bot.evidence import OPERATOR
from relaine_bot.gate import pausing
from tests.support.deciding import edit_and_approve

README = Path(__file__).parents[2] / "README.md"


def readme_rows():
    """The table's lines, by what its first column says, less any link."""
    table = README.read_text().partition("| What you run |")[2].partition("\n\n")[0]
    rows = re.findall(r"^\| (.+?) \| `(.+?)`", table, re.MULTILINE)
    return {re.sub(r"\[(.*?)\]\(.*?\)", r"\1", row): line for row, line in rows}


def readme_line(row):
    return readme_rows()[row]


@pytest.mark.sqlite
class DoorContract:
    """Inherit it as `TestNAME`, and supply `attempt` and `ran`. Each attempt carries one word, its value."""

    # The rows of the README's table whose lines this door's tests run.
    rows = ()
    # Otherwise an edited call runs nothing.
    follows_edits = True

    async def attempt(self, scene, value):
        """Makes one call, to its end, with the `RELAINE_URL` and `RELAINE_TOKEN` of the environment.

        Returns what the caller was told, as text, and does not raise for a refusal.
        """
        raise NotImplementedError

    def ran(self):
        """The value of each call that took effect, in order."""
        raise NotImplementedError

    def edit(self, proposal, value):
        """What an approver types in the Edit form to make the call carry `value`."""
        return {"order": value}

    async def asked(self, scene, value):
        """An attempt under way, and its proposal."""
        attempt, waiting = map(asyncio.create_task, (self.attempt(scene, value), scene.waiting()))
        await asyncio.wait((attempt, waiting), return_when=asyncio.FIRST_COMPLETED)
        assert not attempt.done(), f"It did not wait for a person: {attempt.result()}"
        [proposal] = waiting.result()
        return attempt, proposal

    async def test_what_was_approved_sits_out_a_pause_and_runs_once_and_an_edit_runs_no_old_values(
        self, scene
    ):
        attempt, proposal = await self.asked(scene, "approved")
        writer, card = scene.bot.running.gate.ledger.writer, await scene.card(proposal)
        await pausing.pause(writer, Pause(), OPERATOR)
        await scene.click(proposal)
        await scene.bot.shows(card, "*Approved* by")
        assert (self.ran(), attempt.done(), scene.bot.refusals()) == ([], False, [])
        await pausing.resume(writer, None, OPERATOR)
        await attempt
        assert (self.ran(), scene.bot.status(proposal.id)) == (["approved"], "succeeded")

        attempt, proposal = await self.asked(scene, "old")
        edited = await edit_and_approve(scene, proposal, self.edit(proposal, "new"))
        await attempt
        assert self.ran() == (["approved", "new"] if self.follows_edits else ["approved"])
        assert (scene.bot.status(edited.id) == "succeeded") == self.follows_edits
        assert await scene.bot.faults() == []

    async def test_nothing_runs_without_an_approval(self, scene, monkeypatch, dead_address):
        for name, wrong, why in (
            ("RELAINE_URL", dead_address, "did not answer"),
            ("RELAINE_TOKEN", scene.agent.token[:-4] + "0000", "token"),
        ):
            with monkeypatch.context() as patch:
                patch.setenv(name, wrong)
                assert why in await self.attempt(scene, "unheard")
        assert (self.ran(), scene.count("proposals")) == ([], 0)

        attempt, proposal = await self.asked(scene, "unwanted")
        await scene.click(proposal, "Reject")
        assert "rejected" in await attempt

        attempt, proposal = await self.asked(scene, "forgotten")
        scene.bot.ahead += timedelta(hours=2)
        assert "expired" in await attempt
        assert (self.ran(), scene.bot.events("claim")) == ([], [])
