"""The ways to ask without words: forms, edits, and a choice among the things that a request might mean."""

import asyncio
from contextlib import suppress

from relaine_bot.actions.protocol import Action
from relaine_bot.domain import Proposal, Reader, Reference, Refusal, Refused, UnknownProposal
from relaine_bot.domain.limits import NUMBER_MAX
from relaine_bot.domain.params import ActionSpec, InvalidParams
from relaine_bot.domain.people import DirectoryUnavailable
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import JsonObject
from relaine_bot.gate.asking.freezing import Draft
from relaine_bot.gate.assembly import Gate
from relaine_bot.gate.clicks import Click
from relaine_bot.slack.exchange import Exchange
from relaine_bot.slack.payloads import Interaction
from relaine_bot.slack.views import notices
from relaine_bot.slack.views.form import WHY_FIELD, Form, FormState

_BY_FORM = Reader(kind="form")
_TARGETS_IN_A_MENU = 100
# A form must open within three seconds of the click, with or without its menu.
_MENU_SECONDS = 1.0


class Forms:
    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._ledger = gate.ledger

    async def begin(self, exchange: Exchange, user: str, channel: str, *, source: str | None = None) -> None:
        state = FormState(action=self._first_action.spec.name, channel=channel, source=source)
        await self._open(exchange, user, state, {})

    async def switch(self, exchange: Exchange, act: Interaction) -> None:
        await self._open(exchange, act.user.id, _state(act).model_copy(update={"action": act.value}), {})

    async def fill_in(self, exchange: Exchange, act: Interaction) -> None:
        """With whatever was understood of a request that got no card."""
        asked = await self._own_request(act, act.value)
        about = asked.explanation.message if asked.explanation else ""
        await self._open(exchange, act.user.id, *self._understood(asked), about=about)

    async def choose_target(self, exchange: Exchange, act: Interaction) -> None:
        proposal_id, _, number = act.value.partition(" ")
        asked = await self._own_request(act, proposal_id)
        state, params = self._understood(asked)
        params = params | {self._spec(state.action).target or "": number_in(number)}
        by = _BY_FORM
        # Choosing the target does not make the rest any less a model's draft.
        if (reader := asked.latest_move.actor).kind == "model":
            by = Reader(kind="model", name=reader.id, digest=reader.digest)
        try:
            await self.propose(exchange, act, state, params, by=by, replace=True)
        except InvalidParams as error:
            await self._open(exchange, act.user.id, state, params, about=str(error))

    async def edit(self, exchange: Exchange, act: Interaction) -> None:
        proposal = await self._gate.revising.editable(act.click)
        action = self._ledger.rulebook.action(proposal.snapshot.action)
        about = action.gist(proposal.snapshot) if action.spec.target else ""
        await exchange.open(self._editing(proposal).view(about=about))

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
            if seen:
                edited = await self._gate.revising.edit(click, seen, params, why)
                await exchange.answer(notices.proposed(edited))
            else:
                await self.propose(exchange, act, state, params, why=why)
        except InvalidInput as error:
            await exchange.correct(form.errors(error))

    async def propose(
        self,
        exchange: Exchange,
        act: Interaction,
        state: FormState,
        params: JsonObject,
        *,
        why: str = "",
        by: Reader = _BY_FORM,
        replace: bool = False,
    ) -> None:
        draft = Draft(state.action, params, why, by, act.actor, state.channel, source=state.source)
        proposal = await self._gate.intake.submit(Click(act.actor), draft)
        await exchange.answer(notices.proposed(proposal), replace=replace)

    async def _open(
        self, exchange: Exchange, user: str, state: FormState, values: JsonObject, *, about: str = ""
    ) -> None:
        spec = self._spec(state.action)
        values = {name: value for name, value in values.items() if name in spec.properties}
        form = Form(state, spec, values, await self._menu(user) if spec.target else None)
        await exchange.open(form.view(others=list(self._ledger.rulebook.specs.values()), about=about))

    async def _menu(self, user: str) -> dict[int, str] | None:
        with suppress(DirectoryUnavailable, TimeoutError):
            scope = await asyncio.wait_for(self._gate.access.scope(user), _MENU_SECONDS)
            rulebook = self._ledger.rulebook
            names = await self._gate.history.targets(scope, rulebook, limit=_TARGETS_IN_A_MENU + 1)
            return names if len(names) <= _TARGETS_IN_A_MENU else None
        return None

    def _editing(self, proposal: Proposal) -> Form:
        spec = self._ledger.rulebook.action(proposal.snapshot.action).spec
        state = FormState(action=spec.name, edits=str(proposal.reference))
        return Form(state, spec, proposal.snapshot.params)

    def _understood(self, asked: Proposal) -> tuple[FormState, JsonObject]:
        request, why, first = asked.request, asked.explanation, self._first_action
        action = (why and why.action) or first.spec.name
        state = FormState(action=action, channel=request.channel, source=request.source)
        return state, why.params or {} if why and why.action else first.from_words(request.text or "")

    @property
    def _first_action(self) -> Action:
        return next(iter(self._ledger.rulebook.actions.values()))

    def _spec(self, action: str) -> ActionSpec:
        if (spec := self._ledger.rulebook.specs.get(action)) is None:
            raise InvalidInput(f"Relaine has no action named {action}.")
        return spec

    async def _own_request(self, act: Interaction, proposal_id: str) -> Proposal:
        proposal = await self._gate.ledger.get(proposal_id)
        if proposal.requester.id != act.user.id:
            raise UnknownProposal(proposal_id)
        return proposal


def _state(act: Interaction) -> FormState:
    return FormState.model_validate_json(act.view.private_metadata if act.view else "")


def number_in(value: str) -> int:
    if not (value.isdecimal() and len(value) <= 10 and int(value) <= NUMBER_MAX):
        raise InvalidInput("That button does not name anything.")
    return int(value)
