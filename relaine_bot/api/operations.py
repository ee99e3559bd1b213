"""Routes for whatever supervises the process. They need no token, and hold nobody's words."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Literal

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel

from relaine_bot.api.metrics import Metrics
from relaine_bot.errors import RelaineError
from relaine_bot.gate.reloading import Reloader
from relaine_bot.ledger import Writer
from relaine_bot.store.connection import StoreError

_DATABASE_SECONDS = 3.0
_CHANNEL_SECONDS = 0.5


class Readiness(BaseModel):
    status: Literal["ready", "not_ready"]
    slack: Literal["ok", "disconnected"]
    database: Literal["ok", "unavailable"]
    log: Literal["ok", "broken"]
    # A click works whatever these say, and to take every replica out of service over them would do more harm.
    rules: Literal["ok", "refused", "differ"]
    approvals_channel: Literal["ok", "out_of_reach"]


def operations_routes(
    writer: Writer,
    reloader: Reloader,
    metrics: Metrics,
    has_lost_approvals_channel: Callable[[], Awaitable[bool]],
    hears_slack: Callable[[], bool],
) -> APIRouter:
    router = APIRouter(tags=["operations"])

    @router.get("/healthz")
    async def healthz() -> dict[str, str]:
        """The process is running and its event loop answers."""
        return {"status": "ok"}

    @router.get("/readyz", responses={503: {"model": Readiness, "description": "A click would fail now."}})
    async def readyz(response: Response) -> Readiness:
        """A click would be heard and recorded. The model is left out, since approvals work without it."""
        can_write = await _can_write(writer)
        is_heard, is_whole = hears_slack(), writer.log.fault is None
        is_ready = can_write and is_heard and is_whole
        is_lost = False
        with suppress(RelaineError, TimeoutError):
            is_lost = can_write and await asyncio.wait_for(has_lost_approvals_channel(), _CHANNEL_SECONDS)
        response.status_code = 200 if is_ready else 503
        return Readiness(
            status="ready" if is_ready else "not_ready",
            slack="ok" if is_heard else "disconnected",
            database="ok" if can_write else "unavailable",
            log="ok" if is_whole else "broken",
            rules=await reloader.state(ask_replicas=can_write),
            approvals_channel="out_of_reach" if is_lost else "ok",
        )

    @router.get("/metrics", response_class=PlainTextResponse)
    async def scrape() -> Response:
        """In Prometheus's text format."""
        exposition = await metrics.exposition(slack_connected=hears_slack())
        return Response(exposition, media_type=CONTENT_TYPE_LATEST)

    return router


async def _can_write(writer: Writer) -> bool:
    try:
        await asyncio.wait_for(writer.check_log(), _DATABASE_SECONDS)
    except (StoreError, TimeoutError):
        return False
    return not writer.has_failed_to_commit
