"""Reads a call's target for its snapshot. It takes as long as the provider does, so no lock is held."""

import asyncio
import re
import secrets
from collections import defaultdict

from relaine_bot.actions.declared import DeclaredAction
from relaine_bot.actions.protocol import Action, PreviewFailed
from relaine_bot.domain.hidden import Hidden
from relaine_bot.domain.payloads import PREVIEW, PREVIEW_OF
from relaine_bot.evidence import Actor, JsonObject, Label, Unrepresentable
from relaine_bot.evidence.exact import by_value, exact
from relaine_bot.gate.running import revealing

# Of one action, so that a batch does not flood its provider.
_READS_AT_ONCE = 8


def has_preview(action: Action) -> bool:
    return isinstance(action, DeclaredAction) and action.reader is not None


async def read_preview(action: Action, params: JsonObject, hidden: Hidden) -> JsonObject:
    """Raises `PreviewFailed`."""
    values = await revealing.preview(action, params, hidden)
    try:
        exact(values, deepest=32)
    except Unrepresentable as error:
        raise PreviewFailed("The preview holds a value that cannot be kept.") from error
    return values


class Previews:
    def __init__(self) -> None:
        self._turns = defaultdict[str, asyncio.Semaphore](lambda: asyncio.Semaphore(_READS_AT_ONCE))

    async def before(self, action: Action, params: JsonObject, hidden: Hidden, asker: Actor) -> JsonObject:
        """A snapshot's before-values. Raises `PreviewFailed`."""
        try:
            async with self._turns[action.spec.name]:
                shown = await read_preview(action, params, hidden)
        except PreviewFailed as error:
            if asker.kind == "person":
                raise
            # What follows Relaine's own first clause is the provider's, and may quote the target.
            raise PreviewFailed(re.split(r"[:.](?:\s|$)", str(error))[0] + ".") from None
        pairs = [[label, by_value(value)] for label, value in shown.items()]
        # Where nothing says what was read, it is calls with the same preview that take turns.
        target = (isinstance(action, DeclaredAction) and action.reads(params)) or [action.spec.name, pairs]
        return {
            PREVIEW: pairs,
            PREVIEW_OF: Label.CALL.digest(exact({"reads": target})),
            # An agent knows the rest of the snapshot, and could try values until the fingerprint fitted.
            "salt": secrets.token_hex(16),
        }
