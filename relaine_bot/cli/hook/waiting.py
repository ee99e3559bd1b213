"""A call that a rule did not plainly allow, taken through the client from the wait to the report."""

import hashlib
import json
import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from relaine_bot.cli.hook import notes
from relaine_bot.cli.hook.hosts import Json, ToolCall
from relaine_bot.cli.hook.line import LET_THROUGH, Line
from relaine_bot.client import Client
from relaine_bot.client.envelope import check_envelope
from relaine_bot.client.errors import NoResult, Refused, no_result, require_action
from relaine_bot.client.routes import is_paused, is_yours_to_claim
from relaine_bot.client.tool_calls import edit_notice, explained, with_own_values
from relaine_bot.client.wire import Claimed, Proposal
from relaine_bot.domain import Status
from relaine_bot.domain.states import OPEN
from relaine_bot.errors import RelaineError
from relaine_bot.evidence.exact import by_value, is_same

# A call made again within this time is a second try, and hears how the first ended.
_SECOND_TRY_SECONDS = 600
_REPORT_PATIENCE_SECONDS = 5


def see_through(line: Line, call: ToolCall, told: Json | None, nonce: str, wait: int) -> Json | None:
    """`told` is what `POST /v1/claims` said. It is None where an earlier try left a note."""
    first = None if told is None else Claimed.model_validate(told)
    if first and first.envelope:
        with _failing(first), _client(line) as relaine:
            check_envelope(first, first, nonce, relaine.address.trust)
            return _let_through(relaine, call, first)
    with _client(line) as relaine:
        try:
            claimed = _claim(relaine, call, _own_proposal(relaine, line, call, first), wait)
        except RelaineError as error:
            raise RelaineError(explained(error)) from error
        with _failing(claimed):
            return _let_through(relaine, call, claimed)


@contextmanager
def _failing(claimed: Claimed) -> Iterator[None]:
    """A call that is blocked after its claim did not run, and must not become a doubt."""
    try:
        yield
    except Exception as error:
        with suppress(RelaineError):
            failure = {"ok": False, "output": {"error": type(error).__name__}}
            Line().post(f"proposals/{claimed.id}/result", failure)
        raise


def report(call: ToolCall, note: Json) -> Json | None:
    """Only the size and the hash of the tool's output are kept, since a receipt is for ever."""
    response = call.event.get("tool_response", call.event.get("error"))
    ok = call.host.went_well(call.event, response if isinstance(response, dict) else {})
    data = json.dumps(response).encode()
    output: Json = {"bytes": len(data), "sha256": hashlib.sha256(data).hexdigest()}
    if ok and not call.host.tells_outcome(call):
        output["outcome_known"] = False
    if note["edited_to"] not in (None, _digest(call, call.params)) and call.host.tells_what_ran:
        ok, output = None, {"error": f"{call.host.title} ran it with other values than the edited ones."}
    notes.remove(*note["copies"])
    with _client(Line()) as relaine:
        ran = relaine.report(note["id"], ok=ok, output=output, patience=_REPORT_PATIENCE_SECONDS)
    asked = (ran.params or {}) | {name: change.before for name, change in ran.changes.items()}
    return call.host.mention(notice) if (notice := edit_notice(asked, ran)) else None


def _client(line: Line) -> Client:
    # As `Line` does, it reads no project's `.env` and uses no proxy.
    os.chdir("/")
    os.environ["no_proxy"] = "*"
    return Client(line.url, line.token, trust=line.trust)


def _own_proposal(relaine: Client, line: Line, call: ToolCall, joined: Proposal | None) -> Proposal:
    if joined is None and (note := notes.read(call.waiting_note)):
        with suppress(Refused):
            earlier = relaine.wait(note["id"], timeout=0)
            is_second_try = time.time() < note["at"] + _SECOND_TRY_SECONDS
            if earlier.status in (Status.PENDING, Status.APPROVED) or (
                is_second_try and _was_refused(earlier)
            ):
                return earlier
    terms: Json = {**line.terms(call), "runner": "agent"}
    joined = joined or relaine.propose(call.action, call.params, **terms)
    # The server joins calls by their parameters. One for another folder, or already let through, is not this.
    if joined.status is Status.EXECUTING or joined.note != call.place:
        return relaine.propose(call.action, call.params, key=secrets.token_hex(16), **terms)
    return joined


def _was_refused(proposal: Proposal) -> bool:
    return proposal.status not in (*OPEN, Status.SUCCEEDED, Status.FAILED)


def _claim(relaine: Client, call: ToolCall, proposal: Proposal, wait: int) -> Claimed:
    if proposal.status is Status.PENDING or is_paused(proposal):
        notes.write(call.waiting_note, id=proposal.id, at=time.time())
    proposal = relaine.wait(proposal, timeout=wait)
    if proposal.status is Status.PENDING or is_paused(proposal):
        notes.write(call.waiting_note, id=proposal.id, at=time.time())
        raise no_result(proposal)
    notes.remove(notes.digest(call.waiting_note))
    if not is_yours_to_claim(proposal):
        raise NoResult(proposal) if proposal.status is Status.EXECUTING else no_result(proposal)
    try:
        _answer(call, proposal, with_own_values(call.params, proposal))
    except NoResult as misfit:
        raise NoResult(relaine.withdraw(proposal), misfit.reason) from misfit
    claimed = relaine.claim(proposal)
    assert isinstance(claimed, Claimed)
    return claimed


def _let_through(relaine: Client, call: ToolCall, claimed: Claimed) -> Json | None:
    params = claimed.params or {}
    answer = _answer(call, claimed, params)
    # With no card, nobody is waiting to read how it went.
    if not any(json.loads(item.link)["status"] == Status.PENDING for item in claimed.envelope):
        relaine.report(claimed, **LET_THROUGH, patience=0)
        return answer
    names = {call.running_note(call.params), call.running_note(params)}
    edited_to = _digest(call, params) if answer else None
    for name in names:
        notes.write(name, id=claimed.id, edited_to=edited_to, copies=[notes.digest(it) for it in names])
    return answer


def _answer(call: ToolCall, approved: Proposal, params: Json) -> Json | None:
    """What has the host run `params`. Raises `NoResult` where nothing can."""
    require_action(approved, call.action)
    if is_same(by_value(params), by_value(call.params)):
        return None
    notice = edit_notice(call.params, approved) or "Relaine filled in this call's defaults."
    if answer := call.takes_object and call.host.rewrite(call, params, notice):
        return answer
    raise NoResult(
        approved, f"{notice} {call.host.title} cannot be made to run that. Make that call instead."
    )


def _digest(call: ToolCall, params: Json) -> str:
    return notes.digest(call.running_note({}) + json.dumps(by_value(params)))
