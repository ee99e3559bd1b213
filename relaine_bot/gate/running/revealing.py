"""Gives a runner the real values, and takes them out of what comes back. No runner knows of hiding."""

from contextlib import suppress
from dataclasses import replace

from relaine_bot.actions.protocol import Action, Outcome, PreviewFailed
from relaine_bot.domain import Proposal, Snapshot, Status
from relaine_bot.domain.hidden import Hidden
from relaine_bot.domain.payloads import PREVIEW
from relaine_bot.domain.scrubbing import BLANK, leaves
from relaine_bot.evidence import Actor, JsonObject
from relaine_bot.gate.running.steps import unclaimed
from relaine_bot.ledger import Entries, Moment

# A runner's own numbers, which a short hidden value may equal by chance.
_OURS = ("status", "exit")


async def preview(action: Action, params: JsonObject, hidden: Hidden) -> JsonObject:
    if not hidden:
        return await action.preview(params)
    try:
        shown = await action.preview(hidden.revealed(params))
    except PreviewFailed as error:
        raise PreviewFailed(hidden.scrubbed(str(error))) from None
    return _scrubbed_preview(shown, hidden)


async def send(action: Action, snapshot: Snapshot, hidden: Hidden) -> Outcome:
    if not hidden:
        return await action.send(snapshot)
    params = hidden.revealed(snapshot.params)
    real: JsonObject = {"params": params}
    if BLANK in "".join(leaves(snapshot.previewed)):
        # A runner that reads its preview again would find that it had moved, from the blank to the value.
        with suppress(PreviewFailed):
            if _scrubbed_preview(now := await action.preview(params), hidden) == snapshot.previewed:
                real["before"] = snapshot.before | {PREVIEW: [list(pair) for pair in now.items()]}
    return scrubbed(await action.send(snapshot.model_copy(update=real)), hidden)


def scrubbed(outcome: Outcome, hidden: Hidden | None) -> Outcome:
    if not hidden:
        return replace(outcome, output=None) if hidden is None else outcome
    if not isinstance(outcome.output, dict):
        return replace(outcome, output=hidden.scrubbed(outcome.output))
    # The hash of a reply that echoes a value would let guesses be tried.
    fields = ((name, value) for name, value in outcome.output.items() if name != "sha256")
    output = {
        name: it if name in _OURS and isinstance(it, int) else hidden.scrubbed(it) for name, it in fields
    }
    return replace(outcome, output=output)


def reported(output: object, hidden: Hidden | None) -> object:
    """An agent's result. Once the values are gone, nothing could tell whether it holds one."""
    is_digest = isinstance(output, dict) and "$omitted" in output
    if hidden is None or (hidden and is_digest):
        return {"$omitted": {"reason": "It may hold a hidden value."}}
    return hidden.scrubbed(output)


def lost(claimer: Actor, proposal: Proposal, at: Moment) -> Entries:
    """In the place of a claim, where the hidden values cannot be had as they were signed."""
    if proposal.status is Status.APPROVED:
        yield unclaimed(claimer, Status.FAILED, "hidden_value_lost", proposal, at)


def _scrubbed_preview(shown: JsonObject, hidden: Hidden) -> JsonObject:
    return {label: hidden.scrubbed(value) for label, value in shown.items()}
