"""Takes a proposal from the wait to the report. The function runs only after a claim that this caller won."""

import hashlib
import inspect
import logging
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from typing import Any, NamedTuple

import httpx
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from relaine_bot.client.errors import NoResult, Refused, no_result, require_action
from relaine_bot.client.routes import Routes, is_yours_to_claim
from relaine_bot.client.wire import BODY_MAX_BYTES, BODY_MAX_DEPTH, Proposal
from relaine_bot.domain import Refusal, Status
from relaine_bot.errors import InvalidInput, RelaineError
from relaine_bot.evidence import JsonObject, Unrepresentable
from relaine_bot.evidence.exact import exact

Errors = tuple[type[BaseException], ...]
# Given the stored parameters, returns the call ready to be made. It raises `InvalidInput` if they do not fit.
Prepare = Callable[[JsonObject], Callable[[], Any] | Awaitable[Callable[[], Any]]]

# After these, a request may have reached whoever it was for.
UNSURE_ON: Errors = (TimeoutError, ConnectionError, httpx.TransportError)

_OMITTED = "$omitted"
_OUTPUT_MAX_BYTES = BODY_MAX_BYTES - 1024

log = logging.getLogger(__name__)


class Returned(NamedTuple):
    value: Any
    # It is the JSON in a receipt, because the call was made elsewhere or earlier.
    is_recorded: bool


async def carry_out(
    relaine: Routes, proposal: Proposal, prepare: Prepare | None, timeout: float | None, unsure_on: Errors
) -> Returned:
    action, began = proposal.action, time.monotonic()
    while True:
        left = None if timeout is None else timeout - (time.monotonic() - began)
        proposal = await relaine.wait(proposal, timeout=left)
        if not is_yours_to_claim(proposal):
            return Returned(_recorded_result(proposal), is_recorded=True)
        if action is not None:
            require_action(proposal, action)
        if prepare is None:
            raise InvalidInput(f"{proposal.action} is run by the agent. Pass the function that runs it.")
        try:
            # Only the claim reveals hidden values, so a call that has any is prepared after it.
            call = None if proposal.hidden else await _prepared(prepare, proposal.params or {})
        except InvalidInput as misfit:
            raise NoResult(await relaine.withdraw(proposal), str(misfit)) from misfit
        try:
            claimed = await relaine.claim(proposal)
        except Refused as refused:
            # Another caller won, the claim ended it, or it was paused. The proposal now tells what to do.
            proposal = await relaine.get(proposal) if refused.status == 409 else proposal
            if is_yours_to_claim(proposal) and refused.code != Refusal.PAUSED:
                raise
        else:
            call = call or await _prepared_late(relaine, proposal, prepare, claimed.params or {})
            return Returned(await _call_and_report(relaine, proposal, call, unsure_on), is_recorded=False)


async def _prepared(prepare: Prepare, params: JsonObject) -> Callable[[], Any]:
    call = prepare(params)
    return await call if inspect.isawaitable(call) else call


async def _prepared_late(
    relaine: Routes, proposal: Proposal, prepare: Prepare, params: JsonObject
) -> Callable[[], Any]:
    try:
        return await _prepared(prepare, params)
    except InvalidInput as misfit:
        raise NoResult(
            await relaine.report(proposal, ok=False, output={"error": str(misfit)}), str(misfit)
        ) from misfit


async def _call_and_report(
    relaine: Routes, proposal: Proposal, call: Callable[[], Any], unsure_on: Errors
) -> Any:
    try:
        value = call()
        if inspect.isawaitable(value):
            value = await value
    except BaseException as error:
        # Only the error's name is kept. Its message could hold a secret, and a receipt is for ever.
        output = {"error": type(error).__name__}
        if isinstance(error, Exception):
            ok = None if isinstance(error, unsure_on) else False
            await _report(relaine, proposal, ok=ok, output=output)
        else:
            await _report(relaine, proposal, ok=None, output=output, patience=0)
        raise
    await _report(relaine, proposal, ok=True, output=_as_output(value))
    return value


async def _report(relaine: Routes, proposal: Proposal, **report: Any) -> None:
    """The call has been made, so the caller gets what came of it even if Relaine cannot be told."""
    try:
        await relaine.report(proposal, **report)
    except RelaineError as error:
        log.warning("%s ran, but its result was not recorded: %s", proposal.id, error)


def _as_output(value: object) -> object:
    """What a receipt cannot hold is replaced by its hash, where it has one."""
    data = value if isinstance(value, bytes) else None
    # Serialising an iterator would use it up.
    if data is None and not _may_hold_an_iterator(value):
        with suppress(ValueError, TypeError, Unrepresentable):
            output = to_jsonable_python(value)
            data = exact(output, deepest=BODY_MAX_DEPTH - 1)
            if len(data) <= _OUTPUT_MAX_BYTES:
                return output
    digest = {} if data is None else {"bytes": len(data), "sha256": hashlib.sha256(data).hexdigest()}
    return {_OMITTED: {"type": type(value).__name__, **digest}}


def _may_hold_an_iterator(value: object, depth: int = 0) -> bool:
    if isinstance(value, Iterator) or depth > BODY_MAX_DEPTH:
        return True
    if isinstance(value, BaseModel):
        value = dict(value)
    elif is_dataclass(value):
        value = [getattr(value, field.name, None) for field in fields(value)]
    if isinstance(value, Mapping):
        value = list(value.values())
    items = value if isinstance(value, list | tuple | set | frozenset) else ()
    return any(_may_hold_an_iterator(item, depth + 1) for item in items)


def _recorded_result(proposal: Proposal) -> Any:
    if proposal.status is not Status.SUCCEEDED or proposal.erased_at:
        raise no_result(proposal)
    if proposal.receipt is None:
        raise NoResult(proposal, "A person recorded that it happened, so there is no result to return.")
    if isinstance(proposal.result, dict) and set(proposal.result) == {_OMITTED}:
        raise NoResult(proposal, "Its result was too large to keep, or was not JSON.")
    return proposal.result
