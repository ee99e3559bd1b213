"""`@step`: verify what comes in, call the function with the payloads, and sign what it returns."""

import asyncio
import inspect
from collections.abc import Callable, Collection, Coroutine
from datetime import UTC, datetime
from functools import wraps
from typing import Any, Protocol, overload

from relaine_bot.client.callables import Function, innermost, is_async, name_of
from relaine_bot.client.parcels import Parcel, as_payload, value_of
from relaine_bot.client.reporting import report, reporting
from relaine_bot.client.setting_files import named_signer, named_trust
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import timestamp
from relaine_bot.evidence.parcels import STATEMENT_MAX_LENGTH, BrokenParcel, Flaw, Verified, hand_on, joined


class _Decorator(Protocol):
    @overload
    def __call__(
        self, function: Callable[..., Coroutine[Any, Any, Any]]
    ) -> Callable[..., Coroutine[Any, Any, Parcel]]: ...
    @overload
    def __call__(self, function: Function) -> Callable[..., Parcel]: ...


def step(statement: str, *, after: str | Collection[str] = (), first: bool = False) -> _Decorator:
    """The function takes parcels in place of payloads, and returns a parcel signed with `RELAINE_KEY`.

    `after` names who may have signed a parcel last: an agent, or `review:ACTION` for a person. `first` admits
    a parcel with no links that another process made. A `CustodyFault` is raised before the function runs.
    """
    is_text = isinstance(statement, str) and statement.isprintable() and statement.strip()
    if not is_text or len(statement) > STATEMENT_MAX_LENGTH:
        example = '@step("Read the totals")'
        raise InvalidInput(
            f"Say what a step does in one line of at most {STATEMENT_MAX_LENGTH} characters: {example}."
        )
    senders = frozenset([after] if isinstance(after, str) else after)

    def decorate(function: Function) -> Any:
        code = innermost(function)
        if inspect.isgeneratorfunction(code) or inspect.isasyncgenfunction(code):
            raise InvalidInput(f"{name_of(function)} yields. A step returns one value.")

        def blocking(*args: Any, **kwargs: Any) -> Parcel:
            hand_off = _HandOff(statement, senders, first)
            with reporting():
                call = hand_off.receive(function, args, kwargs)
            return hand_off.send(call())

        async def awaiting(*args: Any, **kwargs: Any) -> Parcel:
            hand_off = _HandOff(statement, senders, first)
            try:
                call = hand_off.receive(function, args, kwargs)
            except BrokenParcel as fault:
                await asyncio.to_thread(report, fault)
                raise
            return hand_off.send(await call())

        return wraps(function)(awaiting if is_async(function) else blocking)

    return decorate


class _HandOff:
    """One call of a step. All that can refuse it, but for its result, does so before the function runs."""

    def __init__(self, statement: str, senders: frozenset[str], is_first: bool) -> None:
        self._statement, self._senders, self._is_first = statement, senders, is_first
        self._signer, self._trust = named_signer(), named_trust()
        self._inputs: list[Verified] = []

    def receive(self, function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Callable[[], Any]:
        args, kwargs = (
            tuple(map(self._opened, args)),
            {name: self._opened(one) for name, one in kwargs.items()},
        )
        if not self._inputs:
            # Or a parcel's JSON, passed by mistake, would reach the function unverified.
            advice = "Give it Parcel.of(value), or Parcel.from_json(text)."
            raise InvalidInput(f"{name_of(function)} is a step, and got no parcel. {advice}")
        joined(self._inputs)
        return lambda: function(*args, **kwargs)

    def _opened(self, argument: Any) -> Any:
        """A parcel's payload, alone or as an item of a list, tuple or dict. Anything else is left alone."""
        if isinstance(argument, Parcel):
            return self._taken(argument)
        if type(argument) in (list, tuple) and any(isinstance(item, Parcel) for item in argument):
            return type(argument)(map(self._opened, argument))
        if type(argument) is dict and any(isinstance(item, Parcel) for item in argument.values()):
            return {name: self._opened(item) for name, item in argument.items()}
        return argument

    def _taken(self, parcel: Parcel) -> Any:
        verified = parcel.verified(self._trust, may_be_unsigned=self._is_first)
        if verified.hops:
            last = verified.hops[-1].link
            is_expected = (f"review:{last.review.action}" if last.review else last.by) in self._senders
        else:
            is_expected = self._is_first
        if self._senders and not is_expected:
            fault = BrokenParcel(verified.hops, Flaw.UNEXPECTED_SENDER)
            fault.add_note(f"This step's `after` expects {' or '.join(sorted(self._senders))}.")
            raise fault
        self._inputs.append(verified)
        return value_of(verified)

    def send(self, result: object) -> Parcel:
        signer, trust = self._signer, self._trust
        signed = hand_on(
            self._inputs,
            as_payload(result),
            signer,
            installation=trust.installation,
            by=signer.agent,
            at=timestamp(datetime.now(UTC)),
            statement=self._statement,
        )
        # This file may be older than the key, so the receiver is left to judge a key that it lacks.
        key = trust.agent_keys.get(signer.key_id)
        return Parcel.holding(
            signed, trust if key and key.agent == signer.agent and not key.is_revoked else None
        )
