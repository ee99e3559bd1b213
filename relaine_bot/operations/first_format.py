"""What the first release's verifier would take for tampering, and so is never exported in its format."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import product

from pydantic_core import from_json

from relaine_bot.domain import Snapshot, Status
from relaine_bot.domain.formats import why_v2
from relaine_bot.domain.ids import is_grant_id
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import Step, Unrepresentable
from relaine_bot.evidence.canonical import canonical
from relaine_bot.evidence.exact import exact
from relaine_bot.evidence.export_format import Entry


def require_first_format(entries: Iterable[Entry]) -> None:
    # Most payloads are salted, so any more telling reason comes first.
    for check, entry in product((_novelty, _salted), entries):
        if novelty := check(entry):
            advice = "Export as jsonl, or choose a proposal or a period without it."
            raise InvalidInput(f"The format v1 cannot hold {entry.event.proposal_id}, {novelty}. {advice}")


def _salted(entry: Entry) -> str | None:
    with suppress(ValueError, AttributeError):
        if entry.sealed and from_json(entry.sealed.payload or b"").get("salt"):
            return "which is salted"
    return None


def _novelty(entry: Entry) -> str | None:
    event, payload = entry.event, entry.sealed.payload if entry.sealed else None
    if event.kind == Step.RULE and is_grant_id(str(event.actor).removeprefix("rule:")):
        return "which a grant approved"
    if entry.erasure or event.kind == Step.ERASE:
        return "which was erased"
    try:
        value = from_json(payload or b"")
        is_spelt = payload == exact(value)
        call = Snapshot.model_validate_json(payload or b"") if event.kind == Step.PROPOSE else None
    except (ValueError, InvalidInput):
        return None  # Damage is exported as it is, for the verifier to find.
    if call and (why := why_v2(call)):
        return f"which {why}"
    if (event.kind, event.status) == (Step.EXECUTE, Status.STALE):
        return "which went stale when its preview was read again"
    # That verifier may encode a payload again, and would then find it forged.
    with suppress(Unrepresentable):
        is_spelt = is_spelt and payload != canonical(value)
    return "whose order of keys or exact numbers were signed" if is_spelt else None
