"""Opening a link, which changes nothing, and using it, which spends it. Both ask afresh who may do what."""

import asyncio
from contextlib import suppress

from relaine_bot.domain.people import DirectoryUnavailable, is_group
from relaine_bot.evidence import JsonObject
from relaine_bot.gate.assembly import Gate
from relaine_bot.gate.deciding.passkeys import Passkeys
from relaine_bot.operations.reports.markup import Markup
from relaine_bot.slack.cards import Cards
from relaine_bot.slack.exchange import explain
from relaine_bot.slack.language import Languages
from relaine_bot.slack.passkeys import screens
from relaine_bot.slack.passkeys.drawing import drawn
from relaine_bot.slack.passkeys.screens import Screen
from relaine_bot.slack.passkeys.tickets import Ticket, Tickets
from relaine_bot.slack.views import notices
from relaine_bot.slack.views.blocks import Block, Message
from relaine_bot.slack.views.bursts import mentioned

# Names are not worth holding the page for, since an id can stand for one.
_NAMES_SECONDS = 2.0


class Visits:
    def __init__(self, gate: Gate, passkeys: Passkeys, tickets: Tickets, cards: Cards, origin: str) -> None:
        self._ledger = gate.ledger
        self._access = gate.access
        self._passkeys = passkeys
        self._tickets = tickets
        self._cards = cards
        self._origin = origin
        self._languages = Languages(gate.ledger, gate.access.directory)

    async def answer(self, secret: str, credential: JsonObject | None) -> Screen:
        if (ticket := self._tickets.read(secret)) is None:
            return screens.unreadable(404)
        with await self._languages.of(ticket.person.id):
            if self._tickets.has_expired(ticket):
                return screens.expired(ticket)
            try:
                return await (self._open(ticket) if credential is None else self._use(ticket, credential))
            except Exception as error:
                told = await self._drawn(explain(error).blocks)
                return screens.refused(error, told, ticket, is_spent=credential is not None)

    async def _open(self, ticket: Ticket) -> Screen:
        if not await self._tickets.is_unspent(ticket):
            return screens.used(ticket)
        user, nonce, passkeys = ticket.person.id, bytes.fromhex(ticket.nonce), self._passkeys
        name = (await self._access.member(ticket.person)).name or user
        if ticket.removes:
            options = passkeys.removal_options(user, ticket.removes, self._origin, nonce)
            return screens.to_remove(ticket.removes, options)
        if ticket.reference is None:
            return screens.to_enrol(name, passkeys.creation_options(user, name, self._origin, nonce))
        proposal = await passkeys.to_show(ticket.click)
        card = await self._drawn((await self._cards.of_one(proposal, user)).view()["blocks"])
        options = passkeys.request_options(user, proposal.reference.fingerprint, self._origin)
        return screens.to_approve(proposal, card, name, options)

    async def _use(self, ticket: Ticket, credential: JsonObject) -> Screen:
        if not await self._tickets.spend(ticket):
            return screens.used(ticket)
        nonce = bytes.fromhex(ticket.nonce)
        if ticket.removes:
            await self._passkeys.remove(ticket.person, ticket.removes, self._origin, nonce, credential)
            return screens.removed(ticket.removes)
        if ticket.reference is None:
            proposal = await self._passkeys.enrol(ticket.person, self._origin, nonce, credential)
            return screens.enrolled(proposal, await self._drawn(notices.proposed(proposal).blocks))
        proposal = await self._passkeys.approve(ticket.click, self._origin, credential)
        return screens.approved(await self._drawn(notices.voted(proposal).blocks))

    async def _drawn(self, blocks: list[Block]) -> Markup:
        directory, names, named = self._access.directory, {}, mentioned(Message("", blocks))
        people = {name for name in named if not is_group(name)}

        async def learn(user: str) -> None:
            names[user] = (await directory.person(user)).name

        with suppress(DirectoryUnavailable, TimeoutError):
            async with asyncio.timeout(_NAMES_SECONDS):
                await asyncio.gather(*map(learn, people), return_exceptions=True)
                if named - people:
                    groups = (await directory.groups()).items()
                    names |= {group.id: handle[1:] for handle, group in groups if handle.startswith("@")}
        return drawn(blocks, names)
