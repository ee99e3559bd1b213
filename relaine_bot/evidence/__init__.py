"""Canonical bytes, keys, signed links and the audit chain. No database and no Slack.

The words that every layer uses are imported from here.
"""

from relaine_bot.evidence.canonical import JsonObject, Label, Record, Unrepresentable, timestamp
from relaine_bot.evidence.faults import BrokenLink, BrokenLog, CustodyFault, Defect
from relaine_bot.evidence.keys import Role, Signer, Trust
from relaine_bot.evidence.links import OPERATOR, RELAINE, Actor, Envelope, HandOff, Link, Move, Sealed, Step
from relaine_bot.evidence.log import Event, Head, Tip, check_next

__all__ = [
    "OPERATOR", "RELAINE", "Actor", "BrokenLink", "BrokenLog", "CustodyFault", "Defect", "Envelope", "Event",
    "HandOff", "Head", "JsonObject", "Label", "Link", "Move", "Record", "Role", "Sealed", "Signer", "Step",
    "Tip", "Trust", "Unrepresentable", "check_next", "timestamp",
]  # fmt: skip
