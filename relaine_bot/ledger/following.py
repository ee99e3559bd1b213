"""Keeps the audit table honest against the two things that an intruder in the database cannot reach:
this process's memory of the log, and the head kept beside the keys.

Once the log is found broken it stays so until a restart finds it whole. Faults can still be recorded,
but no head is signed, so the damage is never papered over.
"""

import asyncio
from collections.abc import Callable, Mapping, Sequence

from relaine_bot.domain import Purchase, Snapshot
from relaine_bot.domain.payloads import Remains
from relaine_bot.evidence import BrokenLog, Event, Head, Label, Signer, Step, Tip, Trust, check_next
from relaine_bot.evidence.keyring import HeadFile, head_trouble
from relaine_bot.ledger.memory import Memory
from relaine_bot.ledger.subscribers import Subscribers
from relaine_bot.store.connection import StoreError
from relaine_bot.store.reading import Tables

Listener = Callable[[list[tuple[Event, str]]], None]

_EVENTS_PER_READ = 2000


class FollowedLog:
    def __init__(self, trust: Trust, audit_signer: Signer, head_file: HeadFile) -> None:
        self.trust = trust
        self.memory = Memory(trust.installation)
        self.fault: BrokenLog | None = None
        # Each is called with events that another process wrote. They are hints, not yet vouched for.
        self.listeners: list[Listener] = []
        self.subscribers = Subscribers()
        self._signer = audit_signer
        self._head_file = head_file
        self._has_followed = False

    async def catch_up(self, tables: Tables) -> Tip:
        """Check the log, at the start of a transaction. Returns the tip that the next event must follow."""
        kept = (await read_kept_head(self._head_file)).tip
        if self.fault is None:
            try:
                if not (self._has_followed and self.memory.tip == kept == await tables.events.tip()):
                    await follow_log(self.memory, tables, self.trust, kept, self.listeners)
                    self._has_followed = True
                if kept.position < self.memory.tip.position:
                    # It was another replica's commit, or a crash came between the commit and the file.
                    # Nothing builds on that commit before this.
                    await self.keep(self.sign(self.memory.tip))
            except BrokenLog as fault:
                self.fault = fault
            else:
                return self.memory.tip
        # Follow on from the last event that can be trusted, which leaves the gap in plain sight.
        stored = await tables.events.tip()
        return Tip(max(kept.position, stored.position if stored else 0), kept.hash)

    def sign(self, tip: Tip) -> Head:
        return Head.sign(tip, self.trust.installation, self._signer)

    async def keep(self, head: Head) -> None:
        try:
            await asyncio.to_thread(self._head_file.advance, head)
        except (OSError, ValueError) as error:
            raise StoreError(head_trouble(error)) from error


async def follow_log(
    memory: Memory, tables: Tables, trust: Trust, kept: Tip, listeners: Sequence[Listener] = ()
) -> None:
    """Bring `memory` to the end of the stored log, or leave it as it was and raise `BrokenLog`.

    `kept` must have been read before the transaction saw the database, or it could be honestly ahead.
    """
    known, events = memory.tip, tables.events
    stored = await events.tip() or Tip(0, trust.installation)
    if known.position == 0 and await events.has_any_before_the_first():
        raise BrokenLog(1, "something was put before it")
    if stored == known == kept and not known.position:
        return
    with memory.attempt():
        while page := await events.after(memory.tip.position, limit=_EVENTS_PER_READ):
            await _take_in(page, memory, tables, kept)
            for listener in listeners:
                listener(page)
        reached = max(known.position, kept.position)
        if stored.position < reached:
            raise BrokenLog(stored.position + 1, f"it is missing, and the log had reached event {reached}")
        if stored != memory.tip or (kept.position == stored.position and kept != stored):
            raise BrokenLog(stored.position, "it is not the one that was written there")
        # Anyone can extend a hash chain. Only the signed head shows that Relaine did.
        head = await events.head()
        if head is None or head.tip != stored:
            raise BrokenLog(stored.position, "the signed head does not cover it")
        head.verify(trust)


async def _take_in(page: list[tuple[Event, str]], memory: Memory, tables: Tables, kept: Tip) -> None:
    priced = [event for event, _ in page if event.kind in (Step.PROPOSE, Step.ERASE)]
    await read_prices({str(event.proposal_id): str(event.link_hash) for event in priced}, memory, tables)
    for event, stored_hash in page:
        check_next(memory.tip, event, stored_hash)
        if kept.position == event.position and kept.hash != stored_hash:
            raise BrokenLog(kept.position, "it is not the one named by the head kept beside the keys")
        memory.accept(event, stored_hash)


async def read_prices(link_hashes: Mapping[str, str], memory: Memory, tables: Tables) -> None:
    """From these links' snapshots, or their remains. The log vouches for the links, so hashes are enough."""
    snapshots = await tables.chains.snapshots(list(link_hashes)) if link_hashes else {}
    for proposal_id, link_hash in link_hashes.items():
        link, payload = snapshots.get(proposal_id, ("", ""))
        named = f'"output_hash":"{Label.SNAPSHOT.digest(payload.encode())}"'
        if Label.LINK.digest(link.encode()) != link_hash or named not in link:
            await _read_remains(proposal_id, link_hash, memory, tables)
        else:
            may_cost = '"cost":' in payload
            offer = Purchase.offered_by(Snapshot.model_validate_json(payload)) if may_cost else None
            memory.price(proposal_id, offer)


async def _read_remains(proposal_id: str, link_hash: str, memory: Memory, tables: Tables) -> None:
    for sealed in await tables.chains.load(proposal_id):
        named = f'"output_hash":"{Label.PAYLOAD.digest(sealed.payload or b"")}"'.encode()
        if sealed.hash == link_hash and sealed.payload and named in sealed.body:
            call = Remains.model_validate_json(sealed.payload).snapshot
            memory.price(proposal_id, Purchase.offered_by(call) if call else None)
            return
    memory.price(proposal_id, await tables.purchases.get(proposal_id), unread=link_hash)


async def read_kept_head(head_file: HeadFile) -> Head:
    """A wait for its lock is left to a thread, so that whoever holds it cannot stop the event loop."""
    try:
        try:
            return head_file.read(patience=0)
        except BlockingIOError:
            return await asyncio.to_thread(head_file.read)
    except (OSError, ValueError) as error:
        raise StoreError(head_trouble(error)) from error
