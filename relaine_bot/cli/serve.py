"""`relaine serve`, and what any long-running command needs: a log, and a clean stop."""

import asyncio
import logging
import signal
import sys

import structlog

from relaine_bot.app import running
from relaine_bot.settings import Settings


async def run_bot() -> None:
    settings = Settings.load()
    start_logging(logging.INFO)
    async with running(settings) as bot:
        stopped = stop_signal()
        structlog.get_logger().info("started", health=f"http://{settings.host}:{bot.port}/healthz")
        await stopped.wait()


def stop_signal() -> asyncio.Event:
    stopped = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopped.set)
    return stopped


def start_logging(level: int) -> None:
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            # Plain tracebacks: the rich ones show local variables, which hold tokens and people's words.
            structlog.processors.format_exc_info,
            structlog.processors.JSONRenderer(default=str),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.PrintLoggerFactory(sys.stderr),
    )
