"""`guard`: a function that waits for approval, and then runs once with what was approved."""

import asyncio
import inspect
import secrets
from collections.abc import Awaitable, Callable, Collection, Coroutine
from contextlib import suppress
from functools import partial, wraps
from typing import Any, TypeVar, cast, overload

from relaine_bot.client import callables
from relaine_bot.client.arguments import Arguments, Given
from relaine_bot.client.clients import AsyncClient, Client, finish, session_for
from relaine_bot.client.errors import Refused, require_action
from relaine_bot.client.running import UNSURE_ON, Errors, carry_out
from relaine_bot.client.wire import Proposal
from relaine_bot.domain import Refusal
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import JsonObject

Function = TypeVar("Function", bound=Callable[..., Any])
# Fixed, or worked out from the arguments that the function is called with.
Text = str | Callable[..., str]
# Takes a call's arguments, and whether its caller will await it.
Guarded = Callable[[tuple[Any, ...], dict[str, Any], bool], Coroutine[Any, Any, Any]]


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
    on_behalf_of: str | Callable[..., str | None] | None = None,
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
    on_behalf_of: str | Callable[..., str | None] | None = None,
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
        entry = callables.entry_of(function)
        if inspect.isgeneratorfunction(entry) or inspect.isasyncgenfunction(entry):
            raise TypeError("A generator cannot be guarded: its work would be done after the report.")
        name = action if isinstance(action, str) else callables.name_of(function)
        arguments = Arguments(function, [exclude] if isinstance(exclude, str) else exclude)

        def prepare_at_its_price(asked: Proposal, given: Given, params: JsonObject) -> Callable[[], Any]:
            call = arguments.prepare(given, params)
            # Relaine takes no edit of a call that has a stated cost, but cannot know when one gains a cost.
            if callable(cost) and not asked.cost and cost(*call.args, **call.keywords) is not None:
                raise InvalidInput(f"As edited, {name} has a cost that its approvers were not shown.")
            return partial(_pausing_before_an_await, call)

        async def guarded(args: tuple[Any, ...], kwargs: dict[str, Any], is_async: bool) -> Any:
            def text(option: str | Callable[..., str | None] | None) -> str | None:
                found = option(*args, **kwargs) if callable(option) else option
                return None if found is None else str(found)

            given = arguments.split(args, kwargs)
            # With no key Relaine joins calls that look alike, and these may be for different people.
            own_key = text(key) or (None if arguments.are_all_shown else secrets.token_hex(16))
            async with session_for(client, is_async=is_async) as relaine:
                propose = partial(
                    relaine.propose,
                    name,
                    rationale=text(rationale) or "",
                    key=f"{name}:{own_key}" if own_key else None,
                    cost=text(cost),
                    subject=text(subject),
                    timeout_seconds=timeout_seconds,
                    runner="agent",
                    on_behalf_of=text(on_behalf_of),
                )
                proposal = await _proposed(propose, given)
                require_action(proposal, name)
                prepare = partial(prepare_at_its_price, proposal, given)
                value, is_recorded = await carry_out(relaine, proposal, prepare, timeout, unsure_on)
            return arguments.result(value) if is_recorded else value

        return cast(Function, _called_like(function, guarded))

    return decorate(action) if callable(action) else decorate


async def _proposed(propose: Callable[[JsonObject], Awaitable[Proposal]], given: Given) -> Proposal:
    """A key that the first release used for these arguments still leads to its proposal."""
    try:
        return await propose(given.params)
    except Refused as refused:
        if refused.code != Refusal.KEY_REUSED or given.as_annotated == given.params:
            raise
    return await propose(given.as_annotated)


def _called_like(function: Callable[..., Any], guarded: Guarded) -> Callable[..., Any]:
    hides_async = callables.is_async(callables.innermost(function))

    async def awaited(*args: Any, **kwargs: Any) -> Any:
        return await guarded(args, kwargs, True)

    def called(*args: Any, **kwargs: Any) -> Any:
        # A sync decorator either hands its coroutine on or runs it, and inside a loop it cannot run it.
        if hides_async and _is_in_event_loop():
            return guarded(args, kwargs, True)
        return finish(guarded(args, kwargs, False), may_pause=True)

    wrapper = wraps(function)(awaited if callables.is_async(function) else called)
    wrapper.__name__ = callables.name_of(function)
    return wrapper


async def _pausing_before_an_await(call: Callable[[], Any]) -> Any:
    """Where a sync function returns something to await, `finish` hands the rest to its caller's loop."""
    value = call()
    if inspect.isawaitable(value):
        await asyncio.sleep(0)
        value = await value
    return value


def _is_in_event_loop() -> bool:
    with suppress(RuntimeError):
        return bool(asyncio.get_running_loop())
    return False
