"""Reads a preview again before its call is sent. Calls with one target take turns, from that read to the end.

Two calls have one target where their previews make the same read.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary

from relaine_bot.actions.protocol import Outcome, PreviewFailed
from relaine_bot.domain import Proposal, Status
from relaine_bot.domain.hidden import Hidden
from relaine_bot.evidence.exact import by_value, changed_names
from relaine_bot.gate.running.previewing import read_preview
from relaine_bot.gate.running.steps import why_outdated
from relaine_bot.ledger import Ledger
from relaine_bot.logs import log
from relaine_bot.worker import RetryLater

_UNREAD = Outcome("not_sent", reason="preview_failed")
_OTHER_REPLICA_SECONDS = 0.5


class SecondLook:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        # A lease keeps other processes out, but not this one's other tasks.
        self._turns = WeakValueDictionary[str, asyncio.Lock]()

    @asynccontextmanager
    async def at(self, proposal: Proposal, hidden: Hidden | None) -> AsyncIterator[Outcome | None]:
        """Yields what a fresh claim must come to in place of being sent. None lets it go."""
        if hidden is None or not (target := proposal.frozen and proposal.frozen.preview_of):
            yield None
            return
        lease = self._ledger.writer.peers.lease(f"target {target}")
        async with self._turns.setdefault(target, asyncio.Lock()), lease as is_held:
            if not is_held:
                raise RetryLater(
                    "Another replica has a call with this target.", seconds=_OTHER_REPLICA_SECONDS
                )
            yield await self._obstacle(await self._ledger.get(proposal.id), hidden)

    async def _obstacle(self, proposal: Proposal, hidden: Hidden) -> Outcome | None:
        call, rulebook = proposal.snapshot, self._ledger.rulebook
        if proposal.status is not Status.APPROVED or why_outdated(proposal, rulebook):
            return _UNREAD  # It will get no fresh claim, so nothing is read for it.
        if await self._is_unsettled(call.preview_of):
            return Outcome("not_sent", reason="target_in_doubt")
        try:
            now = await read_preview(rulebook.action(call.action), call.params, hidden)
        except PreviewFailed:
            log.warning("preview_failed", proposal=proposal.id)
            return _UNREAD
        return Outcome("stale", now) if changed_names(by_value(call.previewed), by_value(now)) else None

    async def _is_unsettled(self, target: str | None) -> bool:
        """A call whose outcome is unknown may yet land, and the preview would not show it until then."""
        async with self._ledger.read() as tables:
            names = await tables.proposals.oldest(Status.EXECUTING, but_for_agents=True)
            names += await tables.proposals.oldest(Status.IN_DOUBT, but_for_agents=True)
        return any(it.is_open and it.snapshot.preview_of == target for it in await self._ledger.sound(names))
