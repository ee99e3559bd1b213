"""The log: one JSON object a line, on standard error, with ids and fixed wording only.

An exception's message or a library's may quote anything: a person's words, a token, a response URL. So
neither is ever written. What is written is where in the code it came from.

Nothing waits for the log. Where standard error is full, closed or unread, lines are lost and counted.
"""

import atexit
import logging
import os
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from queue import SimpleQueue

import structlog
from structlog.typing import EventDict

from relaine_bot.evidence import JsonObject

# For a command that starts no log. Its standard output may be a token or JSON.
structlog.configure(logger_factory=lambda: structlog.PrintLogger(sys.stderr))
log = structlog.get_logger()

_STANDARD_ERROR = 2
_BACKLOG_LINES = 10_000
# Lines share a write, since each turn of the thread takes one from the event loop.
_PAUSE_SECONDS = 0.02
_LAST_WAIT_SECONDS = 2.0


def start_logging(level: int) -> None:
    lines = _Lines()
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            _locate_exception,
            structlog.processors.JSONRenderer(default=str),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda: lines,
    )
    logging.basicConfig(level=logging.WARNING, handlers=[_Libraries(logging.WARNING)], force=True)
    logging.captureWarnings(True)


class _Lines:
    """A thread writes them, so only that thread ever waits or fails."""

    def __init__(self) -> None:
        # None is the end.
        self._waiting: SimpleQueue[str | None] = SimpleQueue()
        self._dropped = 0
        self._thread = threading.Thread(target=self._write_all, name="log", daemon=True)
        self._thread.start()
        atexit.register(self._finish)

    def add(self, line: str) -> None:
        if self._waiting.qsize() < _BACKLOG_LINES:
            self._waiting.put(line)
        else:
            self._dropped += 1

    debug = info = warning = error = critical = add

    def _write_all(self) -> None:
        unwritten, failed, told = b"", 0, 0
        while True:
            taken = [self._waiting.get() for _ in range(self._waiting.qsize() or 1)]
            unwritten += "".join(f"{line}\n" for line in taken if line).encode()
            try:
                while unwritten:
                    unwritten = unwritten[os.write(_STANDARD_ERROR, unwritten) :]
            except OSError:
                # The first may be half written, so it is kept.
                first, end, rest = unwritten.partition(b"\n")
                unwritten, failed = first + end, failed + rest.count(b"\n")
            else:
                if lost := failed + self._dropped - told:
                    told += lost
                    log.error("log_lines_lost", lines=lost)
            if None in taken:
                return
            time.sleep(_PAUSE_SECONDS)

    def _finish(self) -> None:
        self._waiting.put(None)
        self._thread.join(_LAST_WAIT_SECONDS)


class _Libraries(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell = log.error if record.levelno >= logging.ERROR else log.warning
        if record.name.startswith("relaine_bot."):
            tell(record.getMessage())
        else:
            place = f"{record.pathname}:{record.lineno}"
            tell("library_message", logger=record.name, written_at=place, exc_info=record.exc_info)


def _locate_exception(logger: object, method: str, event: EventDict) -> EventDict:
    given = event.pop("exc_info", None)
    error = sys.exception() if given is True else given[1] if isinstance(given, tuple) else given
    if isinstance(error, BaseException):
        event["exception"] = list(_with_causes(error))
    return event


def _with_causes(error: BaseException | None) -> Iterator[JsonObject]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        frames = traceback.extract_tb(error.__traceback__)
        yield {
            "type": f"{type(error).__module__}.{type(error).__qualname__}",
            "frames": [f"{frame.filename}:{frame.lineno} in {frame.name}" for frame in frames],
        }
        error = error.__cause__ or error.__context__
