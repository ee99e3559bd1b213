"""The grants that have not been ended. The log's memory says which, and how often each has been used."""

from contextlib import suppress
from typing import NamedTuple

from relaine_bot.domain import UnknownProposal
from relaine_bot.domain.grants import Grant
from relaine_bot.domain.ids import origin_of
from relaine_bot.evidence import Actor, BrokenLink
from relaine_bot.ledger.memory import Memory
from relaine_bot.ledger.transaction import EventKind, Transaction
from relaine_bot.ledger.verified import Book
from relaine_bot.policy.rulebook import Rulebook
from relaine_bot.store.outbox import Letter, Topic
from relaine_bot.store.timers import Timer, TimerKind


class Standing(NamedTuple):
    grant: Grant
    used: int
    # Where it has been ended: the reason, and the actor as the log names one.
    ended: tuple[str, str] | None = None

    @property
    def left(self) -> int:
        return self.grant.bounds.calls - self.used


async def standing_grants(book: Book, memory: Memory, action: str | None = None) -> list[Standing]:
    """Oldest first, but for any whose record does not verify."""
    found = []
    for name, used in memory.grants(action).items():
        with suppress(BrokenLink, UnknownProposal):
            if grant := Grant.of(await book.replay(origin_of(name))):
                found.append(Standing(grant, used))
    return found


def has_its_rule(grant: Grant, rulebook: Rulebook) -> bool:
    call = grant.origin.snapshot
    is_kept = any(rule.hash == grant.rule for rule in rulebook.config.rules)
    return is_kept and rulebook.action(call.action).definition == call.definition


async def end_grant(tx: Transaction, grant_id: str, by: Actor, reason: str) -> bool:
    """False where it had been ended already."""
    await tx.timers.take(Timer(grant_id, TimerKind.GRANT))
    if not tx.memory.has_grant(grant_id):
        return False
    if tx.log_fault:
        raise tx.log_fault
    await tx.record(EventKind.GRANT_END, by, proposal_id=origin_of(grant_id), reason=reason)
    await tx.send(Letter(grant_id, Topic.GRANT))
    return True
