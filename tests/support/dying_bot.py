"""`relaine serve`, killed with SIGKILL at one side of its Nth commit that changed something."""

import os
import signal
from contextlib import contextmanager

from relaine_bot.store.connection import SqliteConnection
from tests.support.forks import fork, run_main


@contextmanager
def dying_bot(environment, side, commit):
    process = fork(_serve, environment, side, commit)
    try:
        yield process
    finally:
        process.kill()
        process.join()


def _serve(environment, side, remaining):
    changes = 0
    commit = SqliteConnection.commit

    async def deadly_commit(self):
        nonlocal changes, remaining
        [[total]] = await self.fetch("SELECT total_changes()")
        remaining -= total != changes
        changes = total
        if remaining > 0 or side == "after":
            await commit(self)
        if remaining == 0:
            os.kill(os.getpid(), signal.SIGKILL)

    SqliteConnection.commit = deadly_commit
    run_main(environment, ["serve"])
