"""`relaine serve`, killed with SIGKILL at one side of its Nth commit that changed something."""

import multiprocessing
import os
import signal
import sys
from contextlib import contextmanager

from relaine_bot.cli import main
from relaine_bot.store.connection import SqliteConnection

# A test starts dozens of these, and importing takes most of a start.
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["relaine_bot.app", "relaine_bot.cli.serve"])


@contextmanager
def dying_bot(environment, side, commit):
    process = _FORKS.Process(target=_serve, args=(environment, side, commit))
    process.start()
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
    os.environ.clear()
    os.environ.update(environment)
    sys.argv[1:] = ["serve"]
    main()
