"""What every agent's request goes through, in this order: its token, its rate, its body, and the route.

Nothing of a body is read for a stranger. Whatever turns a known agent away is an audit event, and so is
the first refused token of each hour.
"""

import math
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Hashable
from contextlib import asynccontextmanager
from typing import Annotated, Any

from cachetools import TTLCache
from fastapi import Depends, Path, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from starlette.requests import ClientDisconnect
from starlette.types import Message

from relaine_bot.api.bodies import read_body
from relaine_bot.api.problems import invalid, problem, problem_for
from relaine_bot.domain import Agent, Refusal, Refused, UnknownProposal, parse_proposal_id
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import Actor, BrokenLink
from relaine_bot.gate.assembly import Gate
from relaine_bot.gate.clicks import record_refusal
from relaine_bot.store.connection import StoreError

Handler = Callable[[Request], Coroutine[Any, Any, Response]]

bearer = HTTPBearer(auto_error=False, description="From `relaine agent add NAME`.")

_STRANGER = Actor(kind="system", id="stranger")
_REFUSED_TOKEN_SECONDS = 3600


class Rate:
    """A token bucket: a minute's allowance may be used at once, and it refills evenly."""

    def __init__(self, per_minute: int, *, clock: Callable[[], float] = time.monotonic) -> None:
        self.per_minute = per_minute
        self._clock = clock
        self._left_at: dict[Hashable, tuple[float, float]] = {}

    def take(self, caller: Hashable) -> int:
        """Zero if the caller may go on, or else the seconds until it may."""
        now = self._clock()
        left, then = self._left_at.get(caller, (self.per_minute, now))
        left = min(left + (now - then) * self.per_minute / 60, self.per_minute)
        if left < 1:
            return math.ceil((1 - left) * 60 / self.per_minute)
        self._left_at[caller] = left - 1, now
        return 0


async def _admitted_agent(request: Request) -> Agent:
    agent: Agent = request.state.agent
    return agent


async def _proposal_id(id: Annotated[str, Path(examples=["P-7K3QX9AB"])]) -> str:
    if (proposal_id := parse_proposal_id(id)) is None:
        raise UnknownProposal(id)
    return proposal_id


Caller = Annotated[Agent, Depends(_admitted_agent)]
ProposalId = Annotated[str, Depends(_proposal_id)]


class Admission:
    def __init__(self, gate: Gate, per_minute: int) -> None:
        self._gate = gate
        self._rate = Rate(per_minute)
        # A flood must not become a flood of audit events.
        self._floods_recorded = Rate(1)
        self._tokens_recorded: TTLCache[str, bool] = TTLCache(math.inf, _REFUSED_TOKEN_SECONDS)

    def route_class(self) -> type[APIRoute]:
        admit = self._admit

        class AdmittedRoute(APIRoute):
            def get_route_handler(self) -> Handler:
                handler = super().get_route_handler()

                async def answer(request: Request) -> Response:
                    try:
                        return await admit(request, handler)
                    except ClientDisconnect:
                        return problem(400, Refusal.UNREADABLE, "The body was cut short.")
                    except Exception as error:
                        return problem_for(error)

                return answer

        return AdmittedRoute

    async def _admit(self, request: Request, handler: Handler) -> Response:
        token = await bearer(request)
        agent = await self._gate.tokens.holder(token.credentials) if token else None
        if token is None or agent is None:
            return await self._unauthorised(token.credentials if token else "")
        # Results have an allowance of their own, so that what has happened can always be recorded.
        if seconds := self._rate.take((agent.name, request.url.path.endswith("/result"))):
            return await self._slow_down(agent, seconds)
        request.state.agent = agent
        async with self._recorded(agent, parse_proposal_id(request.path_params.get("id", ""))):
            try:
                response = await handler(_with_body(request, await read_body(request)))
            except RequestValidationError as error:
                raise invalid(error) from error
            except BrokenLink as fault:
                await self._gate.history.require_visible(agent, fault.proposal_id)
                raise
        # A wait can outlast the token that began it.
        if "wait" in request.query_params and not await self._gate.tokens.holder(token.credentials):
            return await self._unauthorised(token.credentials)
        return response

    @asynccontextmanager
    async def _recorded(self, agent: Agent, proposal_id: str | None) -> AsyncIterator[None]:
        try:
            yield
        except (Refused, InvalidInput) as error:
            reason = Refusal.UNKNOWN_PROPOSAL if isinstance(error, UnknownProposal) else Refusal.INVALID
            if isinstance(error, Refused):
                reason, proposal_id = error.reason, error.proposal.id if error.proposal else proposal_id
            await record_refusal(self._gate.ledger, agent.actor, reason, proposal_id)
            raise

    async def _slow_down(self, agent: Agent, seconds: int) -> Response:
        if not self._floods_recorded.take(agent.name):
            await record_refusal(self._gate.ledger, agent.actor, Refusal.TOO_MANY)
        detail = f"An agent may make {self._rate.per_minute:,} requests a minute. Wait {seconds} s."
        return problem(429, Refusal.TOO_MANY, detail, headers={"Retry-After": str(seconds)})

    async def _unauthorised(self, token: str) -> Response:
        """All strangers count as one, so a flood adds little, and cannot hide a revoked token's use."""
        former = await self._gate.tokens.revoked_holder(token) if token else None
        actor, reason = (
            (former.actor, Refusal.REVOKED_TOKEN) if former else (_STRANGER, Refusal.UNKNOWN_TOKEN)
        )
        if str(actor) not in self._tokens_recorded:
            self._tokens_recorded[str(actor)] = True
            try:
                await record_refusal(self._gate.ledger, actor, reason)
            except StoreError:
                self._tokens_recorded.pop(str(actor), None)
        detail = (
            "The token is missing, revoked or another installation's. Get one from `relaine agent add`, and "
            "send it as `Authorization: Bearer TOKEN`. Relaine's own clients read it from RELAINE_TOKEN."
        )
        return problem(401, "unauthorized", detail, headers={"WWW-Authenticate": "Bearer"})


def _with_body(request: Request, body: bytes) -> Request:
    async def receive() -> Message:
        return {"type": "http.request", "body": body}

    others = [header for header in request.scope["headers"] if header[0] != b"content-type"]
    return Request({**request.scope, "headers": [*others, (b"content-type", b"application/json")]}, receive)
