"""A forked `relaine` command whose standard output or error leads where a test says."""

import asyncio
import atexit
import os
import sys
from contextlib import contextmanager

from tests.support.forks import fork, run_main


@contextmanager
def started(bot, *arguments, encoding="utf-8", **paths):
    """`stdout` and `stderr` are paths. None is a closed stream, as Python finds it after `2>&-`."""
    process = fork(_run, paths, encoding, bot.environment(), arguments)
    try:
        yield process
    finally:
        process.kill()
        process.join()


async def exit_code(process):
    await asyncio.to_thread(process.join, 60)
    return process.exitcode


def _run(paths, encoding, environment, arguments):
    for stream, path in paths.items():
        number = {"stdout": 1, "stderr": 2}[stream]
        if path:
            os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), number)
        else:
            os.close(number)
        setattr(sys, stream, path and os.fdopen(number, "w", encoding=encoding))
    try:
        run_main(environment, arguments)
    finally:
        # A fork leaves without them.
        atexit._run_exitfuncs()
