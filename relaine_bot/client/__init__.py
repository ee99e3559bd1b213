"""What an agent imports. It reaches Relaine by HTTP alone, and loads none of the server."""

from relaine_bot.client.clients import AsyncClient, Client
from relaine_bot.client.envelope import Answered
from relaine_bot.client.errors import Expired, InDoubt, NoResult, Refused, Rejected, StillWaiting, Unreachable
from relaine_bot.client.guarding import guard
from relaine_bot.client.parcels import Parcel
from relaine_bot.client.steps import step
from relaine_bot.client.wire import Proposal
from relaine_bot.errors import RelaineError
from relaine_bot.evidence import CustodyFault

__all__ = [
    "Answered",
    "AsyncClient",
    "Client",
    "CustodyFault",
    "Expired",
    "InDoubt",
    "NoResult",
    "Parcel",
    "Proposal",
    "Refused",
    "Rejected",
    "RelaineError",
    "StillWaiting",
    "Unreachable",
    "guard",
    "step",
]
