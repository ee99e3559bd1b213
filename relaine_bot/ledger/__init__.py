"""The one way in which a proposal changes, and the one way in which a stored one comes to be believed."""

from relaine_bot.ledger.ledger import AnyStep, Ledger
from relaine_bot.ledger.steps import Alarm, Deposit, Entries, Moment, Note, PureStep, WithFacts, ending
from relaine_bot.ledger.transaction import EventKind, Transaction
from relaine_bot.ledger.verified import Bundle, Records, Verified
from relaine_bot.ledger.writer import Clock, Writer, insisting

__all__ = [
    "Alarm", "AnyStep", "Bundle", "Clock", "Deposit", "Entries", "EventKind", "Ledger", "Moment", "Note",
    "PureStep", "Records", "Transaction", "Verified", "WithFacts", "Writer", "ending", "insisting",
]  # fmt: skip
