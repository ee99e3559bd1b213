"""`relaine run`: a command that waits for approval, and then runs once.

It asks with no key, so it joins an identical proposal that is open and never one that has ended. Only a
command that this process started gives its exit status: a recorded result is never passed off as one.
"""

import json
import os
from contextlib import suppress

from relaine_bot.client.clients import Client
from relaine_bot.client.command.call import Call
from relaine_bot.client.command.process import Interrupted, Signals
from relaine_bot.client.errors import InDoubt, Refused, no_result, require_action
from relaine_bot.client.routes import is_paused, is_yours_to_claim
from relaine_bot.client.wire import ONLY_THE_COMMAND, Proposal
from relaine_bot.domain import Refusal, Status, visible
from relaine_bot.errors import InvalidInput, RelaineError
from relaine_bot.evidence import JsonObject

__all__ = ["Call", "run"]

_STOPS = (RelaineError, OSError, UnicodeError, Interrupted)


def run(call: Call, *, action: str, why: str, timeout_seconds: float) -> int | None:
    """Returns the status that a shell would give. None where nothing ran, and it has said why."""
    signals = Signals()
    try:
        with Client() as relaine:
            with signals.interruptible():
                asked = call.params()
            if relaine.address.token in json.dumps([asked, why]):
                raise InvalidInput(
                    "The card would show RELAINE_TOKEN. Leave it out of the command and files."
                )
            proposal = relaine.propose(
                action,
                asked,
                rationale=why,
                timeout_seconds=timeout_seconds,
                note=ONLY_THE_COMMAND,
                runner="agent",
            )
            return _carry_out(relaine, _claimed(relaine, proposal, action, signals), call, asked, signals)
    except _STOPS as error:
        _say(f"{error} Nothing ran here.")
        return None


def _approved(relaine: Client, proposal: Proposal, signals: Signals) -> Proposal:
    # Whoever has claimed it may have been killed, and then no result would come.
    if proposal.status is not Status.EXECUTING:
        try:
            with signals.interruptible():
                if proposal.status is Status.PENDING:
                    _say(f"{proposal.id} is waiting for approval in Slack.")
                if is_paused(proposal):
                    _say(f"{proposal.id} is waiting. {proposal.reason}")
                proposal = relaine.wait(proposal)
        except Interrupted:
            _withdraw(relaine, proposal)
            raise
    if not is_yours_to_claim(proposal):
        raise _not_ours(proposal)
    return proposal


def _withdraw(relaine: Client, proposal: Proposal) -> None:
    try:
        # A person's edit may have taken its place.
        _say(f"{relaine.withdraw(relaine.wait(proposal, timeout=0)).id} was withdrawn.")
    except RelaineError as error:
        _say(f"{proposal.id} could not be withdrawn. {error}")


def _claimed(relaine: Client, proposal: Proposal, action: str, signals: Signals) -> Proposal:
    claimed = None
    while claimed is None:
        require_action(proposal := _approved(relaine, proposal, signals), action)
        try:
            claimed = relaine.claim(proposal)
        except Refused as refused:
            if refused.status != 409:
                raise
            # Another job won, the claim ended it, or it was paused. The proposal now tells what to do.
            if is_yours_to_claim(proposal := relaine.get(proposal)) and refused.code != Refusal.PAUSED:
                raise
    if proposal.supersedes:
        # Not from the claim, which reveals hidden values.
        _say(f"A person edited it. {proposal.id} approves: {(proposal.params or {}).get('command')}")
    return claimed


def _not_ours(proposal: Proposal) -> RelaineError:
    if proposal.status is Status.EXECUTING:
        return RelaineError(f"Another job has claimed {proposal.id}, and has not reported how it ended.")
    if proposal.status is Status.IN_DOUBT:
        return InDoubt(proposal, "Another job may have run it. Someone must settle its card first.")
    if isinstance(proposal.result, dict) and "exit" in proposal.result:
        return RelaineError(f"Another job ran {proposal.id}, and it exited with {proposal.result['exit']}.")
    return no_result(proposal)


def _carry_out(relaine: Client, claimed: Proposal, call: Call, asked: JsonObject, signals: Signals) -> int:
    try:
        # After the claim, so that the files are read as late as can be.
        with signals.interruptible():
            words = call.approved_words(asked, claimed.params or {})
        ended = signals.run(words)
    except _STOPS as error:
        _report(relaine, claimed, {"ran": False, "error": visible(f"Nothing ran. {error}")})
        raise
    output = {"exit": ended} if ended >= 0 else {"exit": 128 - ended, "signal": -ended}
    _report(relaine, claimed, output)
    return output["exit"]


def _report(relaine: Client, claimed: Proposal, output: JsonObject) -> None:
    try:
        relaine.report(claimed, ok=output.get("exit") == 0, output=output)
    except RelaineError as error:
        _say(f"The outcome of {claimed.id} was not recorded, so it will be in doubt. {error}")


def _say(message: str) -> None:
    """Unbuffered, so that a terminal that has hung up changes neither the outcome nor the exit status."""
    with suppress(OSError):
        os.write(2, f"relaine: {visible(message)}\n".encode())
