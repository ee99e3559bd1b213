"""Hands out links to the page, each in a private answer to something that Slack authenticated."""

from collections.abc import Sequence

from relaine_bot.actions.enrolment import ENROL
from relaine_bot.domain import Proposal, Refusal, Refused
from relaine_bot.evidence import Actor
from relaine_bot.gate.assembly import Gate
from relaine_bot.gate.clicks import Click
from relaine_bot.gate.deciding.passkeys import Passkeys
from relaine_bot.slack.exchange import Exchange
from relaine_bot.slack.passkeys.routes import PATH
from relaine_bot.slack.passkeys.tickets import MINUTES, Tickets
from relaine_bot.slack.payloads import Interaction
from relaine_bot.slack.views import passkeys as views
from relaine_bot.slack.views.blocks import Message

# The newest, where someone has more. A message holds only so many links.
_KEYS_LISTED = 10


class Offers:
    def __init__(self, gate: Gate, passkeys: Passkeys, tickets: Tickets, origin: str | None) -> None:
        self._gate = gate
        self._passkeys = passkeys
        self._tickets = tickets
        self._origin = origin

    async def to_approve(self, click: Click, calls: Sequence[Proposal]) -> Message:
        """A link is for one snapshot. There are several only in a batch that is older than its rule."""
        url = self._url(await self._tickets.issue(click.actor, calls[0].reference))
        return views.link_to_approve(url, calls[0].id, len(calls) - 1, MINUTES)

    async def to_sign(self, click: Click, left_out: set[str]) -> list[Proposal]:
        """What this click can approve only on the page. Raises `Refused`, which has then been recorded."""
        calls = await self._passkeys.to_sign(click, left_out)
        if calls and not self._passkeys.of(click.actor.id, self._origin):
            async with self._gate.clicks.recorded(click):
                raise Refused(Refusal.NO_PASSKEY)
        return calls

    async def listed(self, person: Actor) -> Message:
        if self._origin is None:
            return views.not_set_up()
        gate, removals, elsewhere = self._gate, {}, []
        async with gate.clicks.recorded(Click(person)):
            await gate.access.member(person)
        for key in self._passkeys.of(person.id)[-_KEYS_LISTED:]:
            if key.origin == self._origin:
                removals[key.code] = self._url(await self._tickets.issue(person, removes=key.code))
            else:
                elsewhere.append(key.code)
        await gate.access.learn_groups(person.id, ENROL.spec.name)
        may_enrol = gate.ledger.rulebook.may_ask_for(ENROL.spec.name, person.id)
        enrolment = self._url(await self._tickets.issue(person)) if may_enrol else None
        return views.listed(removals, elsewhere, enrolment, MINUTES)

    async def followed(self, exchange: Exchange, act: Interaction) -> None:
        """Slack opens the link itself, and wants only an acknowledgement."""

    def _url(self, secret: str) -> str:
        return f"{self._origin}{PATH}#{secret}"
