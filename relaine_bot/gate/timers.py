"""Fires stored timers. A timer row is only a hint: the signed snapshot says when a proposal expires."""

from relaine_bot.custody.canonical import timestamp
from relaine_bot.custody.faults import BrokenLink
from relaine_bot.custody.interceptor import Move
from relaine_bot.custody.links import RELAINE, Step
from relaine_bot.domain.payloads import Ending
from relaine_bot.domain.states import Status, may_follow
from relaine_bot.gate.custodian import Case, Custodian
from relaine_bot.gate.evidence import UnknownProposal
from relaine_bot.store.timers import Timer
from relaine_bot.store.writing import Store


class Timekeeper:
    def __init__(self, store: Store, custodian: Custodian) -> None:
        self._store = store
        self._custodian = custodian

    async def due(self, limit: int) -> list[Timer]:
        async with self._store.read() as tables:
            return await tables.timers.due(timestamp(self._store.clock()), limit=limit)

    async def fire(self, timer: Timer) -> None:
        try:
            await self._custodian.handle(timer.proposal_id, lambda case: _expire(case, timer))
        except (BrokenLink, UnknownProposal):
            await self._store.write(lambda tx: tx.timers.take(timer))


async def _expire(case: Case, timer: Timer) -> None:
    proposal = case.proposal
    if not await case.tx.timers.take(timer) or not may_follow(proposal.status, Step.EXPIRE, Status.EXPIRED):
        return
    if proposal.has_expired(case.tx.now):
        ending = Ending(
            reason="not_decided_in_time" if proposal.status is Status.PENDING else "not_run_in_time"
        )
        await case.advance(Move(Step.EXPIRE, RELAINE, Status.EXPIRED, ending, ending.to_json()))
    else:
        await case.tx.timers.set(timer, proposal.snapshot.expires_at)
