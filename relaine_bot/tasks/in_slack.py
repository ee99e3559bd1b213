"""Tasks in Slack: their lookups, their part of Home, the Done button, notices, and warnings on cards."""

from contextlib import suppress
from functools import partial

from relaine_bot.actions.protocol import UnknownTarget
from relaine_bot.domain import Proposal, Scope, is_person_id
from relaine_bot.domain.people import DirectoryUnavailable
from relaine_bot.gate.lookups.history import Page
from relaine_bot.policy.visibility import may_see
from relaine_bot.slack.exchange import Exchange
from relaine_bot.slack.handlers.commands import Lookup
from relaine_bot.slack.handlers.forms import number_in
from relaine_bot.slack.handlers.listeners import Door
from relaine_bot.slack.handlers.lookups import PAGE_SIZE
from relaine_bot.slack.payloads import Interaction
from relaine_bot.slack.views.blocks import Block, Message, channel_link, mention
from relaine_bot.slack.views.form import FormState
from relaine_bot.store.outbox import Letter
from relaine_bot.tasks import views
from relaine_bot.tasks.lookups import task_page
from relaine_bot.tasks.receipts import checked_task
from relaine_bot.tasks.reminders import TaskTopic
from relaine_bot.tasks.rows import TaskRows
from relaine_bot.tasks.types import UPDATE_TASK, Task
from relaine_bot.wording import _


class TasksInSlack:
    def __init__(self, door: Door) -> None:
        self._door, self._ledger, self._access = door, door.gate.ledger, door.gate.access
        door.lookups.answers |= {"tasks": self._list, "show #": self._show}
        door.buttons[views.DONE_BUTTON] = self._done
        door.home.parts.append(self._on_home)
        door.cards.warnings.append(self._new_readers)
        door.notices.topics |= dict.fromkeys(TaskTopic, self._notice)
        door.notices.quoting_topics |= {TaskTopic.ASSIGNED, TaskTopic.DUE}

    async def _list(self, scope: Scope | None, lookup: Lookup, before: int) -> Message:
        return views.listed(await task_page(self._ledger, scope, before=before, size=PAGE_SIZE))

    async def _show(self, scope: Scope | None, lookup: Lookup, before: int) -> Message:
        task = await self._task(number := int(lookup.argument[1:]))
        if task is None or not may_see(scope, task.audience):
            raise UnknownTarget(f"task #{number}")
        history = self._door.gate.history
        written = await history.writes(scope, number, before=before, size=PAGE_SIZE)
        changes = [views.Change(it, await history.story(scope, it.id)) for it in written.items]
        page = Page(changes, written.older)
        return views.task_history(task, page, self._door.cards.bare, is_everything=scope is None)

    async def _done(self, exchange: Exchange, act: Interaction) -> None:
        task = await self._task(number := number_in(act.value))
        async with act.click.in_time():
            channel = await self._access.open_channel(task.channel) if task else ""
        state = FormState(action=UPDATE_TASK.name, channel=channel)
        await self._door.forms.propose(exchange, act, state, {"task_id": number, "status": "done"})

    async def _on_home(self, user: str) -> list[Block]:
        async with self._ledger.read() as tables:
            tasks = await TaskRows(tables.connection).unfinished_of(user, limit=views.SHOWN_ON_HOME + 1)
            numbers = {task.id for task in tasks}
            rows = await tables.proposals.pending_changes(user) if tasks else []
        asked = await self._ledger.sound([row.id for row in rows if row.task_id in numbers])
        return views.on_home(
            tasks, {it.task_id: it for it in asked if it.snapshot.params.get("status") == "done"}
        )

    async def _new_readers(self, proposal: Proposal) -> list[str]:
        """Who cannot read this card's channel, and would see what it says once it is approved."""
        call, directory, warnings = proposal.snapshot, self._access.directory, []
        task = await self._task(proposal.task_id) if call.is_built_in and proposal.task_id else None
        home = task.channel if task else call.channel
        assignee = call.params.get("assignee") if call.is_built_in else None
        if home == call.channel and not assignee:
            return []
        # A warning too many is better than one too few.
        public = readers = frozenset[str]()
        with suppress(DirectoryUnavailable):
            public = await directory.public_channels()
            readers = await directory.members_of(home) if assignee and home not in public else readers
        if home != call.channel and call.channel not in public and (home in public or not public):
            warnings.append(
                _("👁️ Everyone who can see {channel} will see this change.", channel=channel_link(home))
            )
        if assignee and home not in public and assignee not in (*readers, *call.requesters):
            warnings.append(_("👁️ {who} will see this task once it is theirs.", who=mention(assignee)))
        return warnings

    async def _notice(self, letter: Letter) -> Message | None:
        if letter.topic == TaskTopic.FAULT:
            return views.put_back(int(letter.about))
        task = await self._task(int(letter.about))
        if task is None or task.assignee not in (letter.recipient, None):
            return None
        if letter.topic == TaskTopic.ASSIGNED:
            return views.assigned(task) if task.assignee else None
        # Whoever it was taken from meanwhile hears nothing. An agent's owner hears of the agent's own.
        is_agents = not is_person_id(task.requester)
        may_hear = is_agents or await self._access.sees(letter.recipient, task.audience)
        return views.due(task) if may_hear and not task.is_finished else None

    async def _task(self, number: int) -> Task | None:
        return await self._ledger.look(partial(checked_task, number))
