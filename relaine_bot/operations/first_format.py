"""What the first release's verifier would take for tampering, and so is never exported in its format."""

import json
from collections.abc import Iterable
from contextlib import suppress

from relaine_bot.domain import Status
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import Step
from relaine_bot.evidence.export_format import Entry


def require_first_format(entries: Iterable[Entry]) -> None:
    for entry in entries:
        if novelty := _novelty(entry):
            advice = "Export as jsonl, or choose a proposal or a period without it."
            raise InvalidInput(f"The format v1 cannot hold {entry.event.proposal_id}, {novelty}. {advice}")


def _novelty(entry: Entry) -> str | None:
    event = entry.event
    if (event.kind, event.status) == (Step.EXECUTE, Status.STALE):
        return "which went stale when its preview was read again"
    if event.kind == Step.PROPOSE and entry.sealed:
        # A damaged snapshot is exported as it is, for the verifier to find.
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            runner = json.loads(entry.sealed.payload or b"")["runner"]
            if runner in ("sql", "command", "python"):
                return f"a call of {event.action} by the {runner} runner"
    return None
