"""Real processes that are forked with the bot already imported, since importing is most of a start."""

import multiprocessing
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from relaine_bot.cli import main

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["relaine_bot.app", "relaine_bot.cli.serve"])
_STREAMS = {"stdin": "r", "stdout": "w", "stderr": "w"}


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
        process = FORKS.Process(target=_redirected, args=(folder, environment, arguments))
        process.start()
        process.join(100)
        process.kill()
        return process.exitcode, *((folder / stream).read_bytes().decode() for stream in ("stdout", "stderr"))


def _redirected(folder, environment, arguments):
    for number, (stream, mode) in enumerate(_STREAMS.items()):
        file = (folder / stream).open(mode)
        os.dup2(file.fileno(), number)
        setattr(sys, stream, file)
    run_main(environment, arguments)
