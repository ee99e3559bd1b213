"""A coding agent's hook, before and after a tool.

Each host runs the tool if its hook crashes or is late, so every way out but one is status 2 with a reason.
A hook runs before every tool, so only `waiting` may import the client, and it is loaded when it is needed.
"""

import json
import os
import signal
import sys
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

from relaine_bot.cli.hook import notes
from relaine_bot.cli.hook.hosts import HOSTS, Host, Json, ToolCall
from relaine_bot.errors import InvalidInput, RelaineError

WAIT_SECONDS = 45
WAIT_MAX_SECONDS = 3600
# Beyond the wait. With the default, it ends within the shortest default timeout of a host, which is 60.
GRACE_SECONDS = 10

_BLOCK = 2
# After a tool, a block would put our words in the place of its result.
_WARN = 1
_INPUT_MAX_BYTES = 64 * 2**20


def run_if_plain(arguments: list[str]) -> None:
    """Takes the line that the settings hold. Any other is left to Typer, whose errors are status 2 too."""
    match arguments:
        case [name] if name in HOSTS:
            run(HOSTS[name], WAIT_SECONDS)
        case [name, "--wait", wait] if name in HOSTS and wait.isdecimal() and int(wait) <= WAIT_MAX_SECONDS:
            run(HOSTS[name], int(wait))


def run(host: Host, wait: int) -> NoReturn:
    status = _BLOCK

    def stop(number: int, frame: object) -> None:
        late = f"Relaine did not answer within {wait + GRACE_SECONDS} seconds."
        _leave(status, late if number == signal.SIGALRM else f"The hook was stopped by signal {number}.")

    try:
        for number in (signal.SIGALRM, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM):
            signal.signal(number, stop)
        signal.alarm(wait + GRACE_SECONDS)
        call = ToolCall(host, _read_event())
        status = _WARN if call.has_run else _BLOCK
        if answer := _after(call) if call.has_run else _before(call, wait):
            print(json.dumps(answer), flush=True)
    except RelaineError as error:
        _leave(status, str(error))
    except OSError as error:
        _leave(status, f"{error.filename or 'Input or output'} failed: {error.strerror}.")
    except BaseException as error:
        # Its message could hold the token.
        _leave(status, f"The hook hit an error of its own ({type(error).__name__}).")
    os._exit(0)


def _read_event() -> Json:
    data = sys.stdin.buffer.read(_INPUT_MAX_BYTES + 1)
    if len(data) > _INPUT_MAX_BYTES:
        raise InvalidInput(f"The hook's input is over {_INPUT_MAX_BYTES:,} bytes.")
    with suppress(ValueError, RecursionError):
        if isinstance(event := json.loads(data), dict):
            return event
    raise InvalidInput("The hook's input is not a JSON object.")


def _before(call: ToolCall, wait: int) -> Json | None:
    """Returns only once the call is claimed. With no answer, the host's own permissions still apply."""
    from relaine_bot.cli.hook.envelope import is_plainly_allowed
    from relaine_bot.cli.hook.line import LET_THROUGH, Line

    line, nonce, told = Line(), os.urandom(16).hex(), None
    if line.token in json.dumps([call.params, call.label]):
        raise InvalidInput(
            "This call holds RELAINE_TOKEN, which its card and record would show. Leave it out."
        )
    if not notes.read(call.waiting_note):
        body = {"action": call.action, "params": call.params, "nonce": nonce} | line.terms(call)
        # Loading it takes about as long as Relaine takes to answer.
        told = line.post("claims", body, meanwhile=lambda: line.trust and import_module("nacl.signing"))
        if is_plainly_allowed(told, call.action, call.params, nonce, line.trust):
            line.post(f"proposals/{told['id']}/result", LET_THROUGH)
            return None

    from relaine_bot.cli.hook import waiting

    return waiting.see_through(line, call, told, nonce, wait)


def _after(call: ToolCall) -> Json | None:
    if not (note := notes.read(call.running_note(call.params))):
        return None

    from relaine_bot.cli.hook import waiting

    return waiting.report(call, note)


def _leave(status: int, reason: str) -> NoReturn:
    """At once, so that nothing on the way out can catch it or change the status."""
    try:
        shown = "".join(it if it.isprintable() or it == "\n" else ascii(it)[1:-1] for it in reason)
        os.write(2, f"relaine: {shown}\n".encode())
    finally:
        os._exit(status)
