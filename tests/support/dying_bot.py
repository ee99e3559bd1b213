"""`relaine serve`, killed with SIGKILL at one side of its Nth commit that changed something."""

import os
import signal
import sys

from relaine_bot.cli import main
from relaine_bot.store.connection import SqliteConnection

side, remaining = sys.argv[1], int(sys.argv[2])
changes = 0
commit = SqliteConnection.commit


async def deadly_commit(self):
    global changes, remaining
    [[total]] = await self.fetch("SELECT total_changes()")
    remaining -= total != changes
    changes = total
    if remaining > 0 or side == "after":
        await commit(self)
    if remaining == 0:
        os.kill(os.getpid(), signal.SIGKILL)


SqliteConnection.commit = deadly_commit
sys.argv[1:] = ["serve"]
main()
