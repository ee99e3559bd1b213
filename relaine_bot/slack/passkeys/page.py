"""Joins the page to the links that lead to it."""

from fastapi import APIRouter

from relaine_bot.evidence import Signer
from relaine_bot.gate.assembly import Gate
from relaine_bot.gate.deciding.passkeys import Passkeys
from relaine_bot.gate.deciding.votes import Votes
from relaine_bot.slack.cards import Cards
from relaine_bot.slack.language import Languages
from relaine_bot.slack.passkeys.offers import Offers
from relaine_bot.slack.passkeys.routes import add_page_routes
from relaine_bot.slack.passkeys.tickets import Tickets
from relaine_bot.slack.passkeys.visits import Visits
from relaine_bot.store.timers import TimerKind


class Page:
    def __init__(self, gate: Gate, review: Signer, origin: str | None) -> None:
        # There are none without an origin.
        self.routes = APIRouter(include_in_schema=False)
        self._gate = gate
        self._tickets = Tickets(gate.ledger, review)
        self._origin = origin

    def attach(self, votes: Votes, cards: Cards, languages: Languages) -> Offers:
        gate, tickets, origin = self._gate, self._tickets, self._origin
        passkeys = Passkeys(gate.ledger, gate.access, gate.clicks, gate.intake, votes)
        gate.timekeeper.handlers[TimerKind.TICKET] = tickets.forget
        if origin:
            add_page_routes(self.routes, Visits(gate, passkeys, tickets, cards, origin), languages)
        return Offers(gate, passkeys, tickets, origin)
