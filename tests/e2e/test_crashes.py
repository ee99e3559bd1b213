"""Once, even across crashes. These kill real processes."""

import asyncio
import itertools
import shutil
import signal

import pytest

from relaine_bot.slack.manifest import manifest
from relaine_bot.workspace import ADA, APPROVALS, BEN, Workspace
from tests.support.bot import Bot, labels
from tests.support.dying_bot import dying_bot


async def one_cycle(bot):
    await bot.ws.until(lambda: bot.ws.connections, timeout=60)
    await bot.ws.command(ADA, APPROVALS, 'add "Exactly once"')
    [card] = await bot.ws.until(lambda: bot.ws.messages(APPROVALS))
    await bot.settled()
    await bot.ws.click(BEN, card, "Approve")
    await bot.settled()


async def killed_in_a_cycle(bot, side, commit):
    """False once the cycle has fewer commits than that."""
    with dying_bot(bot.environment(), side, commit) as process:
        cycle = asyncio.create_task(one_cycle(bot))
        await bot.ws.until(lambda: cycle.done() or not process.is_alive(), timeout=120)
        await asyncio.to_thread(process.join, 0.3)
        cycle.cancel()
        await asyncio.gather(cycle, return_exceptions=True)
        return process.exitcode == -signal.SIGKILL


@pytest.mark.timeout(240)
@pytest.mark.parametrize("side", ["before", "after"])
async def test_a_kill_at_every_commit_leaves_one_task_or_none_without_an_approval(
    tmp_path, dead_address, side
):
    left_behind = set()
    for commit in itertools.count(1):
        shutil.rmtree(tmp_path / "data", ignore_errors=True)
        async with Workspace(manifest()) as ws:
            bot = Bot(ws, tmp_path, ollama_host=dead_address)
            try:
                if not await killed_in_a_cycle(bot, side, commit):
                    break
                # The first commit makes the tables.
                if (side, commit) != ("before", 1):
                    left_behind.update(row["status"] for row in bot.rows("SELECT status FROM proposals"))
                await bot.restart()
                await bot.settled()

                approvals = len(bot.events("review"))
                assert len(bot.tasks()) == len(bot.rows("SELECT * FROM receipts")) == approvals
                if bot.events("request"):
                    card = ws.messages(APPROVALS)[-1]
                    assert labels(card)[:2] == ([] if approvals else ["Approve", "Reject"])
                    assert "Done" in card.text if approvals else await bot.approve(card)
                    assert len(bot.tasks()) == 1
                assert await bot.faults() == []
            finally:
                await bot.stop()
    # Never "approved": the vote, the claim and the task are one commit.
    assert left_behind == {"received", "pending", "succeeded"}


async def test_a_card_posted_before_a_kill_runs_once_after_it(idle_bot):
    process = await idle_bot.serve_forked()
    card = await idle_bot.propose()
    await idle_bot.settled()
    process.kill()
    await idle_bot.ws.until(lambda: not idle_bot.ws.connections)

    await idle_bot.serve_forked()
    await idle_bot.approve(card)
    await idle_bot.click(ADA, card, "Approve")

    assert len(idle_bot.tasks()) == 1


async def test_sigterm_just_after_a_click_keeps_the_decision_and_exits_cleanly(idle_bot):
    bot = idle_bot
    process = await bot.serve()
    card = await bot.propose()
    bot.ws.faults.delay("users.info", 0.3)
    bot.ws.faults.fail("chat.update", status=500, times=None)

    click = asyncio.create_task(bot.ws.click(BEN, card, "Approve"))
    await asyncio.sleep(0.1)
    process.terminate()

    assert (await click).acknowledged
    _, log = await process.communicate()
    assert process.returncode == 0 and b"Traceback" not in log
    assert len(bot.events("review")) == 1
    for secret in (bot.ws.bot_token, bot.ws.app_token, "Renew the certificate"):
        assert secret.encode() not in log

    bot.ws.faults.clear()
    await bot.restart()
    await bot.shows(card, "Done")
    assert len(bot.tasks()) == 1
