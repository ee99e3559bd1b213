"""The two clients. The sync one runs the async one's own code, over a line that blocks."""

import types
from collections.abc import AsyncIterator, Callable, Coroutine, Generator
from contextlib import asynccontextmanager
from functools import partial, wraps
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, cast

from relaine_bot.client.address import Address
from relaine_bot.client.callables import is_async
from relaine_bot.client.lines import AsyncLine, BlockingLine
from relaine_bot.client.routes import Routes
from relaine_bot.client.running import UNSURE_ON, Errors, carry_out
from relaine_bot.client.wire import Proposal
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import JsonObject

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Session(Routes):
    async def run(
        self,
        proposal: Proposal | str,
        function: Callable[[JsonObject], Any] | None = None,
        *,
        timeout: float | None = None,
        unsure_on: Errors = UNSURE_ON,
    ) -> Any:
        """Wait, claim, call `function` with the stored parameters, report, and return what it returned.

        Where Relaine or another caller made the call, it returns the recorded result instead. Raises
        `Rejected`, `Expired`, `InDoubt`, `StillWaiting` or `NoResult`. An error of the function comes
        through as it is: one of `unsure_on` is reported as in doubt, and any other as a failure.
        """
        if function and is_async(function) and isinstance(self._line, BlockingLine):
            raise InvalidInput("An async function needs AsyncClient.")
        if isinstance(proposal, str):
            proposal = await self.get(proposal)
        prepare = (lambda params: partial(function, params)) if function else None
        return (await carry_out(self, proposal, prepare, timeout, unsure_on)).value

    async def close(self) -> None:
        await self._line.close()


class AsyncClient(Session):
    """For asyncio. What is not given comes from the environment, as `url` does from `RELAINE_URL`."""

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        trust: str | Path | None = None,
        on_behalf_of: str | None = None,
    ) -> None:
        super().__init__(AsyncLine(Address.find(url, token, trust, on_behalf_of)))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


def finish(steps: Coroutine[Any, Any, Result], *, may_pause: bool = False) -> Result:
    """Run a coroutine that never suspends. If it `may_pause` and does, the caller gets the rest to await."""
    try:
        steps.send(None)
    except StopIteration as end:
        result: Result = end.value
        return result
    if may_pause:
        return cast(Result, _rest_of(steps))
    steps.close()
    raise RuntimeError("An async function needs AsyncClient.")


async def _rest_of(steps: Coroutine[Any, Any, Result]) -> Result:
    @types.coroutine
    def resumed() -> Generator[Any, Any, Result]:
        """`await` refuses a coroutine that has begun."""
        return (yield from steps.__await__())

    return await resumed()


def _blocking(
    method: Callable[Concatenate[Session, Arguments], Coroutine[Any, Any, Result]],
) -> Callable[Concatenate["Client", Arguments], Result]:
    def call(client: "Client", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return finish(method(client.session, *args, **kwargs))

    wraps(method)(call)
    return call


class Client:
    """`AsyncClient` without the `await`. Threads may share one."""

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        trust: str | Path | None = None,
        on_behalf_of: str | None = None,
    ) -> None:
        self.address = Address.find(url, token, trust, on_behalf_of)
        self.session = Session(BlockingLine(self.address))

    propose = _blocking(Session.propose)
    propose_text = _blocking(Session.propose_text)
    propose_batch = _blocking(Session.propose_batch)
    propose_and_claim = _blocking(Session.propose_and_claim)
    ask = _blocking(Session.ask)
    review = _blocking(Session.review)
    get = _blocking(Session.get)
    proposals = _blocking(Session.proposals)
    wait = _blocking(Session.wait)
    claim = _blocking(Session.claim)
    report = _blocking(Session.report)
    report_findings = _blocking(Session.report_findings)
    report_fault = _blocking(Session.report_fault)
    withdraw = _blocking(Session.withdraw)
    run = _blocking(Session.run)
    close = _blocking(Session.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@asynccontextmanager
async def session_for(client: Client | AsyncClient | None, *, is_async: bool) -> AsyncIterator[Session]:
    """With no client of the right kind, each call has a line of its own, which suits any thread or loop."""
    if isinstance(client, AsyncClient) and is_async:
        yield client
    elif isinstance(client, Client) and not is_async:
        yield client.session
    else:
        address = client.address if client else Address.find(None, None, None)
        session = Session(AsyncLine(address) if is_async else BlockingLine(address))
        try:
            yield session
        finally:
            await session.close()
