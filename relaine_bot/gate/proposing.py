"""Freezes a draft as a snapshot. Whatever drafted it, this is the only way to a card."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from relaine_bot.custody.canonical import JsonObject, canonical, timestamp
from relaine_bot.custody.interceptor import Move
from relaine_bot.custody.links import Actor, Step
from relaine_bot.domain.actions import Action, UnknownTask
from relaine_bot.domain.limits import RATIONALE_MAX_LENGTH
from relaine_bot.domain.payloads import Snapshot
from relaine_bot.domain.policy import DEFAULT_TASK_RULE
from relaine_bot.domain.proposal import Proposal
from relaine_bot.domain.reading import Reader
from relaine_bot.domain.states import Status
from relaine_bot.domain.text import shorten
from relaine_bot.errors import InvalidInput
from relaine_bot.gate.access import Access
from relaine_bot.gate.custodian import Case
from relaine_bot.store.outbox import Parcel, Topic
from relaine_bot.store.reading import Database
from relaine_bot.store.timers import Timer, TimerKind


class NoChange(InvalidInput):
    def __init__(self, task_id: int) -> None:
        super().__init__(f"Task #{task_id} is already that way, so there is nothing to approve.")


@dataclass(frozen=True)
class Draft:
    action: str
    params: JsonObject
    rationale: str
    drafted_by: Reader
    channel: str
    note: str | None = None
    # Those who count as requesters besides the one who is asking now.
    also_requested_by: tuple[str, ...] = ()


class Proposing:
    def __init__(
        self, database: Database, access: Access, actions: Mapping[str, Action], installation: str
    ) -> None:
        self._database = database
        self._access = access
        self._actions = actions
        self._installation = installation

    async def check(self, draft: Draft, requester: Actor) -> Draft:
        """Settle the values and the channel. It may ask the directory, so it precedes the transaction."""
        action = self._actions.get(draft.action)
        if action is None:
            raise InvalidInput(f"Relaine has no action named {draft.action}.")
        draft = replace(draft, params=action.normalise(draft.params))
        canonical(draft.params)
        async with self._database.read() as tables:
            task = (await action.observe(draft.params, tables.tasks)).task
        if task is None or task.channel == draft.channel:
            return draft
        people = (task.requester, task.assignee)
        if not await self._access.can_see(requester.id, task.channel, people, acting_in=None):
            raise UnknownTask(task.id)
        if task.channel in await self._access.directory.public_channels():
            return draft
        # The card shows the task's title and values, which must not leave a private channel.
        return replace(draft, channel=task.channel)

    async def freeze(self, case: Case, draft: Draft) -> Proposal:
        """`draft` has passed `check`."""
        tx, received, action = case.tx, case.proposal, self._actions[draft.action]
        seen = await action.observe(draft.params, tx.tasks)
        if seen.task and all(draft.params[name] == value for name, value in seen.before.items()):
            raise NoChange(seen.task.id)
        snapshot = Snapshot(
            installation=self._installation,
            proposal_id=received.id,
            channel=draft.channel,
            action=draft.action,
            definition=action.definition,
            params=draft.params,
            before=seen.before,
            target=seen.task.title if seen.task else None,
            rationale=shorten(draft.rationale, RATIONALE_MAX_LENGTH),
            note=draft.note,
            drafted_by=draft.drafted_by,
            requester=received.requester,
            requesters=tuple(sorted({received.requester.id, *draft.also_requested_by})),
            expires_at=timestamp(tx.now + DEFAULT_TASK_RULE.expires_after),
            renews=received.request.renews,
        )
        statement = {"action": draft.action} | ({"task_id": seen.task.id} if seen.task else {})
        await tx.timers.set(Timer(received.id, TimerKind.EXPIRE), snapshot.expires_at)
        if draft.channel != received.request.channel:
            await tx.send(Parcel(received.id, Topic.MOVED, received.requester.id))
        move = Move(Step.PROPOSE, reader_as_actor(draft.drafted_by), Status.PENDING, snapshot, statement)
        return await case.advance(move)


def reader_as_actor(reader: Reader) -> Actor:
    return Actor(kind=reader.kind, id=reader.name or reader.kind, digest=reader.digest)
