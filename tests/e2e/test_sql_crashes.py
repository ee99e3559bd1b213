"""An SQL action runs at most once across a kill, and with receipts exactly once. Real processes die."""

import asyncio
import signal
from datetime import timedelta

import pytest

from relaine_bot.gate.running.executor import Executor
from tests.support.agents import staged
from tests.support.customers import CONFIG, TOM, customers_on_the_engine
from tests.support.dying_sql import dying_at

pytestmark = pytest.mark.usefixtures("quick_polls")

# Whether the change has been made by then.
CYCLE = {"claimed": False, "changed": False, "committing": False, "committed": True}


@pytest.fixture
def shop(request, tmp_path, database, monkeypatch):
    with customers_on_the_engine(request, tmp_path) as shop:
        monkeypatch.setenv("SHOP", shop.url)
        yield shop


async def approved_and_unrun(scene, monkeypatch, count=1):
    """Leaves the bot stopped."""

    async def nothing(self, limit):
        return []

    with monkeypatch.context() as patch:
        patch.setattr(Executor, "waiting", nothing)
        await scene.restart()
        asked = [await scene.agent.propose("credit", TOM | {"amount": 10**n}) for n in range(count)]
        for proposal in asked:
            await scene.click(proposal)
        await scene.bot.stop()
    return [proposal.id for proposal in asked]


async def killed(bot, point):
    await bot.ws.until(lambda: not bot.ws.connections)
    with dying_at(point, bot.environment(), bot.ahead) as process:
        await asyncio.to_thread(process.join, 60)
        assert process.exitcode == -signal.SIGKILL
    if bot.database.url:
        # Another replica might still be making the call, so nobody looks before its timeout is over.
        bot.ahead += timedelta(seconds=20)


async def reaches(bot, proposal_id, status):
    def has_reached():
        # Skips the waits between tries.
        bot.ahead += timedelta(milliseconds=100)
        return bot.status(proposal_id) == status

    await bot.ws.until(has_reached, timeout=30)


@pytest.mark.parametrize("point", CYCLE)
@pytest.mark.parametrize("receipts", ["true", "false"])
async def test_a_kill_at_each_point(shop, idle_bot, monkeypatch, point, receipts):
    config = CONFIG.replace("receipts = true", f"receipts = {receipts}")
    async with staged(idle_bot, monkeypatch, config) as scene:
        [name] = await approved_and_unrun(scene, monkeypatch)
        await killed(idle_bot, point)
        assert (idle_bot.status(name), shop.column("balance")) == ("executing", [int(CYCLE[point]), 0])

        if (point, receipts) == ("changed", "true"):
            await killed(idle_bot, "looked up")
        await idle_bot.restart()
        await reaches(idle_bot, name, "succeeded" if receipts == "true" else "in_doubt")

        assert shop.column("balance") == [int(CYCLE[point] or receipts == "true"), 0]
        if receipts == "true":
            assert (await scene.agent.get(name)).result["result"] == {"Balance": 1}
            assert "in_doubt" not in [event["status"] for event in idle_bot.events("execute")]
        assert await idle_bot.faults() == []


@pytest.mark.parametrize(
    ("point", "hours", "edit", "status"),
    [
        ("committed", 5, ("actions.credit", "actions.renamed"), "succeeded"),
        ("committing", 0, ('approvers = ["@finance"]\nexpires_after = "1h"', 'effect = "deny"'), "stale"),
        ("committed", 0, ("receipts = true", ""), "in_doubt"),
    ],
)
async def test_what_may_no_longer_run_is_only_looked_up(
    shop, idle_bot, monkeypatch, point, hours, edit, status
):
    async with staged(idle_bot, monkeypatch, CONFIG) as scene:
        [name] = await approved_and_unrun(scene, monkeypatch)
        await killed(idle_bot, point)
        idle_bot.ahead += timedelta(hours=hours)
        idle_bot.config.write_text(CONFIG.replace(*edit))
        await idle_bot.restart()

        await reaches(idle_bot, name, status)
        assert shop.column("balance") == [int(CYCLE[point]), 0]


async def test_a_doubt_settles_itself_once_the_receipts_can_be_read(shop, idle_bot, monkeypatch):
    monkeypatch.setattr("relaine_bot.actions.sql.sqlite.LOCK_WAIT_SECONDS", 0.05)
    monkeypatch.setattr("relaine_bot.actions.sql.postgres.LOCK_WAIT_SECONDS", 0.05)
    async with staged(idle_bot, monkeypatch, CONFIG) as scene:
        await scene.approved(await scene.agent.propose("credit", {"customer": 2, "amount": 7}))
        [name] = await approved_and_unrun(scene, monkeypatch)
        await killed(idle_bot, "committing")
        with shop.held("LOCK relaine_receipts" if shop.is_postgres else "DELETE FROM customers WHERE id = 3"):
            await idle_bot.restart()
            await reaches(idle_bot, name, "in_doubt")

        await reaches(idle_bot, name, "succeeded")
        assert (shop.column("balance"), await idle_bot.faults()) == ([1, 7], [])


async def test_an_attempt_that_was_given_up_for_dead_cannot_run_when_it_wakes(shop, idle_bot, monkeypatch):
    """As a frozen replica's would, after another has found no receipt and the approval has expired."""
    async with staged(idle_bot, monkeypatch, CONFIG) as scene:
        [name] = await approved_and_unrun(scene, monkeypatch)
        await killed(idle_bot, "claimed")
        idle_bot.ahead = timedelta(hours=2)
        await idle_bot.restart()
        await reaches(idle_bot, name, "expired")

        ledger = idle_bot.running.gate.ledger
        [proposal], action = await ledger.sound([name]), ledger.rulebook.action("credit")
        assert (await action.for_attempt(1).send(proposal.snapshot)).kind == "not_sent"
        assert shop.column("balance") == [0, 0]


@pytest.mark.sqlite
async def test_after_a_restore_receipts_say_what_ran_and_nothing_runs_again(shop, idle_bot, monkeypatch):
    bot = idle_bot
    async with staged(bot, monkeypatch, CONFIG) as scene:
        names = await approved_and_unrun(scene, monkeypatch, count=2)
        assert (await bot.cli("backup", "-o", "backup.db")).code == 0
        with monkeypatch.context() as patch:
            waiting = Executor.waiting

            async def only_the_first(self, limit):
                return [errand for errand in await waiting(self, limit) if errand.proposal_id == names[0]]

            patch.setattr(Executor, "waiting", only_the_first)
            await bot.restart()
            await reaches(bot, names[0], "succeeded")
            await bot.stop()

        assert (await bot.cli("restore", "backup.db")).code == 0
        await bot.restart()

        await reaches(bot, names[0], "succeeded")
        await reaches(bot, names[1], "failed")
        assert (shop.column("balance"), await bot.faults()) == ([1, 0], [])
