"""The ways to ask without words: forms, edits, and a choice among the things that a request might mean."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager, suppress
from typing import TypeVar

from relaine_bot.client.wire import ONLY_THE_COMMAND
from relaine_bot.domain import (
    Context,
    Proposal,
    Reader,
    Reference,
    Refusal,
    Refused,
    UnknownProposal,
    glob_matches,
)
from relaine_bot.domain.limits import NUMBER_MAX
from relaine_bot.domain.params import ActionSpec, InvalidParams
from relaine_bot.domain.people import DirectoryUnavailable
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import Actor, JsonObject
from relaine_bot.gate.asking.freezing import Draft
from relaine_bot.gate.asking.people import require_unanswered
from relaine_bot.gate.asking.revising import TooFewApprovers
from relaine_bot.gate.asking.secret_words import MayHoldSecrets
from relaine_bot.gate.assembly import Gate
from relaine_bot.gate.clicks import Click
from relaine_bot.gate.running.previewing import has_preview
from relaine_bot.reading.usage import match_usage
from relaine_bot.slack.exchange import Exchange
from relaine_bot.slack.payloads import Interaction
from relaine_bot.slack.views import notices
from relaine_bot.slack.views.blocks import Block, context, prose, section
from relaine_bot.slack.views.catalogue import ANY_ACTION, asked_from_home
from relaine_bot.slack.views.form import ANYWAY_FIELD, WHY_FIELD, Form, FormState
from relaine_bot.wording import _
from relaine_bot.wording.retelling import retold

Answer = TypeVar("Answer")

_BY_FORM = Reader(kind="form")
_TARGETS_IN_A_MENU = 100
# A form must open within three seconds of the click, whatever Slack has yet to say.
_OPENING_SECONDS = 1.0


class Forms:
    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._ledger = gate.ledger
        self._waiting: set[str] = set()

    async def begin(
        self, exchange: Exchange, actor: Actor, channel: str, *, source: str | None = None
    ) -> None:
        await self._open(exchange, Click(actor), FormState(action="", channel=channel, source=source), {})

    async def begin_with(self, exchange: Exchange, actor: Actor, channel: str, action: str) -> None:
        await self._open(
            exchange, Click(actor), FormState(action=action, channel=channel), {}, is_chosen=True
        )

    async def ask(self, exchange: Exchange, act: Interaction) -> None:
        """From the list of actions. Home is in no channel, so its cards go where the agents' do."""
        click, channel = Click(act.actor), act.container.channel_id
        where = channel or await _if_prompt(click, self._gate.access.approvals_channel()) or ""
        about = [] if channel else [context(asked_from_home(where))]
        state = FormState(action="" if act.value == ANY_ACTION else act.value, channel=where)
        await self._open(exchange, click, state, {}, *about, is_chosen=bool(state.action))

    async def instead_of_words(
        self,
        exchange: Exchange,
        actor: Actor,
        channel: str,
        text: str | None,
        refusal: MayHoldSecrets,
        *,
        source: str | None,
    ) -> None:
        """The form is left empty, since in words that do not fit the usage any one may be the secret."""
        click = Click(actor)
        async with self._gate.clicks.recorded(click), click.in_time():
            draft = await self._gate.drafting.read_unstored(actor, text, channel) if text else None
        if draft:
            async with exchange.patiently():
                made = await self._gate.intake.submit(click, draft)
            await exchange.answer(notices.proposed(made))
        else:
            state = FormState(action=refusal.action.name, channel=channel, source=source)
            await self._open(exchange, click, state, {}, *_remarks(retold(str(refusal))))

    async def switch(self, exchange: Exchange, act: Interaction) -> None:
        state = _state(act).model_copy(update={"action": act.value})
        quote = notices.request_quote(await self._own_request(act, state.answers)) if state.answers else []
        await self._open(exchange, Click(act.actor), state, {}, *quote)

    async def fill_in(self, exchange: Exchange, act: Interaction) -> None:
        """With whatever was understood of a request that got no card."""
        click, asked = Click(act.actor), await self._own_request(act, act.value)
        async with self._gate.clicks.recorded(click), click.in_time():
            async with self._ledger.read() as tables:
                await require_unanswered(tables, asked.id)
            found = await self._gate.drafting.understood(asked)
        about = [
            *notices.request_quote(asked),
            *_remarks(*retold(found.message).splitlines(), retold(found.note)),
        ]
        exchange.note_offer(asked.id)
        specs, now = self._ledger.rulebook.specs.values(), Context(self._ledger.clock())
        typed = match_usage(asked.request.text or "", specs, now)
        state, why = _answering(asked, found.action), typed.reason if typed else ""
        await self._open(exchange, click, state, found.params, *about, why=why, is_chosen=bool(typed))

    async def choose_target(self, exchange: Exchange, act: Interaction) -> None:
        proposal_id, _space, number = act.value.partition(" ")
        asked = await self._own_request(act, proposal_id)
        if not (why := asked.explanation):
            raise UnknownProposal(proposal_id)
        state = _answering(asked, why.action)
        params = (why.params or {}) | {self._spec(state.action).target or "": number_in(number)}
        by = _BY_FORM
        # Choosing the target does not make the rest any less a model's draft.
        if (reader := asked.latest_move.actor).kind == "model":
            by = Reader(kind="model", name=reader.id, digest=reader.digest)
        exchange.note_offer(asked.id)
        try:
            proposal = await self._propose(act, state, params, by=by, note=why.note)
        except InvalidParams as error:
            await self._open(
                exchange, Click(act.actor), state, params, *_remarks(retold(str(error)), retold(why.note))
            )
        else:
            await exchange.answer(notices.proposed(proposal), replace=True)

    async def edit(self, exchange: Exchange, act: Interaction) -> None:
        proposal = await self._gate.revising.editable(act.click)
        await exchange.open(self._editing(proposal).view(about=self._target_of(proposal)))

    async def submit(self, exchange: Exchange, act: Interaction) -> None:
        try:
            await self._submit(exchange, act)
        except Refused as refused:
            if refused.reason not in (Refusal.TOO_MANY, Refusal.ELIGIBILITY_UNKNOWN):
                raise
            # It may work in a moment, so what was typed stays.
            await exchange.correct({next(iter(act.entered), WHY_FIELD): notices.why_refused(refused)})

    async def _submit(self, exchange: Exchange, act: Interaction) -> None:
        state, why = _state(act), str(act.entered.get(WHY_FIELD, "")).strip()
        click = Click(act.actor, Reference.parse(state.edits or ""))
        seen = await self._gate.revising.editable(click) if state.edits else None
        form = self._editing(seen) if seen else Form(state, self._spec(state.action), {})
        try:
            params = form.params(act.entered)
            async with self._kept_open(exchange, act, form):
                if seen:
                    warn_first = not act.entered.get(ANYWAY_FIELD)
                    made = await self._gate.revising.edit(click, seen, params, why, warn_first=warn_first)
                else:
                    made = await self._propose(act, state, params, why=why)
        except InvalidInput as error:
            await exchange.correct(form.errors(error))
        except TooFewApprovers as warning:
            await self._warn(exchange, act, form, warning)
        else:
            await exchange.answer_offer(state.answers or "", notices.proposed(made))

    @asynccontextmanager
    async def _kept_open(self, exchange: Exchange, act: Interaction, form: Form) -> AsyncIterator[None]:
        """While a preview is read. The form can then be submitted again, which must not ask twice."""
        if not (act.view and has_preview(self._ledger.rulebook.action(form.spec.name))):
            yield
            return
        if act.view.id in self._waiting:
            raise InvalidInput(_("This form is still being worked on. Wait for its answer."))
        self._waiting.add(act.view.id)
        try:
            async with exchange.patiently((act.view.id, lambda top: form.view(about=top))):
                yield
        finally:
            self._waiting.remove(act.view.id)

    async def _warn(self, exchange: Exchange, act: Interaction, form: Form, warning: TooFewApprovers) -> None:
        if ANYWAY_FIELD in act.entered:
            await exchange.correct(
                {
                    ANYWAY_FIELD: _(
                        "{warning} Tick this to go on, or close this form.", warning=retold(str(warning))
                    )
                }
            )
        else:
            message = notices.notice(notices.too_few_approvers(warning))
            await exchange.amend(form.with_warning([*self._target_of(warning.old), *message.blocks]), message)

    async def propose(
        self, exchange: Exchange, act: Interaction, state: FormState, params: JsonObject
    ) -> None:
        await exchange.answer(notices.proposed(await self._propose(act, state, params)))

    async def _propose(
        self,
        act: Interaction,
        state: FormState,
        params: JsonObject,
        *,
        why: str = "",
        by: Reader = _BY_FORM,
        note: str = "",
    ) -> Proposal:
        draft = Draft(
            state.action, params, why, by, act.actor, state.channel, note=note or None, source=state.source
        )
        return await self._gate.intake.submit(Click(act.actor), draft, answers=state.answers)

    async def _open(
        self,
        exchange: Exchange,
        click: Click,
        state: FormState,
        values: JsonObject,
        *about: Block,
        why: str = "",
        is_chosen: bool = False,
    ) -> None:
        """Whoever may not ask hears so before they type, and so does anyone whose card would go elsewhere."""
        access, specs = self._gate.access, self._ledger.rulebook.specs
        async with self._gate.clicks.recorded(click):
            _member, channel, askable = await asyncio.gather(
                _if_prompt(click, access.member(click.actor)),
                _if_prompt(click, access.channel_to_ask_in(state.channel)),
                _if_prompt(click, access.askable(click.actor.id)),
            )
            offered = [spec for spec in specs.values() if askable is None or spec.name in askable]
            spec = self._spec(state.action) if state.action else next(iter(offered), None)
            if spec is None or spec not in offered:
                why = (
                    _("The rules do not let you ask for {action}.", action=spec.name)
                    if spec
                    else _("The rules do not let you ask for anything.")
                )
                raise Refused(Refusal.ACTION_FORBIDDEN, why)
            targets = await _if_prompt(click, self._menu(click.actor.id, spec))
        state = state.model_copy(update={"action": spec.name})
        elsewhere = [section(notices.no_card_here(state.channel))] if state.channel and channel == "" else []
        rules = self._ledger.rulebook.config.rules
        if routed := [
            rule.channel for rule in rules if rule.channel and glob_matches(rule.action, spec.name)
        ]:
            elsewhere = [section(notices.card_may_go_to(routed))]
        values = {name: value for name, value in values.items() if name in spec.properties}
        others = [] if is_chosen else offered
        await exchange.open(
            Form(state, spec, values, targets).view(others=others, about=[*elsewhere, *about], why=why)
        )

    async def _menu(self, user: str, spec: ActionSpec) -> dict[int, str] | None:
        if not spec.target:
            return None
        scope, rulebook = await self._gate.access.scope(user), self._ledger.rulebook
        names = await self._gate.history.targets(scope, rulebook, limit=_TARGETS_IN_A_MENU + 1)
        return names if len(names) <= _TARGETS_IN_A_MENU else None

    def _editing(self, proposal: Proposal) -> Form:
        spec = self._ledger.rulebook.action(proposal.snapshot.action).spec
        state = FormState(action=spec.name, edits=str(proposal.reference))
        is_command = proposal.snapshot.runner == "agent" and proposal.snapshot.note == ONLY_THE_COMMAND
        return Form(state, spec, proposal.snapshot.params, only="command" if is_command else None)

    def _target_of(self, proposal: Proposal) -> list[Block]:
        action = self._ledger.rulebook.action(proposal.snapshot.action)
        return _remarks(action.gist(proposal.snapshot)) if action.spec.target else []

    def _spec(self, action: str) -> ActionSpec:
        if (spec := self._ledger.rulebook.specs.get(action)) is None:
            raise InvalidInput(_("Relaine has no action named {action}.", action=action))
        return spec

    async def _own_request(self, act: Interaction, proposal_id: str) -> Proposal:
        proposal = await self._gate.ledger.get(proposal_id)
        if proposal.requester.id != act.user.id:
            raise UnknownProposal(proposal_id)
        return proposal


async def _if_prompt(click: Click, question: Awaitable[Answer]) -> Answer | None:
    """The submission is checked in full, so a form can do without the answer."""
    with suppress(DirectoryUnavailable, TimeoutError):
        return await asyncio.wait_for(question, click.began + _OPENING_SECONDS - time.monotonic())
    return None


def _answering(asked: Proposal, action: str | None) -> FormState:
    request = asked.request
    return FormState(action=action or "", channel=request.channel, source=request.source, answers=asked.id)


def _remarks(*texts: str) -> list[Block]:
    said = " ".join(filter(None, texts))
    return [prose(said, limit=1000)] if said else []


def _state(act: Interaction) -> FormState:
    return FormState.model_validate_json(act.view.private_metadata if act.view else "")


def number_in(value: str) -> int:
    if not (value.isdecimal() and len(value) <= 10 and int(value) <= NUMBER_MAX):
        raise InvalidInput(_("That button does not name anything."))
    return int(value)
