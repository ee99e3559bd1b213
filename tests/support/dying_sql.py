"""`relaine serve`, killed with SIGKILL at one point of an SQL action's cycle."""

import os
import signal
from contextlib import contextmanager
from functools import partial

from relaine_bot.actions.sql.action import SqlAction
from relaine_bot.actions.sql.postgres import PostgresSession
from relaine_bot.actions.sql.sqlite import SqliteSession
from relaine_bot.app import utc_now
from relaine_bot.cli import serve
from tests.support.forks import fork, run_main

_SESSIONS = (SqliteSession, PostgresSession)
# The classes, their method, and whether that has run.
POINTS = {
    "claimed": ([SqlAction], "send", False),
    "changed": ([SqlAction], "_change", True),
    "committing": (_SESSIONS, "commit", False),
    "committed": (_SESSIONS, "commit", True),
    "looked up": ([SqlAction], "look_up", True),
}


@contextmanager
def dying_at(point, environment, ahead):
    process = fork(_serve, point, environment, ahead)
    try:
        yield process
    finally:
        process.kill()
        process.join()


def _serve(point, environment, ahead):
    serve.running = partial(serve.running, clock=lambda: utc_now() + ahead)
    owners, name, is_after = POINTS[point]
    for owner in owners:

        async def deadly(*arguments, real=getattr(owner, name)):  # noqa: B008
            if is_after:
                await real(*arguments)
            os.kill(os.getpid(), signal.SIGKILL)

        setattr(owner, name, deadly)
    run_main(environment, ["serve"])
