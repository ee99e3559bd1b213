"""The ways to ask without words: forms, edits, a choice among tasks, and a task's Done button."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from relaine_bot.domain.ids import Reference
from relaine_bot.domain.limits import DESCRIPTION_MAX_LENGTH, TITLE_MAX_LENGTH
from relaine_bot.domain.params import ActionSpec, InvalidParams
from relaine_bot.domain.people import DirectoryUnavailable
from relaine_bot.domain.proposal import Proposal
from relaine_bot.domain.reading import Reader
from relaine_bot.domain.refusals import Refusal, Refused
from relaine_bot.domain.tasks import CREATE_TASK, TASK_ID_MAX, UPDATE_TASK, Task
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence.canonical import JsonObject
from relaine_bot.gate.assembly import Gate
from relaine_bot.gate.clicks import Click
from relaine_bot.gate.evidence import UnknownProposal
from relaine_bot.gate.proposing import Draft
from relaine_bot.slack.deciding import once_run
from relaine_bot.slack.exchange import Exchange
from relaine_bot.slack.payloads import Interaction
from relaine_bot.slack.views import notices
from relaine_bot.slack.views.facts import Facts
from relaine_bot.slack.views.form import WHY_FIELD, Form, FormState

_BY_FORM = Reader(kind="form")
_TASKS_IN_A_MENU = 100
# A form must open within three seconds of the click, with or without its menu of tasks.
_MENU_SECONDS = 1.0


class Forms:
    def __init__(self, gate: Gate) -> None:
        self._gate = gate

    async def begin(self, exchange: Exchange, user: str, channel: str, *, source: str | None = None) -> None:
        await self._open(
            exchange, user, FormState(action=CREATE_TASK.name, channel=channel, source=source), {}
        )

    async def switch(self, exchange: Exchange, act: Interaction) -> None:
        await self._open(exchange, act.user.id, _state(act).model_copy(update={"action": act.value}), {})

    async def fill_in(self, exchange: Exchange, act: Interaction) -> None:
        """With whatever was understood of a request that got no card."""
        asked = await self._own_request(act, act.value)
        await self._open(
            exchange,
            act.user.id,
            *_understood(asked),
            about=asked.explanation.message if asked.explanation else "",
        )

    async def choose_task(self, exchange: Exchange, act: Interaction) -> None:
        proposal_id, _, number = act.value.partition(" ")
        asked = await self._own_request(act, proposal_id)
        state, params = _understood(asked)
        params, reader = params | {"task_id": _task_number(number)}, asked.latest_move.actor
        # Choosing the task does not make the rest any less a model's draft.
        by = (
            Reader(kind="model", name=reader.id, digest=reader.digest) if reader.kind == "model" else _BY_FORM
        )
        try:
            await self._propose(
                exchange, act, replace(_draft(act, state, params), drafted_by=by), replace=True
            )
        except InvalidParams as error:
            await self._open(exchange, act.user.id, state, params, about=str(error))

    async def task_done(self, exchange: Exchange, act: Interaction) -> None:
        number = _task_number(act.value)
        task = await self._gate.records.with_tasks(lambda book: book.get(number))
        async with act.click.in_time():
            channel = await self._gate.access.open_channel(task.channel) if task else ""
        state = FormState(action=UPDATE_TASK.name, channel=channel)
        await self._propose(exchange, act, _draft(act, state, {"task_id": number, "status": "done"}))

    async def edit(self, exchange: Exchange, act: Interaction) -> None:
        proposal = await self._gate.revising.editable(act.click)
        form = self._editing(proposal)
        await exchange.open(
            form.view(about=Facts(proposal.snapshot, form.spec).gist if proposal.task_id else "")
        )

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
                await exchange.answer(
                    notices.proposed(await self._gate.revising.edit(click, seen, params, why))
                )
            else:
                await self._propose(exchange, act, replace(_draft(act, state, params), rationale=why))
        except InvalidInput as error:
            await exchange.correct(form.errors(error))

    async def _propose(
        self, exchange: Exchange, act: Interaction, draft: Draft, *, replace: bool = False
    ) -> None:
        proposal = await self._gate.intake.submit(Click(act.actor), draft)
        await exchange.answer(notices.proposed(await once_run(self._gate, proposal)), replace=replace)

    async def _open(
        self, exchange: Exchange, user: str, state: FormState, values: JsonObject, *, about: str = ""
    ) -> None:
        spec = self._spec(state.action)
        values = {name: value for name, value in values.items() if name in spec.properties}
        form = Form(state, spec, values, await self._menu(user) if spec is UPDATE_TASK else ())
        await exchange.open(form.view(others=list(self._gate.specs.values()), about=about))

    async def _menu(self, user: str) -> list[Task]:
        with suppress(DirectoryUnavailable, TimeoutError):
            scope = await asyncio.wait_for(self._gate.access.scope(user), _MENU_SECONDS)
            page = await self._gate.history.tasks(scope, size=_TASKS_IN_A_MENU)
            return [] if page.older else page.items
        return []

    def _editing(self, proposal: Proposal) -> Form:
        snapshot = proposal.snapshot
        spec = self._gate.specs.get(snapshot.action) or ActionSpec(snapshot.action, snapshot.action, {})
        return Form(FormState(action=spec.name, edits=str(proposal.reference)), spec, snapshot.params)

    def _spec(self, action: str) -> ActionSpec:
        if action not in self._gate.specs:
            raise InvalidInput(f"Relaine has no action named {action}.")
        return self._gate.specs[action]

    async def _own_request(self, act: Interaction, proposal_id: str) -> Proposal:
        proposal = await self._gate.records.get(proposal_id)
        if proposal.requester.id != act.user.id:
            raise UnknownProposal(proposal_id)
        return proposal


def _state(act: Interaction) -> FormState:
    return FormState.model_validate_json(act.view.private_metadata if act.view else "")


def _draft(act: Interaction, state: FormState, params: JsonObject) -> Draft:
    return Draft(state.action, params, "", _BY_FORM, act.actor, state.channel, source=state.source)


def _understood(asked: Proposal) -> tuple[FormState, JsonObject]:
    request, why = asked.request, asked.explanation
    state = FormState(
        action=(why and why.action) or CREATE_TASK.name, channel=request.channel, source=request.source
    )
    if why and why.action:
        return state, why.params or {}
    text = request.text or ""
    is_title = len(text) <= TITLE_MAX_LENGTH and "\n" not in text
    return state, {"title": text} if is_title else {"description": text[:DESCRIPTION_MAX_LENGTH]}


def _task_number(value: str) -> int:
    if not (value.isdecimal() and len(value) <= 10 and int(value) <= TASK_ID_MAX):
        raise InvalidInput("That button does not name a task.")
    return int(value)
