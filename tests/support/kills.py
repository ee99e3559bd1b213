"""Kills a real `relaine serve` at one point between an approval and its receipt, for any runner."""

import asyncio
import os
import signal
from functools import partial

from relaine_bot.store.connection import SqliteConnection
from relaine_bot.workspace import BEN
from tests.support.forks import fork, run_main

# The vote, the claim and the receipt: each side of the commit that gives the proposal this status.
COMMITS = [
    (side, status) for status in ("approved", "executing", "succeeded") for side in ("before", "after")
]


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def at_commit(proposal, side, status):
    """A `trap` for `killed`. Relaine's own database must be SQLite."""
    return partial(_die_at_commit, proposal.id, side, status)


async def killed(scene, proposal, *, trap=None, when=None):
    """Approves it in a process that dies, starts the bot again, and returns the status that was left behind.

    It first calls `trap`, which must be picklable and lead to `die`. Or it is killed once `when()` holds.
    """
    bot, ws = scene.bot, scene.ws
    card = await scene.card(proposal)
    await bot.settled()
    bot.settings["port"] = bot.running.port
    await bot.stop()
    await ws.until(lambda: not ws.connections)
    process = fork(_serve, bot.environment(), trap)
    try:
        await ws.until(lambda: ws.connections or not process.is_alive(), timeout=60)
        async with asyncio.TaskGroup() as tasks:
            click = tasks.create_task(ws.click(BEN, card, "Approve"))
            await ws.until(lambda: not process.is_alive() or (when and when()), timeout=60)
            # It may be waiting for an acknowledgement from the dead.
            click.cancel()
    finally:
        process.kill()
        process.join()
    assert process.exitcode == -signal.SIGKILL
    left_behind = bot.status(proposal.id)
    await bot.restart()
    return left_behind


def _serve(environment, trap):
    if trap:
        trap()
    run_main(environment, ["serve"])


def _die_at_commit(proposal_id, side, status):
    commit = SqliteConnection.commit

    async def deadly_commit(self):
        # A reader's commit sees the status too, but only once the writer's has made it so.
        is_due = await self.fetch("SELECT 1 FROM proposals WHERE id = ? AND status = ?", proposal_id, status)
        if not is_due or side == "after":
            await commit(self)
        if is_due:
            die()

    SqliteConnection.commit = deadly_commit
