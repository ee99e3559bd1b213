"""Delivers the outbox's webhooks. A job is a lane, so a backlog of any length backs off as one.

Each endpoint has two lanes. What it has not taken goes to the back of the second, so an event that it
will never take holds up no new one. A row only names an event: what is signed is drawn from the chain.
"""

import hashlib
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from relaine_bot.actions.webhooks import CHECKPOINT, CUSTODY_FAULT, STATUS_TYPES
from relaine_bot.domain import Proposal, Status
from relaine_bot.evidence import BrokenLink, Envelope, Head, JsonObject
from relaine_bot.evidence.faults import Quarantined
from relaine_bot.evidence.log import checkpoint_text
from relaine_bot.gate.reported_faults import ReportedFault
from relaine_bot.ledger import EventKind, Ledger, Transaction
from relaine_bot.logs import log
from relaine_bot.store.outbox import Lane, Letter, Occasion, Urgency
from relaine_bot.worker import RetryLater, Worker

# So many that no lane waits for another. Each has one request under way.
_LANES_AT_ONCE = 10_000
# What is settled in one commit, and so may be sent again after a crash.
_SENT_PER_TURN, _TURN_SECONDS = 32, 1.0
_DROPPED_PER_TURN = 200


class Webhooks:
    def __init__(self, ledger: Ledger, checkpoint: Callable[[], Awaitable[Head]]) -> None:
        self._ledger = ledger
        self._checkpoint = checkpoint
        # With no endpoint the outbox is read only until what earlier ones left is gone.
        self._may_have_work = True
        # By endpoint, since what it asks holds for both of its lanes.
        self._left_alone_until: dict[str, float] = {}
        lease = ledger.writer.peers.lease
        self._worker = Worker(
            "webhooks", self._lanes, self._take_turn, at_once=_LANES_AT_ONCE, lease=lease, gives_way=True
        )

    @asynccontextmanager
    async def delivering(self) -> AsyncIterator[None]:
        self._ledger.writer.watchers.append(self._wake)
        self._worker.start()
        try:
            yield
        finally:
            await self._worker.stop()

    def _wake(self, committed: Transaction) -> None:
        if committed.announced_to:
            self._may_have_work = True
            self._worker.wake(*(Lane(Urgency.WEBHOOK, name) for name in committed.announced_to))

    async def _lanes(self, limit: int) -> list[Lane]:
        if not (self._may_have_work or self._ledger.rulebook.webhooks):
            return []
        async with self._ledger.read() as tables:
            lanes = await tables.outbox.webhook_lanes()
        self._may_have_work = bool(lanes)
        return lanes

    async def _take_turn(self, lane: Lane) -> None:
        if lane.channel not in self._ledger.rulebook.webhooks:
            await self._drop_some(lane)
        elif (left := self._left_alone_until.get(lane.channel, 0) - time.monotonic()) > 0:
            raise RetryLater("It asked for a wait, with Retry-After.", seconds=left)
        else:
            await self._send_some(lane)
        self._worker.wake(lane)

    async def _send_some(self, lane: Lane) -> None:
        async def settle(tx: Transaction) -> None:
            await tx.outbox.remove(done)
            for letter in failed:
                await tx.outbox.put_back(letter, tx.at)

        async with self._ledger.read() as tables:
            letters = await tables.outbox.first_in(lane, limit=_SENT_PER_TURN)
        done, failed, cause = list[Letter](), list[Letter](), ""
        until = time.monotonic() + _TURN_SECONDS
        for letter in letters:
            # A reload may have re-keyed or removed it meanwhile.
            webhook = self._ledger.rulebook.webhooks.get(lane.channel)
            if not (message := await self._message(letter)):
                log.warning("not_delivered", webhook=lane.channel, cause="No verified link bears it out.")
                done.append(letter)
            elif not webhook:
                break
            elif trouble := await webhook.send(*message):
                failed.append(letter)
                cause = trouble.cause
                if trouble.wait_seconds:
                    self._left_alone_until[lane.channel] = time.monotonic() + trouble.wait_seconds
                if trouble.is_down:
                    break
            else:
                done.append(letter)
            if time.monotonic() > until:
                break
        if letters:
            await self._ledger.writer.insist(settle, patient=True)
        if failed and not done:
            raise RetryLater(cause)
        if failed:
            # It is alive, so the lane's wait does not grow.
            log.warning("will_retry", worker="webhooks", job=lane, cause=cause)

    async def _drop_some(self, lane: Lane) -> None:
        """Its endpoint has left the file."""

        async def drop(tx: Transaction) -> int:
            if is_disputed or tx.log_fault or lane.channel in await tx.subscribers():
                raise RetryLater("This process's file does not declare it, but another's may.")
            await tx.outbox.remove(letters := await tx.outbox.first_in(lane, limit=_DROPPED_PER_TURN))
            return len(letters)

        is_disputed = await self._ledger.writer.peers.any_holds_other_rules(self._ledger.rulebook.hash)
        if dropped := await self._ledger.writer.write(drop, patient=True):
            log.warning("webhooks_dropped", webhook=lane.channel, events=dropped)

    async def _message(self, letter: Letter) -> tuple[str, bytes] | None:
        """Its id and its body."""
        if not (occasion := Occasion.read(letter.about)):
            return None
        kind, seed, at = letter.topic, f"{letter.topic} {letter.about}", occasion.at
        data: JsonObject
        if kind == CHECKPOINT:
            data = {"checkpoint": checkpoint_text(await self._checkpoint())}
        elif kind == CUSTODY_FAULT:
            data = await self._fault(occasion)
        else:
            chain, is_quarantined = await self._chain(occasion.proposal_id)
            reached = (it.link for it in chain.hand_offs if it.link.log_position == occasion.position)
            if is_quarantined and kind == STATUS_TYPES[Status.QUARANTINED]:
                data = _data(chain) | {"status": Status.QUARANTINED}
            elif (link := next(reached, None)) and kind == STATUS_TYPES[Status(link.status)]:
                chain = chain.before(link.position + 1)
                data, seed, at = _data(chain), chain.hand_offs[-1].hash, link.at
            else:
                return None
        body = json.dumps({"type": kind, "timestamp": at, "data": data}, separators=(",", ":"))
        return f"msg_{hashlib.sha256(seed.encode()).hexdigest()[:32]}", body.encode()

    async def _fault(self, occasion: Occasion) -> JsonObject:
        async with self._ledger.read() as tables:
            found = await tables.events.at(occasion.position)
        event = found if found and found.kind in (EventKind.CUSTODY_FAULT, EventKind.PARCEL_FAULT) else None
        chain, is_quarantined = await self._chain(occasion.proposal_id)
        data = _data(chain) | ({"status": Status.QUARANTINED} if is_quarantined else {})
        if event and event.kind == EventKind.PARCEL_FAULT:
            data["parcel"] = ReportedFault.of(event)._asdict()
        return data | {"reason": event and event.reason, "task_id": event and event.task_id}

    async def _chain(self, proposal_id: str) -> tuple[Envelope, bool]:
        """As far as it verifies, and whether it ends in quarantine."""
        try:
            async with self._ledger.read() as tables:
                stored = await tables.chains.load(proposal_id)
            return self._ledger.writer.verified.replay(proposal_id, stored).envelope, False
        except BrokenLink as fault:
            return fault.verified, isinstance(fault, Quarantined)


def _data(chain: Envelope) -> JsonObject:
    proposal = Proposal.replay(chain) if chain.hand_offs else None
    return {
        "id": chain.proposal_id or None,
        "action": proposal.frozen.action if proposal and proposal.frozen else None,
        "status": proposal and proposal.status,
        "fingerprint": proposal and proposal.fingerprint,
    }
