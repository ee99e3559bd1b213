"""Tells people what has happened. Each notice is drawn from the state at the moment it is sent."""

from contextlib import suppress

from relaine_bot.domain.ids import is_batch_id
from relaine_bot.domain.tasks import Task
from relaine_bot.evidence.faults import BrokenLink
from relaine_bot.gate.assembly import Gate
from relaine_bot.operations.exporting import Exports
from relaine_bot.slack.cards import Cards
from relaine_bot.slack.messenger import Messenger
from relaine_bot.slack.views import notices, tasks
from relaine_bot.slack.views.blocks import Message
from relaine_bot.slack.views.card import fault_card
from relaine_bot.slack.web_api import SlackRefused
from relaine_bot.store.outbox import AUDIT_CHANNEL, Parcel, Topic

_CHOICES_OFFERED = 10


class NoticeDelivery:
    def __init__(self, gate: Gate, cards: Cards, exports: Exports, messenger: Messenger) -> None:
        self._gate = gate
        self._exports = exports
        self._cards = cards
        self._messenger = messenger

    async def send(self, parcel: Parcel) -> None:
        if (message := await self._draw(parcel)) is None:
            return
        if parcel.recipient == AUDIT_CHANNEL:
            await self._tell_auditors(message)
        else:
            await self._messenger.tell(parcel.recipient, message, self._response_url(parcel))

    async def tell_of_database_error(self, proposal_id: str) -> None:
        if response_url := self._messenger.response_urls.pop(proposal_id, None):
            message = notices.database_failed(
                "your request is held up. It is stored, and will be tried again."
            )
            await self._messenger.respond(response_url, message)

    def _response_url(self, parcel: Parcel) -> str | None:
        """An answer goes where the person asked. News goes by direct message, which notifies and stays."""
        is_answer = parcel.topic in (Topic.DECLINED, Topic.MOVED, Topic.UNDELIVERABLE)
        return self._messenger.response_urls.get(parcel.about) if is_answer else None

    async def _tell_auditors(self, message: Message) -> None:
        workspace = self._gate.config.workspace
        if workspace.audit_channel:
            channel = await self._gate.access.directory.channel_id(workspace.audit_channel)
            await self._messenger.post(channel or workspace.audit_channel, message)
            return
        for auditor in sorted(await self._gate.access.expand(workspace.auditors)):
            with suppress(SlackRefused):
                await self._messenger.post(auditor, message)

    async def _draw(self, parcel: Parcel) -> Message | None:
        records, about = self._gate.records, parcel.about
        match parcel.topic:
            case Topic.DECLINED:
                return await self._question(about)
            case Topic.MOVED:
                return notices.moved(await records.get(about))
            case Topic.UNDELIVERABLE:
                return notices.undeliverable(await records.get(about))
            case Topic.OUTCOME if is_batch_id(about):
                return notices.batch_outcome(await records.batch(about))
            case Topic.OUTCOME:
                card = self._cards.bare(await records.get(about))
                return notices.outcome(card.facts, card.proposal)
            case Topic.ASSIGNED | Topic.DUE:
                return await self._about_task(parcel)
            case Topic.TASK_FAULT:
                return notices.task_restored(int(about))
            case Topic.LOG_FAULT:
                return notices.halted(self._gate.store.log_fault)
            case Topic.CHECKPOINT if self._gate.config.workspace.audit_channel:
                return notices.checkpoint(await self._exports.checkpoint())
            case Topic.FAULT:
                return await self._fault(about)
        return None

    async def _question(self, proposal_id: str) -> Message:
        proposal = await self._gate.records.get(proposal_id)
        numbers = (proposal.explanation and proposal.explanation.task_choices) or ()
        choices = [await self._task(number) for number in numbers[:_CHOICES_OFFERED]]
        return notices.question(proposal, list(filter(None, choices)))

    async def _about_task(self, parcel: Parcel) -> Message | None:
        task = await self._task(int(parcel.about))
        if task is None or task.assignee not in (parcel.recipient, None):
            return None
        if parcel.topic == Topic.ASSIGNED:
            return tasks.assigned(task) if task.assignee else None
        return None if task.is_finished else tasks.due(task)

    async def _task(self, number: int) -> Task | None:
        return await self._gate.records.with_tasks(lambda book: book.get(number))

    async def _fault(self, proposal_id: str) -> Message:
        try:
            await self._gate.records.get(proposal_id)
        except BrokenLink as fault:
            return fault_card(fault)
        return notices.row_restored(proposal_id)
