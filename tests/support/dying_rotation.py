"""Rotates the keys in copy after copy of a data folder, each in a child that is killed one step later.

A step is a rename, or either side of the commit: the only moments at which what survives can differ.
"""

import asyncio
import os
import shutil
import signal
import stat
import sys
from itertools import count
from pathlib import Path

from relaine_bot.cli.keys import rotate
from relaine_bot.store.connection import SqliteConnection


def die_at(last):
    steps, commit, sync = count(1), SqliteConnection.commit, os.fsync

    def step():
        if next(steps) == last:
            os.kill(os.getpid(), signal.SIGKILL)

    async def deadly_commit(self):
        step()
        await commit(self)
        step()

    def deadly_sync(descriptor):
        # Each rename is followed by a sync of its folder.
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            step()
        sync(descriptor)

    SqliteConnection.commit, os.fsync = deadly_commit, deadly_sync


source, scratch = map(Path, sys.argv[1:])
for last in count(1):
    os.environ["RELAINE_DATA_DIR"] = str(shutil.copytree(source, scratch / f"killed-{last}"))
    if (child := os.fork()) == 0:
        die_at(last)
        asyncio.run(rotate(demo=False))
        os._exit(0)
    if (code := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) != -signal.SIGKILL:
        sys.exit(code)
