"""Takes a parcel into a call: verifies it, holds it to the parameters, and lets it be acted on once."""

import asyncio

from relaine_bot.client.wire import BODY_MAX_DEPTH
from relaine_bot.domain import Refusal, Refused, Snapshot
from relaine_bot.domain.hidden import Hidden, blanked
from relaine_bot.domain.paths import Path
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import JsonObject, Trust
from relaine_bot.evidence.exact import changed_names, exact
from relaine_bot.evidence.parcels import BrokenParcel, Flaw, Packed, verify
from relaine_bot.ledger import Ledger, Transaction

_KEY_REVOKED = "A key that signed its parcel has been revoked. Its agents must make the parcel again."


async def unpacked(ledger: Ledger, parcel: JsonObject) -> tuple[JsonObject, Path]:
    """Its payload and its path. Raises `BrokenParcel` or `InvalidInput`."""
    # Another process may have just recorded a key. `require_unused` sees any revocation that comes later.
    await ledger.writer.follow()
    return await asyncio.to_thread(
        _unpacked, parcel, ledger.writer.log.trust.with_held(ledger.writer.settings)
    )


def _unpacked(parcel: JsonObject, trust: Trust) -> tuple[JsonObject, Path]:
    packed = Packed.parse(exact(parcel))
    if not verify(packed, trust).hops:
        raise BrokenParcel((), Flaw.UNSIGNED)
    try:
        params = packed.value
    except ValueError:
        params = None
    if not isinstance(params, dict):
        raise InvalidInput("A parcel's payload is the call's parameters, so it must be a JSON object.")
    exact(params, deepest=BODY_MAX_DEPTH - 1)
    return params, Path.of(packed)


def leading_to(path: Path, action: str, given: JsonObject, params: JsonObject, hidden: Hidden) -> Path:
    """For `params`, which the action made of the payload `given`. Raises `InvalidInput`."""
    changed = changed_names(given, hidden.revealed(params))
    if altered := [name for name in changed if name in given]:
        raise InvalidInput(
            f"{action} would not keep the parcel's {altered[0]} as it was signed. "
            "Have the last step hand it on in the form that the action stores."
        )
    marks = path.marks_for(action, blanked(params, hidden.places))
    return _keeping(hidden, path.model_copy(update={"defaults": tuple(changed) or None, "marks": marks}))


def revised(
    path: Path, was: Snapshot, given: JsonObject, params: JsonObject, hidden: Hidden, reviser: str
) -> Path:
    """For an edit or a renewal. It keeps the marks, since it is what becomes of the same parcel."""
    if changed_names(was.params, given):
        return _keeping(
            hidden, Path(links=path.links, edited_by=(*(path.edited_by or ()), reviser), marks=path.marks)
        )
    # The action may have gained a default since.
    defaults = (*(path.defaults or ()), *(name for name in params if name not in given))
    return _keeping(hidden, path.model_copy(update={"defaults": defaults or None}))


def _keeping(hidden: Hidden, path: Path) -> Path:
    if not hidden:
        return path
    if any(hidden.scrubbed(step.statement) != step.statement for step in path.steps):
        raise InvalidInput(
            "A statement in the parcel holds a hidden value, and is signed, so it cannot be kept."
        )
    return path.model_copy(update={"payload": None, "salt": None})


def require_unused(tx: Transaction, path: Path, replaced: str | None) -> None:
    """Under the write lock, and by the signed log. An edit takes over from the proposal that it replaces."""
    if path.has_lost_a_key(tx.memory.settings):
        raise Refused(Refusal.INVALID, _KEY_REVOKED)
    if holders := tx.memory.holders(path.marks) - {replaced}:
        detail = f"A parcel is acted on once for each action, and {min(holders)} was made from this one."
        raise Refused(Refusal.PARCEL_USED, detail)
