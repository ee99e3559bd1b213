"""Keeps the audit table honest against the two things that an intruder in the database cannot reach:
this process's memory of the log, and the head kept beside the keys.

Once the log is found broken it stays so until a restart finds it whole. Faults can still be recorded,
but no head is signed, so the damage is never papered over.
"""

import asyncio
from collections.abc import Callable, Sequence

from relaine_bot.domain.states import OPEN
from relaine_bot.evidence.faults import BrokenLog
from relaine_bot.evidence.keyring import HeadFile
from relaine_bot.evidence.keys import Signer, Trust
from relaine_bot.evidence.log import Event, Follower, Head, Tip
from relaine_bot.store.connection import StoreError
from relaine_bot.store.events import Events

Listener = Callable[[list[tuple[Event, str]]], None]

_EVENTS_PER_READ = 2000


def new_follower(trust: Trust) -> Follower:
    return Follower(trust.installation, OPEN)


async def follow_log(
    follower: Follower, events: Events, trust: Trust, kept: Tip, listeners: Sequence[Listener] = ()
) -> None:
    """Bring `follower` to the end of the stored log, or raise `BrokenLog`.

    `kept` must have been read before the transaction saw the database, or it could be honestly ahead.
    """
    known = follower.tip
    stored = await events.tip() or Tip(0, trust.installation)
    if known.position == 0 and await events.has_any_before_the_first():
        raise BrokenLog(1, "something was put before it")
    if stored != known:
        while batch := await events.after(follower.tip.position, limit=_EVENTS_PER_READ):
            follower.follow(batch, kept=kept)
            for listener in listeners:
                listener(batch)
    reached = max(known.position, kept.position)
    if stored.position < reached:
        raise BrokenLog(stored.position + 1, f"it is missing, and the log had reached event {reached}")
    if stored != follower.tip or (kept.position == stored.position and kept != stored):
        raise BrokenLog(stored.position, "it is not the one that was written there")
    if stored != known or stored != kept:
        # Anyone can extend a hash chain. Only the signed head shows that Relaine did. An earlier call may
        # have followed the events and lost its connection before this, and then `kept` is still behind.
        head = await events.head()
        if head is None or head.tip != stored:
            raise BrokenLog(stored.position, "the signed head does not cover it")
        head.verify(trust)


async def read_kept_tip(head_file: HeadFile) -> Tip:
    try:
        return head_file.read().tip
    except (OSError, ValueError) as error:
        raise StoreError("The log's head, kept beside the keys, cannot be read.") from error


class Ledger:
    def __init__(self, trust: Trust, audit_signer: Signer, head_file: HeadFile) -> None:
        self.follower = new_follower(trust)
        self.fault: BrokenLog | None = None
        # Each is called with events that another process wrote. They are hints, not yet vouched for.
        self.listeners: list[Listener] = []
        self._trust = trust
        self._signer = audit_signer
        self._head_file = head_file

    async def catch_up(self, events: Events) -> Tip:
        """Check the log, at the start of a transaction. Returns the tip that the next event must follow."""
        kept = await read_kept_tip(self._head_file)
        if self.fault is None:
            try:
                await follow_log(self.follower, events, self._trust, kept, self.listeners)
                if kept.position < self.follower.tip.position:
                    # It was another replica's commit, or a crash came between the commit and the file.
                    # Nothing builds on that commit before this.
                    await self.keep(self.sign(self.follower.tip))
            except BrokenLog as fault:
                self.fault = fault
            else:
                return self.follower.tip
        # Follow on from the last event that can be trusted, which leaves the gap in plain sight.
        stored = await events.tip()
        return Tip(max(kept.position, stored.position if stored else 0), kept.hash)

    def sign(self, tip: Tip) -> Head:
        return Head.sign(tip, self._trust.installation, self._signer)

    async def keep(self, head: Head) -> None:
        try:
            await asyncio.to_thread(self._head_file.advance, head)
        except (OSError, ValueError) as error:
            raise StoreError("The log's head, kept beside the keys, cannot be written.") from error
