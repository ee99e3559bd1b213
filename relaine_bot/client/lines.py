"""The two ways to reach Relaine. This is all that differs between the sync client and the async one."""

import asyncio
import string
import time
from abc import ABC, abstractmethod
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
from pydantic import ValidationError

from relaine_bot.client.address import Address
from relaine_bot.client.errors import Refused, Unreachable
from relaine_bot.client.wire import EXACT_HEADER, FORMAT_HEADER, Answer, Problem
from relaine_bot.domain import Refusal
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import CustodyFault, JsonObject
from relaine_bot.evidence.exact import exact
from relaine_bot.tls import tls_context

Reply = TypeVar("Reply", bound=Answer)

_ANSWER_SECONDS = 30.0
_RATE_PATIENCE_SECONDS = 60.0
_PAUSE_SECONDS = 1.0
# Each wait holds a connection. An idle one is dropped before the server would drop it under a request.
_LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=20, keepalive_expiry=2)
_KEPT_IN_A_KEY = string.punctuation.replace("%", "").replace('"', "")


class Line(ABC):
    def __init__(self, address: Address) -> None:
        self.address = address

    @abstractmethod
    async def send(self, request: httpx.Request) -> httpx.Response: ...

    @abstractmethod
    async def sleep(self, seconds: float) -> None: ...

    @abstractmethod
    async def close(self) -> None: ...

    async def ask(
        self,
        reply: type[Reply],
        path: str,
        body: JsonObject | None = None,
        *,
        query: JsonObject | None = None,
        key: str | None = None,
        patience: float = 0,
    ) -> Reply:
        """`patience` is how many seconds of an outage to sit out, for a request that is safe to repeat."""
        request, began = self._request(path, body, query or {}, key), time.monotonic()
        while True:
            try:
                response = await self._answer(request)
            except Unreachable:
                if time.monotonic() + _PAUSE_SECONDS > began + patience:
                    raise
                await self.sleep(_PAUSE_SECONDS)
                continue
            if response.is_success:
                return self._read(reply, response)
            problem, asked = self._read(Problem, response), response.headers.get("Retry-After", "")
            if problem.code == Refusal.BROKEN_PARCEL:
                raise CustodyFault(problem.detail)
            if not asked.isdecimal() or time.monotonic() + int(asked) > began + _RATE_PATIENCE_SECONDS:
                raise Refused(problem)
            await self.sleep(max(int(asked), _PAUSE_SECONDS))

    def _request(
        self, path: str, body: JsonObject | None, query: JsonObject, key: str | None
    ) -> httpx.Request:
        headers = {"Authorization": f"Bearer {self.address.token}", "Content-Type": "application/json"}
        headers |= {EXACT_HEADER: "true", FORMAT_HEADER: "v2"}
        if key is not None:
            headers["Idempotency-Key"] = as_sent(key)
        return httpx.Request(
            "GET" if body is None else "POST",
            f"{self.address.url}/v1/{path}",
            params={name: value for name, value in query.items() if value is not None},
            headers=headers,
            content=None if body is None else _encoded(body),
            extensions={"timeout": httpx.Timeout(_ANSWER_SECONDS + query.get("wait", 0)).as_dict()},
        )

    async def _answer(self, request: httpx.Request) -> httpx.Response:
        try:
            response = await self.send(request)
        except httpx.HTTPError as error:
            where = f"{self.address.url} ({type(error).__name__})"
            raise Unreachable(f"Relaine did not answer at {where}. Is it running?") from error
        if response.is_server_error:
            raise Unreachable(self._read(Problem, response).detail)
        return response

    def _read(self, reply: type[Reply], response: httpx.Response) -> Reply:
        try:
            return reply.model_validate_json(response.content)
        except ValidationError as error:
            url, status = self.address.url, response.status_code
            raise Unreachable(f"{url} answered {status}, but not as Relaine does.") from error


class AsyncLine(Line):
    def __init__(self, address: Address) -> None:
        super().__init__(address)
        self._http = httpx.AsyncClient(**_connecting_to(address))

    async def send(self, request: httpx.Request) -> httpx.Response:
        return await self._http.send(request)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def close(self) -> None:
        await self._http.aclose()


class BlockingLine(Line):
    """Its coroutines block and never suspend, so they need no event loop."""

    def __init__(self, address: Address) -> None:
        super().__init__(address)
        self._http = httpx.Client(**_connecting_to(address))

    async def send(self, request: httpx.Request) -> httpx.Response:
        return self._http.send(request)

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def close(self) -> None:
        self._http.close()


def _connecting_to(address: Address) -> dict[str, Any]:
    """A proxy would be sent the token in the clear, and cannot reach this machine's listener anyway."""
    return {"verify": tls_context(), "limits": _LIMITS, "trust_env": not address.is_local}


def as_sent(key: str) -> str:
    return quote(key, safe=_KEPT_IN_A_KEY)


def _encoded(body: JsonObject) -> bytes:
    try:
        return exact(body)
    except (TypeError, ValueError) as error:
        raise InvalidInput(f"Only JSON can be sent to Relaine: {error}.") from error
