"""Reads stored requests in the background, and ends each with a snapshot or with the reason there is none."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial

from relaine_bot.actions.protocol import UnknownTarget
from relaine_bot.domain import (
    Agent,
    Context,
    Proposal,
    Reader,
    Reading,
    Refusal,
    Refused,
    Setback,
    Status,
    Viewer,
)
from relaine_bot.domain.payloads import Explanation
from relaine_bot.domain.people import DirectoryUnavailable, Standing
from relaine_bot.domain.reading import Interpreter
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import RELAINE, Actor, BrokenLink, Move, Step
from relaine_bot.gate.access import Access
from relaine_bot.gate.asking.freezing import Draft, Freezer, NoChange
from relaine_bot.gate.asking.mentions import with_names
from relaine_bot.gate.asking.secret_words import may_spill, without_secrets
from relaine_bot.gate.lookups.history import History
from relaine_bot.gate.tokens import Tokens
from relaine_bot.ledger import Entries, Ledger, Moment, Transaction
from relaine_bot.logs import log
from relaine_bot.policy.rulebook import Rulebook
from relaine_bot.reading.usage import match_usage, reading_of
from relaine_bot.store.connection import StoreError
from relaine_bot.store.outbox import Letter, Topic

ReadersFor = Callable[[Rulebook], Interpreter]

MODEL_QUEUE_LENGTH = 50
# More than can wait for the model, so that quick syntax is never stuck behind it.
REQUESTS_AT_ONCE = MODEL_QUEUE_LENGTH + 32

_STATUS_OF = {"needs_input": Status.NEEDS_INPUT, "unsupported": Status.UNSUPPORTED, "error": Status.FAILED}
_SETBACK_OF = {UnknownTarget: Setback.UNKNOWN_TASK, NoChange: Setback.NO_CHANGE}


class Drafting:
    def __init__(self, ledger: Ledger, access: Access, freezer: Freezer, interpreter_for: ReadersFor) -> None:
        # While the database fails there is no outbox, so this is the only way to tell the requester.
        self.on_database_error: Callable[[str], Awaitable[None]] | None = None
        self._ledger = ledger
        self._access = access
        self._freezer = freezer
        self._interpreter_for = interpreter_for
        # Ollama answers one request at a time by default, and a deadline should not run out in its queue.
        self._model = asyncio.Lock()
        self._model_queue = 0

    async def waiting(self, limit: int) -> list[str]:
        async with self._ledger.read() as tables:
            return await tables.proposals.oldest(Status.RECEIVED, limit=limit)

    async def draft(self, proposal_id: str) -> None:
        try:
            with suppress(BrokenLink):  # It has been quarantined, and people have been told.
                proposal = await self._ledger.get(proposal_id)
                if proposal.status is Status.RECEIVED:
                    await self._conclude(proposal)
        except StoreError:
            if self.on_database_error:
                await self.on_database_error(proposal_id)
            raise

    async def understood(self, asked: Proposal) -> Reading:
        """What a form can be filled with, for a person's request that got no card."""
        why = asked.explanation
        if why and why.action:
            return Reading(
                outcome="needs_input",
                read_by=Reader(kind="form"),
                action=why.action,
                params=why.params or {},
                message=why.message,
            )
        context = await self._with_tasks(
            await self._context(asked), await self._access.scope(asked.requester.id)
        )
        sketch = await self._interpreter.sketch(asked.request.text or "", context)
        return await with_names(sketch, self._ledger.rulebook, self._access.directory)

    async def read_unstored(self, asker: Actor, text: str, channel: str) -> Draft | None:
        """Words that hold a hidden value are read at once, and by a usage alone."""
        rulebook, person = self._ledger.rulebook, await self._access.member(asker)
        context = Context(self._ledger.clock().astimezone(person.zone), person.id)
        matched = match_usage(text, rulebook.specs.values(), context)
        if not matched or may_spill(text, matched, rulebook.hiding(matched.draft.action.name)):
            return None
        reading = await with_names(reading_of(matched), rulebook, self._access.directory)
        if not (reading.action and reading.outcome == "draft"):
            return None
        return Draft(reading.action, reading.params, reading.rationale, reading.read_by, asker, channel)

    async def _conclude(self, proposal: Proposal) -> None:
        try:
            agent = await self._agent(proposal)
            reading = without_secrets(await self._read(proposal, agent), self._ledger.rulebook)
            if agent is None:
                reading = await with_names(reading, self._ledger.rulebook, self._access.directory)
            if reading.outcome == "draft":
                reading = await self._propose(proposal, agent, reading)
            if reading.outcome != "draft":
                why = Explanation(
                    setback=reading.setback or Setback.INTERNAL_ERROR,
                    message="\n".join(filter(None, [reading.message.replace("\n", " "), reading.note])),
                    action=reading.action,
                    params=reading.params or None,
                    task_choices=reading.task_choices or None,
                )
                await self._decline(proposal, why, _STATUS_OF[reading.outcome], reading.read_by.actor)
        except Refused as refused:
            message = refused.detail or "Only full members of this workspace can ask Relaine for things."
            await self._decline(proposal, Explanation(setback=Setback.NOT_ELIGIBLE, message=message))
        except DirectoryUnavailable as error:
            why = Explanation(setback=Setback.DIRECTORY_UNAVAILABLE, message=str(error))
            await self._decline(proposal, why)
        except (StoreError, BrokenLink):
            raise
        except Exception:
            log.exception("reading_failed", proposal=proposal.id)
            message = "Relaine hit an error of its own while reading this. Its log has the details."
            await self._decline(proposal, Explanation(setback=Setback.INTERNAL_ERROR, message=message))

    async def _agent(self, proposal: Proposal) -> Agent | None:
        agent = await Tokens(self._ledger.writer).named(proposal.agent) if proposal.agent else None
        if proposal.agent and not agent:
            raise Refused(Refusal.ACTION_FORBIDDEN, "This agent's token has been revoked.")
        return agent

    async def _read(self, proposal: Proposal, agent: Agent | None) -> Reading:
        text = proposal.request.text or ""
        context = Context(self._ledger.clock()) if agent else await self._context(proposal)
        # Most requests name no target in words, and finding what a person can see costs calls to Slack.
        reading = self._interpreter.read_quickly(text, context)
        if reading and reading.outcome == "draft":
            return reading
        context = await self._with_tasks(context, agent or await self._access.scope(proposal.requester.id))
        return self._interpreter.read_quickly(text, context) or await self._ask_model(text, context)

    async def _with_tasks(self, context: Context, viewer: Viewer) -> Context:
        targets = partial(History(self._ledger).targets, viewer, self._ledger.rulebook)
        return replace(context, tasks=await targets(), closed=frozenset(await targets(only_finished=True)))

    async def _context(self, asked: Proposal) -> Context:
        """In a message, "me" and "tomorrow" are its author's, whoever makes a proposal of it and whenever."""
        person, said = await self._access.member(asked.requester), asked.first.statement
        author = said.get("author", person.id)
        if author and author != person.id:
            person = await self._access.directory.person(author)
        written = datetime.fromisoformat(said.get("written_at", asked.first.at))
        is_someone = author and person.standing is not Standing.BOT
        return Context(written.astimezone(person.zone), author if is_someone else None)

    @property
    def _interpreter(self) -> Interpreter:
        return self._interpreter_for(self._ledger.rulebook)

    async def _ask_model(self, text: str, context: Context) -> Reading:
        if self._model_queue >= MODEL_QUEUE_LENGTH:
            message = f"{MODEL_QUEUE_LENGTH} requests are already waiting for the model. Try again later."
            model = Reader(kind="model")
            return Reading(outcome="error", read_by=model, setback=Setback.MODEL_BUSY, message=message)
        self._model_queue += 1
        try:
            async with self._model:
                return await self._interpreter.ask_model(text, context)
        finally:
            self._model_queue -= 1

    async def _propose(self, proposal: Proposal, agent: Agent | None, reading: Reading) -> Reading:
        """Returns the reading, turned into a question if its draft cannot be proposed."""

        async def freeze(tx: Transaction) -> None:
            # Its requester may have withdrawn it while the model read it.
            if (await self._ledger.apply(proposal.id, within=tx)).status is Status.RECEIVED:
                await self._ledger.apply(proposal.id, *checked.steps, within=tx)

        if agent and not agent.may_ask_for(reading.action or ""):
            raise Refused(Refusal.ACTION_FORBIDDEN, f"This token may not ask for {reading.action}.")
        try:
            draft = Draft(
                action=reading.action or "",
                params=reading.params,
                rationale=reading.rationale,
                drafted_by=reading.read_by,
                requester=proposal.requester,
                channel=proposal.request.channel,
                also_requested_by=(agent.owner,) if agent and agent.owner else (),
                on_behalf_of=proposal.on_behalf_of,
                source=proposal.request.source,
                note=reading.message or None,
            )
            checked = await self._freezer.check(draft, acting_in=proposal.request.channel)
            checked = await self._freezer.previewed(checked)
            await self._ledger.write(freeze)
        except InvalidInput as error:
            setback = _SETBACK_OF.get(type(error), Setback.INVALID_PARAMETER)
            question = {"outcome": "needs_input", "setback": setback, "message": str(error)}
            return reading.model_copy(update=question | {"note": reading.message})
        return reading

    async def _decline(
        self, proposal: Proposal, why: Explanation, status: Status = Status.FAILED, by: Actor = RELAINE
    ) -> None:
        await self._ledger.apply(proposal.id, partial(_decline, by, status, why))


def _decline(by: Actor, status: Status, why: Explanation, proposal: Proposal, at: Moment) -> Entries:
    if proposal.status is Status.RECEIVED:
        yield Move(Step.DECLINE, by, status, why, {"reason": why.setback})
        yield from (Letter(proposal.id, Topic.DECLINED, person) for person in proposal.requesting_people)
