"""The buttons of a card. Each click is decided or refused before it is acknowledged."""

from relaine_bot.domain import is_batch_id
from relaine_bot.gate.asking.revising import TooFewApprovers
from relaine_bot.gate.assembly import Gate
from relaine_bot.gate.clicks import Click, require_pending
from relaine_bot.gate.deciding.votes import Choice, Votes, require_unexplained
from relaine_bot.gate.lookups.awaiting import awaiting, calls_by_agent
from relaine_bot.slack.cards import AnyCard, Cards
from relaine_bot.slack.exchange import Exchange
from relaine_bot.slack.passkeys.offers import Offers
from relaine_bot.slack.payloads import Interaction
from relaine_bot.slack.views import notices
from relaine_bot.slack.views.batch import BatchCard
from relaine_bot.slack.views.bursts import REJECTED_AT_ONCE, the_rest
from relaine_bot.slack.views.card import REASON_FIELD
from relaine_bot.wording import _


class Deciding:
    def __init__(self, gate: Gate, votes: Votes, cards: Cards, offers: Offers) -> None:
        self._gate = gate
        self._votes = votes
        self._cards = cards
        self._offers = offers

    async def approve(self, exchange: Exchange, act: Interaction) -> None:
        click, left_out = act.click, _left_out(act)
        if not (to_sign := await self._offers.to_sign(click, left_out)):
            await self._vote(exchange, act, "approve")
            return
        link = await self._offers.to_approve(click, to_sign)
        if _is_on_batch(click):
            apart = {call.id for call in to_sign}
            tally = await self._votes.vote_on_batch(click, "approve", left_out=left_out, apart=apart)
            link.blocks[:0] = notices.tallied(tally).blocks if tally.voted else []
        await exchange.answer(link)

    async def reject(self, exchange: Exchange, act: Interaction) -> None:
        if REASON_FIELD not in act.entered or await _given_reason(exchange, act):
            await self._vote(exchange, act, "reject")

    async def open(self, exchange: Exchange, act: Interaction) -> None:
        click = act.click
        card: AnyCard
        if _is_on_batch(click):
            async with self._gate.clicks.admitted_to_batch(click) as bundle:
                card = await self._cards.of(bundle, click.actor.id)
        else:
            async with self._gate.clicks.admitted(click, only_looks=True) as proposal:
                card = await self._cards.of(proposal, click.actor.id)
        await exchange.open(card.view())

    async def ask_for_reason(self, exchange: Exchange, act: Interaction) -> None:
        click = act.click
        if _is_on_batch(click):
            async with self._gate.clicks.admitted_to_batch(click) as bundle:
                await exchange.open(BatchCard(bundle, []).reason_view())
            return
        async with self._gate.clicks.admitted(click) as proposal:
            require_pending(proposal)
            await self._gate.clicks.require_decider(click, proposal)
        await exchange.open(self._cards.bare(proposal).reason_view())

    async def list_the_rest(self, exchange: Exchange, act: Interaction) -> None:
        gate, click, agent = self._gate, act.click, act.value
        async with gate.clicks.recorded(click), click.in_time():
            await gate.access.member(click.actor)
            waiting = await awaiting(gate.ledger, gate.access, click.actor.id)
        calls = calls_by_agent(waiting).get(agent, [])
        await exchange.open(the_rest(agent, list(map(self._cards.bare, calls))))

    async def reject_the_rest(self, exchange: Exchange, act: Interaction) -> None:
        listed = act.value.split()[:REJECTED_AT_ONCE]
        tally = await self._votes.reject_each(act.click, listed, reason=_reason(act) or None)
        await exchange.answer(notices.tallied(tally))

    async def add_reason(self, exchange: Exchange, act: Interaction) -> None:
        async with self._gate.clicks.admitted(act.click) as proposal:
            require_unexplained(proposal, act.actor)
        exchange.note_offer(proposal.id)
        await exchange.open(self._cards.bare(proposal).reason_view())

    async def explain(self, exchange: Exchange, act: Interaction) -> None:
        if reason := await _given_reason(exchange, act):
            proposal = await self._votes.explain(act.click, reason)
            await exchange.answer_offer(proposal.id, notices.explained(proposal))

    async def withdraw(self, exchange: Exchange, act: Interaction) -> None:
        await exchange.answer(notices.recorded(await self._gate.revising.withdraw(act.click)))

    async def propose_again(self, exchange: Exchange, act: Interaction, *, is_warned: bool = False) -> None:
        click, revising = act.click, self._gate.revising
        try:
            async with exchange.patiently():
                if _is_on_batch(click):
                    made = await revising.propose_batch_again(click, warn_first=not is_warned)
                    answer = notices.batch_proposed(made)
                else:
                    answer = notices.proposed(await revising.propose_again(click, warn_first=not is_warned))
        except TooFewApprovers as warning:
            await exchange.answer(notices.renewal_in_question(warning, click.reference))
        else:
            await exchange.answer(answer, replace=is_warned)

    async def happened(self, exchange: Exchange, act: Interaction) -> None:
        await exchange.answer(notices.recorded(await self._votes.resolve(act.click, happened=True)))

    async def did_not_happen(self, exchange: Exchange, act: Interaction) -> None:
        await exchange.answer(notices.recorded(await self._votes.resolve(act.click, happened=False)))

    async def _vote(self, exchange: Exchange, act: Interaction, choice: Choice) -> None:
        click, reason = act.click, _reason(act) or None
        if _is_on_batch(click):
            tally = await self._votes.vote_on_batch(click, choice, left_out=_left_out(act), reason=reason)
            await (exchange.answer if tally.refused else exchange.confirm)(notices.tallied(tally))
        else:
            voted = notices.voted(await self._votes.vote(click, choice, reason=reason))
            # The answer to a rejection offers to add a reason.
            await (exchange.confirm if choice == "approve" else exchange.answer)(voted)


def _is_on_batch(click: Click) -> bool:
    return click.reference is not None and is_batch_id(click.reference.id)


def _left_out(act: Interaction) -> set[str]:
    return {member for ticked in act.entered.values() if isinstance(ticked, list) for member in ticked}


async def _given_reason(exchange: Exchange, act: Interaction) -> str:
    """Slack takes spaces for an answer. Here they keep the form open."""
    if not (reason := _reason(act)):
        await exchange.correct({REASON_FIELD: _("Write a reason, or close this form.")})
    return reason


def _reason(act: Interaction) -> str:
    return str(act.entered.get(REASON_FIELD, "")).strip()
