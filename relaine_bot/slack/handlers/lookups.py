"""Answers a lookup with what the person may see."""

import json
import re
from collections.abc import Awaitable, Callable

from relaine_bot.domain import Scope, Status, UnknownProposal
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import Actor, BrokenLink
from relaine_bot.gate.assembly import Gate
from relaine_bot.gate.lookups.filters import parse_filter
from relaine_bot.gate.lookups.history import NEWEST, Page
from relaine_bot.operations.verification import Verification
from relaine_bot.policy.visibility import may_see
from relaine_bot.slack.cards import Cards
from relaine_bot.slack.catalogue import Catalogue
from relaine_bot.slack.delivery.quoting import Quoting
from relaine_bot.slack.exchange import Exchange
from relaine_bot.slack.handlers.commands import Lookup, parse_lookup, parse_translated
from relaine_bot.slack.handlers.evidence import Evidence
from relaine_bot.slack.payloads import Interaction
from relaine_bot.slack.views import lookups, notices, spend, trail
from relaine_bot.slack.views.blocks import Message, section
from relaine_bot.wording import _
from relaine_bot.wording.typed import command

PAGE_SIZE = 10
_WAITING = (Status.PENDING, Status.IN_DOUBT)
_EVENTS_PER_PAGE = 20
# Of a proposal, a batch or a task. An answer names whatever it quotes.
_NAMES = re.compile(r"[PB]-[0-9A-Z]{8}|(?<=#)[0-9]{1,18}")
_QUOTE_NOBODY = ("help", "export", "verify")


class Lookups:
    def __init__(
        self, gate: Gate, cards: Cards, evidence: Evidence, verification: Verification, quoting: Quoting
    ) -> None:
        # The built-in action's, by name or as `show #`. Each also gets the page's start.
        self.answers: dict[str, Callable[[Scope | None, Lookup, int], Awaitable[Message]]] = {}
        # Those about the asker, and not about what they may see.
        self.personal: dict[str, Callable[[Actor], Awaitable[Message]]] = {}
        self.catalogue = Catalogue(gate)
        self._quoting = quoting
        self._gate = gate
        self._ledger = gate.ledger
        self._cards = cards
        self._evidence = evidence
        self._verification = verification

    def parse(self, text: str) -> Lookup | None:
        now, specs = self._ledger.clock(), self._ledger.rulebook.specs
        return parse_lookup(text, now, specs) or parse_translated(text, now, specs)

    async def reply(
        self,
        exchange: Exchange,
        person: Actor,
        lookup: Lookup,
        *,
        before: int = NEWEST,
        replacing: Interaction | None = None,
    ) -> None:
        """`replacing` is a click on an earlier answer. One in a direct message is noted for an erasure."""
        if lookup.name in _QUOTE_NOBODY:
            await exchange.answer(await self._message(person, lookup, before))
            return
        async with self._quoting.to(person.id) as quoted:
            message = await self._message(person, lookup, before)
            posted = await exchange.answer(message, replace=replacing is not None)
            if place := posted or (replacing.card if replacing else None):
                quoted |= dict.fromkeys(_NAMES.findall(json.dumps(message.blocks)), place)

    async def _message(self, person: Actor, lookup: Lookup, before: int) -> Message:
        if lookup.name == "help":
            return lookups.help_message(await self.catalogue.in_help(person.id))
        if lookup.name in self.personal:
            return await self.personal[lookup.name](person)
        if lookup.name == "export" and lookup.argument:
            return await self._evidence.send(person, lookup.argument)
        message = await self._answer(person.id, await self._gate.access.scope(person.id), lookup, before)
        if (fault := self._ledger.writer.log.fault) and lookup.name != "verify":
            return Message(message.text, notices.halted(fault).blocks + message.blocks)
        return message

    async def older(self, exchange: Exchange, act: Interaction) -> None:
        before, _space, text = act.value.partition(" ")
        lookup = self.parse(text)
        if lookup is None or not before.isdecimal():
            raise InvalidInput(_("That button does not name a page."))
        await exchange.acknowledge()
        await self.reply(exchange, act.actor, lookup, before=min(int(before), NEWEST), replacing=act)

    async def evidence(self, exchange: Exchange, act: Interaction) -> None:
        await exchange.acknowledge()
        await exchange.answer(await self._evidence.send(act.actor, act.value))

    async def _answer(self, user: str, scope: Scope | None, lookup: Lookup, before: int) -> Message:
        gate, history = self._gate, self._gate.history
        match "show #" if lookup.name == "show" and lookup.task_id else lookup.name:
            case name if name in self.answers:
                return await self.answers[name](scope, lookup, before)
            case "pending":
                page = await history.proposals(scope, _WAITING, before=before, size=PAGE_SIZE)
                return lookups.pending(Page(list(map(self._cards.bare, page.items)), page.older), str(lookup))
            case "audit":
                now = gate.ledger.clock().astimezone((await gate.access.directory.person(user)).zone)
                wanted = parse_filter(lookup.argument, now, gate.ledger.rulebook.specs)
                events = await history.audit(scope, wanted, before=before, size=_EVENTS_PER_PAGE)
                return lookups.audit(
                    events,
                    str(lookup),
                    self._cards.bare,
                    is_everything=scope is None,
                    is_filtered=bool(lookup.argument),
                )
            case "verify" if number := lookup.task_id:
                return notices.notice(
                    _(
                        "Give `verify` the id of a proposal. `/relaine show #{number}` lists them.",
                        number=number,
                    )
                )
            case "verify":
                found = await self._verification.verify(scope, lookup.argument or None)
                head = await self._evidence.exports.checkpoint() if scope is None else None
                return lookups.verdict(found, head)
            case "spend":
                return spend.spend(await gate.spend.accounts(scope), is_everything=scope is None)
        if not lookup.argument:
            example = f"`/relaine {command(lookup.name)} P-7K3QX9AB`"
            return notices.notice(_("Add the id from the foot of a card, as in {example}.", example=example))
        shown = await self._show(user, scope, lookup.argument)
        if lookup.name == "approve":
            shown.blocks.insert(0, section(_("Nothing was decided: only a click does that.")))
        return shown

    async def _show(self, user: str, scope: Scope | None, proposal_id: str) -> Message:
        try:
            proposal = await self._ledger.get(proposal_id)
        except BrokenLink as fault:
            await self._gate.history.require_visible(scope, proposal_id)
            return trail.shown_broken(fault)
        if not may_see(scope, await self._gate.access.audience(proposal)):
            raise UnknownProposal(proposal_id)
        card = await self._cards.of_one(proposal, user) if proposal.frozen else None
        story = await self._gate.history.story(scope, proposal_id)
        return trail.shown(proposal, card, story, self._cards.bare, is_auditor=scope is None)
