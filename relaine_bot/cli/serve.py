"""`relaine serve`, and what any long-running command needs: a log, and a clean stop."""

import asyncio
import gc
import logging
import signal
from collections.abc import Callable
from contextlib import suppress

from relaine_bot.app import running
from relaine_bot.logs import log, start_logging
from relaine_bot.settings import Settings


async def run_bot() -> None:
    settings = Settings.load()
    start_logging(logging.INFO)
    reload_asked = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, reload_asked.set)
    serving = asyncio.create_task(_serve(settings, reload_asked))
    # Until the start is over there is nothing to drain, and it may be waiting on the network.
    _on_signal(lambda: serving.cancelling() or serving.cancel())
    with suppress(asyncio.CancelledError):
        await serving
    log.info("stopped")


async def _serve(settings: Settings, reload_asked: asyncio.Event) -> None:
    async with running(settings, reload_asked=reload_asked) as bot:
        # What the start has loaded lives for good. Sweeping it again would stall every request.
        gc.freeze()
        stopped = stop_signal()
        log.info("started", host=settings.host, port=bot.port)
        await stopped.wait()
        log.info("draining")


def stop_signal() -> asyncio.Event:
    stopped = asyncio.Event()
    _on_signal(stopped.set)
    return stopped


def _on_signal(react: Callable[[], object]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, react)
