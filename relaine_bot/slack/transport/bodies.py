"""Reads the body of a request that anyone could have sent, within bounds of size and time."""

import asyncio

from fastapi import Request
from starlette.requests import ClientDisconnect

_BODY_SECONDS = 5.0


class Unread(Exception):
    def __init__(self, status: int, cause: str) -> None:
        super().__init__(cause)
        self.status = status


async def body_of(request: Request, max_bytes: int) -> bytes:
    body = bytearray()
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > max_bytes:
                    raise Unread(413, f"The body is over {max_bytes:,} bytes.")
    except (TimeoutError, ClientDisconnect) as error:
        raise Unread(408, "The body did not arrive in time.") from error
    return bytes(body)
