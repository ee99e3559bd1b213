"""What the fork server loads. Importing is most of a start, so a fork makes a restart cheap."""

import os
import select
import time
from multiprocessing.connection import Connection

from tests.support.forks import run_main

# With the monotonic clock left alone, libfaketime 0.9.10 makes Python's own `sleep` fail with EINVAL.
if "FAKETIME_DONT_FAKE_MONOTONIC" in os.environ:
    time.sleep = lambda seconds: select.select([], [], [], seconds)


def serve(environment: dict[str, str], log: Connection) -> None:
    """The log goes through a pipe, which a full disk does not stop."""
    os.dup2(log.fileno(), 2)
    run_main(environment, ["serve"])
