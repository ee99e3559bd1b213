"""`guard`: a function that waits for approval, and then runs once with what was approved."""

import inspect
import secrets
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager
from functools import partial, wraps
from typing import Any, TypeVar, cast, overload

from relaine_bot.client.address import Address
from relaine_bot.client.arguments import Arguments
from relaine_bot.client.clients import AsyncClient, Client, Session, finish
from relaine_bot.client.lines import AsyncLine, BlockingLine
from relaine_bot.client.running import UNSURE_ON, Errors, carry_out
from relaine_bot.client.wire import Proposal
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import CustodyFault, JsonObject

Function = TypeVar("Function", bound=Callable[..., Any])
# Fixed, or worked out from the arguments that the function is called with.
Text = str | Callable[..., str]


@overload
def guard(function: Function, /) -> Function: ...


@overload
def guard(
    action: str | None = None,
    /,
    *,
    client: Client | AsyncClient | None = None,
    key: Callable[..., str] | None = None,
    rationale: Text = "",
    cost: Text | None = None,
    subject: Text | None = None,
    exclude: Collection[str] = (),
    timeout: float | None = None,
    timeout_seconds: float | None = None,
    unsure_on: Errors = UNSURE_ON,
) -> Callable[[Function], Function]: ...


def guard(
    action: Callable[..., Any] | str | None = None,
    /,
    *,
    client: Client | AsyncClient | None = None,
    key: Callable[..., str] | None = None,
    rationale: Text = "",
    cost: Text | None = None,
    subject: Text | None = None,
    exclude: Collection[str] = (),
    timeout: float | None = None,
    timeout_seconds: float | None = None,
    unsure_on: Errors = UNSURE_ON,
) -> Any:
    """Gate a sync or async function, as the action named or under its own name. Its signature is kept.

    Calls with the same `key` are one call, and a later one returns the recorded result. The arguments in
    `exclude`, and `self`, are passed on without being shown or stored; with those or a closure, and no `key`,
    no two calls are joined. `timeout` bounds the wait. The other options, and the errors raised, are those of
    `Client.propose` and `Client.run`.
    """

    def decorate(function: Function) -> Function:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError("A generator cannot be guarded: its work would be done after the report.")
        name = action if isinstance(action, str) else function.__name__
        arguments = Arguments(function, [exclude] if isinstance(exclude, str) else exclude)
        is_async = inspect.iscoroutinefunction(function)

        def prepare_at_its_price(
            asked: Proposal, unseen: dict[str, Any], params: JsonObject
        ) -> Callable[[], Any]:
            call = arguments.prepare(unseen, params)
            # Relaine takes no edit of a call that has a stated cost, but cannot know when one gains a cost.
            if callable(cost) and not asked.cost and cost(*call.args, **call.keywords) is not None:
                raise InvalidInput(f"As edited, {name} has a cost that its approvers were not shown.")
            return call

        async def guarded(*args: Any, **kwargs: Any) -> Any:
            def text(given: Text | None) -> str | None:
                found = given(*args, **kwargs) if callable(given) else given
                return None if found is None else str(found)

            params, unseen = arguments.split(args, kwargs)
            # With no key Relaine joins calls that look alike, and these may be for different people.
            own_key = text(key) or (None if arguments.are_all_shown else secrets.token_hex(16))
            async with session_for(client, is_async=is_async) as relaine:
                proposal = await relaine.propose(
                    name,
                    params,
                    rationale=text(rationale) or "",
                    key=f"{name}:{own_key}" if own_key else None,
                    cost=text(cost),
                    subject=text(subject),
                    timeout_seconds=timeout_seconds,
                    runner="agent",
                )
                if (proposal.action or "").casefold() != name.casefold():
                    raise CustodyFault(f"{proposal.id} is for {proposal.action}, and {name} was asked for.")
                prepare = partial(prepare_at_its_price, proposal, unseen)
                value, is_recorded = await carry_out(relaine, proposal, prepare, timeout, unsure_on)
            return arguments.result(value) if is_recorded else value

        def blocking(*args: Any, **kwargs: Any) -> Any:
            return finish(guarded(*args, **kwargs))

        return cast(Function, wraps(function)(guarded if is_async else blocking))

    return decorate(action) if callable(action) else decorate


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
