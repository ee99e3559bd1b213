"""The log: one JSON object a line, on standard error, with ids and fixed wording only.

An exception's message or a library's may quote anything: a person's words, a token, a response URL. So
neither is ever written. What is written is where in the code it came from.
"""

import logging
import sys
import traceback
from collections.abc import Iterator

import structlog
from structlog.typing import EventDict

from relaine_bot.evidence import JsonObject

log = structlog.get_logger()


def start_logging(level: int) -> None:
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            _locate_exception,
            structlog.processors.JSONRenderer(default=str),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
    logging.basicConfig(level=logging.WARNING, handlers=[_Libraries(logging.WARNING)], force=True)
    logging.captureWarnings(True)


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
