"""The secret in a private link: one person's leave to do one thing on the page, once, and soon.

A ticket is sealed with a key that every replica derives, so nobody can make one by writing to the database.
A timer's row, named by its hash, says that it is unspent.
"""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from datetime import timedelta
from typing import Final

from nacl.exceptions import CryptoError
from nacl.secret import SecretBox
from nacl.utils import random

from relaine_bot.domain import Reference
from relaine_bot.evidence import Actor, Label, Record, Signer, timestamp
from relaine_bot.gate.clicks import Click
from relaine_bot.ledger import Ledger, Transaction
from relaine_bot.store.timers import Timer, TimerKind

MINUTES: Final = 5


class Ticket(Record):
    person: Actor
    # What it approves, or the code of the passkey that it removes. One that has neither enrols a passkey.
    reference: Reference | None
    removes: str | None
    expires_at: str
    nonce: str

    @property
    def click(self) -> Click:
        """A fresh one, with no card: to have read a channel minutes ago shows nothing of today."""
        return Click(self.person, self.reference)

    @property
    def row(self) -> Timer:
        return Timer(Label.TICKET.digest(self.nonce.encode()), TimerKind.TICKET)


class Tickets:
    def __init__(self, ledger: Ledger, review: Signer) -> None:
        self._ledger = ledger
        self._box = SecretBox(review.derived_key(Label.TICKET))

    async def issue(
        self, person: Actor, reference: Reference | None = None, removes: str | None = None
    ) -> str:
        async def store(tx: Transaction) -> Ticket:
            ends = timestamp(tx.now + timedelta(minutes=MINUTES))
            ticket = Ticket(
                person=person,
                reference=reference,
                removes=removes,
                expires_at=ends,
                nonce=random().hex(),
            )
            await tx.timers.set(ticket.row, ends, tx.at)
            return ticket

        ticket = await self._ledger.write(store)
        return urlsafe_b64encode(self._box.encrypt(ticket.model_dump_json().encode())).decode().rstrip("=")

    def read(self, secret: str) -> Ticket | None:
        """It asks neither the database nor Slack, so a stranger costs next to nothing."""
        try:
            return Ticket.model_validate_json(self._box.decrypt(urlsafe_b64decode(f"{secret}==")))
        except (CryptoError, ValueError):
            return None

    def has_expired(self, ticket: Ticket) -> bool:
        return ticket.expires_at <= timestamp(self._ledger.clock())

    async def is_unspent(self, ticket: Ticket) -> bool:
        async with self._ledger.read() as tables:
            return await tables.timers.due_at(ticket.row) is not None

    async def spend(self, ticket: Ticket) -> bool:
        """True for exactly one caller."""
        return await self._ledger.write(lambda tx: tx.timers.take(ticket.row))

    async def forget(self, row: Timer) -> None:
        await self._ledger.write(lambda tx: tx.timers.take_if_due(row, tx.at))
