"""What the doors for a model's tools share: a tool's name as an action, and words for a model."""

import hashlib
import json
import re

from relaine_bot.client.errors import InDoubt, StillWaiting
from relaine_bot.client.wire import Proposal
from relaine_bot.domain.hidden import blanked, replaced, value_at
from relaine_bot.domain.spelling import ACTION_NAME_PATTERN
from relaine_bot.errors import RelaineError, SettingsError
from relaine_bot.evidence import JsonObject
from relaine_bot.evidence.exact import changed_names

_PREFIX_MAX_LENGTH = 40
_STEM_LENGTH = 100


def checked_prefix(typed: str) -> str:
    """With a dot after it, unless it ends in a separator of its own."""
    prefix = typed.strip()
    if prefix and not (re.fullmatch(ACTION_NAME_PATTERN, prefix) and len(prefix) <= _PREFIX_MAX_LENGTH):
        raise SettingsError(
            f"A prefix has up to {_PREFIX_MAX_LENGTH} unaccented letters, digits and _ . : / -, "
            "and starts with a letter or a digit."
        )
    return f"{prefix}." if prefix[-1:].isalnum() else prefix


def action_name(prefix: str, tool: str) -> str:
    """A name that no action may have gets a hash too, so that two tools never share an approval."""
    name = prefix + tool
    if re.fullmatch(ACTION_NAME_PATTERN, name):
        return name
    stem = re.sub(r"[^A-Za-z0-9_.:/-]|^[.:/-]|^$", "_", name)[:_STEM_LENGTH]
    return f"{stem}:{hashlib.sha256(name.encode(errors='surrogatepass')).hexdigest()[:16]}"


def explained(error: RelaineError) -> str:
    """Why there is no result, and what a model should do about it."""
    if isinstance(error, StillWaiting):
        return f"{error} Make the same call again, with the same arguments, to go on waiting."
    if isinstance(error, InDoubt):
        return f"{error} It may have happened, so do not try it again. A person has been asked to check."
    return str(error)


def with_own_values(asked: JsonObject, approved: Proposal) -> JsonObject:
    """Its parameters, with the caller's values standing in for those that only a claim reveals."""
    own = {place: value_at(asked, place) for place in map(tuple, approved.hidden)}
    return replaced(approved.params or {}, own)


def edit_notice(asked: JsonObject, approved: Proposal) -> str | None:
    """Without it, a model would believe that its own arguments had run."""
    if not approved.supersedes:
        return None
    places = [tuple(place) for place in approved.hidden]
    asked, ran = blanked(asked, places), blanked(approved.params or {}, places)
    changes = [
        f"{name} is now {json.dumps(ran[name], ensure_ascii=False)}" if name in ran else f"{name} was removed"
        for name in dict.fromkeys(
            [*changed_names(asked, ran), *(at[0] for at in places if at[0] in approved.changes)]
        )
    ]
    return f"A person edited this call before approving it: {'; '.join(changes)}." if changes else None
