"""Once, for each runner whose effect is outside any transaction. These kill real processes."""

import asyncio

import pytest

from tests.support.agents import staged
from tests.support.kills import COMMITS, at_commit, killed
from tests.support.programs import RULES, is_free, takes

CONFIG = f"{RULES}\n[actions.act]\n{takes('mark')}\n"
RUNNERS = {
    "http": 'url = "PROVIDER/act"',
    "command": """command = ["flock", "lock", "sh", "-c", \
'echo "$1" >>effects; [ "$1" != hold ] || sleep 600', "sh", "{mark}"]""",
    "python": 'python = "acting:Act"',
}
CLASS = """
import fcntl, time
from relaine_bot.actions import PythonAction

class Act(PythonAction):
    def send(self, params):
        fcntl.flock(lock := open("lock"), fcntl.LOCK_EX)
        with open("effects", "a") as effects:
            print(params["mark"], file=effects)
        time.sleep(600 * (params["mark"] == "hold"))
"""
# For each point: the status left behind, the status after a restart, and how often it has happened.
EXPECTED = {
    ("before", "approved"): ("pending", "pending", 0),
    ("after", "approved"): ("approved", "succeeded", 1),
    ("before", "executing"): ("approved", "succeeded", 1),
    ("after", "executing"): ("executing", "in_doubt", 0),
    "hold": ("executing", "in_doubt", 1),
    ("before", "succeeded"): ("executing", "in_doubt", 1),
    ("after", "succeeded"): ("succeeded", "succeeded", 1),
}


@pytest.mark.sqlite
@pytest.mark.timeout(240)
@pytest.mark.parametrize("runner", RUNNERS)
async def test_a_kill_at_each_point_leaves_at_most_one_effect_and_a_true_status(
    idle_bot, monkeypatch, tmp_path, runner
):
    (tmp_path / "acting.py").write_text(CLASS)
    (effects := tmp_path / "effects").touch()
    (lock := tmp_path / "lock").touch()
    async with staged(idle_bot, monkeypatch, CONFIG + RUNNERS[runner]) as scene:
        bot, found, marks = scene.bot, {}, {}

        def happened(mark):
            return [*effects.read_text().split(), *(body["mark"] for *_, body in scene.provider.bills)].count(
                mark
            )

        for point in [*COMMITS, "hold"]:
            mark = marks[point] = point if point == "hold" else "-".join(point)
            proposal = await scene.agent.propose("act", {"mark": mark}, rationale="To be killed")
            if point == "hold":
                scene.provider.script.append(lambda _: asyncio.Event().wait())
                left_behind = await killed(scene, proposal, when=lambda: happened("hold"))
                # What it had started does not outlive it.
                await scene.ws.until(lambda: is_free(lock))
            else:
                left_behind = await killed(scene, proposal, trap=at_commit(proposal, *point))
            await scene.ws.until(lambda it=proposal: bot.status(it.id) not in ("approved", "executing"))
            found[point] = left_behind, proposal.id

        await bot.settled()
        ends = {point: (left, bot.status(it), happened(marks[point])) for point, (left, it) in found.items()}
        assert ends == EXPECTED
        assert await bot.faults() == []
        await bot.stop()
