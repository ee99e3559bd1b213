"""Keeps the second half of a double click from deciding anything.

The first half makes Slack redraw: a card shrinks, an answer pushes the channel up, a view opens. An app
has no say in what then lies under the pointer. So a press decides nothing if it comes too soon after the same
person's last for them to have read it. Slack's own stamps measure that, whatever the delay on the way here.
"""

import asyncio
from contextlib import suppress

from relaine_bot.domain import Refusal, Refused
from relaine_bot.gate.assembly import Gate
from relaine_bot.slack.payloads import Interaction
from relaine_bot.slack.views.blocks import Button, Modal
from relaine_bot.store.connection import StoreError
from relaine_bot.wording import N_, _

_DOUBLE_CLICK_MILLISECONDS = 1000
_NOT_COUNTED = N_(
    "That click came within a second of your last, and may have hit something that had just "
    "moved, so it was not counted. If you meant it, press again."
)
_ONLY_SHOW = (
    Button.OPEN,
    Button.APPROVE_SIMILAR,
    Button.EDIT,
    Button.REJECT_WITH_REASON,
    Button.REJECT_THE_REST,
    Button.ADD_REASON,
    Button.ANSWER,
    Button.FILL_IN,
    Button.SWITCH_FORM,
    Button.OLDER,
    Button.REFRESH,
    Button.PASSKEY,
    Button.ASK,
    Button.MORE_ACTIONS,
)


class Presses:
    def __init__(self, gate: Gate) -> None:
        self._ledger = gate.ledger
        self._clicks = gate.clicks
        self._noting: set[asyncio.Task[None]] = set()

    async def require_deliberate(self, act: Interaction) -> None:
        """Raises `Refused`, which has then been recorded. A refused press starts the wait again."""
        # Slack does not stamp a submission, and redraws nothing behind one.
        stamp = act.actions[0].action_ts if act.actions else None
        at, person = round(1000 * (stamp or self._ledger.clock().timestamp())), act.user.id
        is_hasty = False
        if _decides(act):
            async with self._ledger.read() as tables:
                is_hasty = abs(at - await tables.presses.last(person)) < _DOUBLE_CLICK_MILLISECONDS
        if stamp:
            # Nobody waits for this, so that it shares the commit of whatever the press does.
            noting = asyncio.create_task(self._note(person, at))
            self._noting.add(noting)
            noting.add_done_callback(self._noting.discard)
        if is_hasty:
            async with self._clicks.recorded(act.click):
                raise Refused(Refusal.DOUBLE_CLICK, _(_NOT_COUNTED))

    async def _note(self, person: str, at: int) -> None:
        # The press itself meets the same failure, and tells of it.
        with suppress(StoreError):
            await self._ledger.writer.write(lambda tx: tx.presses.note(person, at), patient=True)


def _decides(act: Interaction) -> bool:
    """Of the submissions, these need nothing typed, and so can decide what has not been read."""
    if act.actions:
        return act.button not in _ONLY_SHOW
    return act.view is not None and act.view.callback_id in (Modal.APPROVE, Modal.REJECT_THE_REST)
