"""Real processes that are forked with the bot already imported, since importing is most of a start."""

import multiprocessing
import os
import sys
from functools import cache
from multiprocessing import forkserver
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock

from pytest import MonkeyPatch

from relaine_bot.cli import main

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.support.preloaded"])
_STARTING = Lock()
_STREAMS = {"stdin": "r", "stdout": "w", "stderr": "w"}


def fork(target, *arguments):
    """Returns the process, started."""
    with _STARTING:
        _start_server()
    process = _FORKS.Process(target=target, args=arguments)
    process.start()
    return process


@cache
def _start_server():
    # It is not given our `sys.path`, and says nothing when it cannot find what it should preload.
    with MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
        forkserver.ensure_running()


def run_main(environment, arguments):
    os.environ.clear()
    os.environ.update(environment)
    sys.argv[:] = ["relaine", *arguments]
    main()


def run_command(environment, arguments, stdin):
    """Returns its exit code, its output and its errors."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "stdin").write_text(stdin)
        process = fork(_redirected, folder, environment, arguments)
        process.join(100)
        process.kill()
        return process.exitcode, *((folder / stream).read_bytes().decode() for stream in ("stdout", "stderr"))


def _redirected(folder, environment, arguments):
    for number, (stream, mode) in enumerate(_STREAMS.items()):
        file = (folder / stream).open(mode)
        os.dup2(file.fileno(), number)
        setattr(sys, stream, file)
    run_main(environment, arguments)
