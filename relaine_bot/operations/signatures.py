"""Checks the signatures of a long log on other cores, a page ahead of the pass that needs them.

A worker can only say which key signed a link. Where it names none, or not the one that the link names, the
pass checks for itself. So every fault is found and worded in one place, with workers or without.
"""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from itertools import repeat

from relaine_bot.errors import SettingsError
from relaine_bot.evidence import Label, Sealed, Trust

# On a shorter log, starting them takes as long as they save.
_WORTH_WORKERS_FROM = 10_000
# The signatures are half of the work, so the one process that does the rest cannot keep more busy.
_WORKERS_MAX = 2
# The threads that hand a batch over wait for that process's lock, so small ones would leave a worker idle.
_LINKS_PER_BATCH = 500


@contextmanager
def workers_for(events: int) -> Iterator[Executor | None]:
    """For a command, never for the running bot. None where they would not help or cannot be had."""
    # One core is left to the pass, which sets the pace.
    pool, count = None, min((os.cpu_count() or 1) - 1, _WORKERS_MAX)
    if count and events >= _WORTH_WORKERS_FROM:
        # They would otherwise import from the current folder, which may have come with the export.
        os.environ["PYTHONSAFEPATH"] = "1"
        with suppress(NotImplementedError, OSError):
            pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _end_with_parent)
    try:
        with pool or nullcontext():
            yield pool
    except BrokenExecutor as error:
        # Not the exit status of a custody fault.
        raise SettingsError(
            "A process that was checking signatures was killed, perhaps for lack of memory. The check did "
            "not finish, and says nothing about the evidence. Run it again."
        ) from error


def signers(links: Sequence[Sealed | None], trust: Trust, workers: Executor | None) -> Iterator[str | None]:
    """For each link, the id of a key that is known to have signed it. Work starts now, and reading waits."""
    signed = ((link.body, link.signature) if link else (b"", "") for link in links)
    return (
        workers.map(partial(_signer, trust), signed, chunksize=_LINKS_PER_BATCH) if workers else repeat(None)
    )


def _signer(trust: Trust, signed: tuple[bytes, str]) -> str | None:
    body, signature = signed
    named = body.partition(b'"key_id":"')[2].partition(b'"')[0]
    key = trust.by_id.get(named.decode(errors="replace"))
    return key.id if key and key.signed(Label.LINK, body, signature) else None


def _end_with_parent() -> None:
    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    # Ctrl-C is the parent's to answer. A parent that is killed has no time to stop anyone.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
