"""Lets a caller wait for a proposal to move. Nothing depends on the wait: the stored state is the truth."""

import asyncio
import time
from collections.abc import Callable

from relaine_bot.domain import Proposal, Status
from relaine_bot.ledger import Records
from relaine_bot.worker import wait_at_most

# Every move wakes its waiters, whichever process made it. This is for when the log cannot be followed.
_POLL_SECONDS = 10.0


def is_in_others_hands(proposal: Proposal) -> bool:
    """With a reader, a person or the executor, so that its agent can only wait."""
    if proposal.status in (Status.APPROVED, Status.EXECUTING):
        return proposal.snapshot.runner != "agent"
    return proposal.status in (Status.RECEIVED, Status.PENDING)


class Waiting:
    def __init__(self, records: Records) -> None:
        self._records = records
        self._waiters: dict[str, set[asyncio.Event]] = {}
        self._is_closing = False

    async def wait(
        self, proposal_id: str, seconds: float, *, while_: Callable[[Proposal], bool] = is_in_others_hands
    ) -> Proposal:
        """The proposal as it stands when the wait is over, for either reason."""
        deadline, moved = time.monotonic() + seconds, asyncio.Event()
        waiters = self._waiters.setdefault(proposal_id, set())
        waiters.add(moved)
        try:
            while True:
                moved.clear()
                proposal, left = await self._records.get(proposal_id), deadline - time.monotonic()
                if left <= 0 or self._is_closing or not while_(proposal):
                    return proposal
                await wait_at_most(min(left, _POLL_SECONDS), moved)
        finally:
            waiters.remove(moved)
            if not waiters:
                del self._waiters[proposal_id]

    def wake(self, proposal_id: str) -> None:
        for waiter in self._waiters.get(proposal_id, ()):
            waiter.set()

    def close(self) -> None:
        """Answer everyone now, so that a stop does not wait for them."""
        self._is_closing = True
        self.wake_all()

    def wake_all(self) -> None:
        for proposal_id in self._waiters:
            self.wake(proposal_id)
