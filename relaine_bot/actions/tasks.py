"""The two actions that write tasks. The receipt of each holds the whole task as it was left."""

from relaine_bot.domain.actions import Action, Observation, Outcome, Terms, UnknownTask
from relaine_bot.domain.params import parse_params
from relaine_bot.domain.payloads import Snapshot
from relaine_bot.domain.tasks import CREATE_TASK, UPDATE_TASK, CreateTask, Task, TaskBook, UpdateTask
from relaine_bot.evidence.canonical import JsonObject, Label


def _definition(name: str, *, revision: int) -> str:
    """Raise the revision when the same parameters would do something else: open proposals then go stale."""
    return Label.ACTION.of({"name": name, "revision": revision})


class CreateTaskAction:
    spec = CREATE_TASK
    definition = _definition(spec.name, revision=1)

    def normalise(self, params: JsonObject) -> JsonObject:
        return parse_params(CreateTask, params).to_json()

    def terms(self, params: JsonObject) -> Terms:
        return Terms()

    async def observe(self, params: JsonObject, tasks: TaskBook) -> Observation:
        return Observation()

    async def write(self, snapshot: Snapshot, tasks: TaskBook) -> Outcome:
        task = Task(
            id=await tasks.next_id(),
            channel=snapshot.channel,
            requester=snapshot.requester.id,
            proposal_id=snapshot.proposal_id,
            source=snapshot.source,
            **snapshot.params,
        )
        return await _save(task, tasks)


class UpdateTaskAction:
    spec = UPDATE_TASK
    definition = _definition(spec.name, revision=1)

    def normalise(self, params: JsonObject) -> JsonObject:
        return parse_params(UpdateTask, params).model_dump(exclude_unset=True)

    def terms(self, params: JsonObject) -> Terms:
        return Terms()

    async def observe(self, params: JsonObject, tasks: TaskBook) -> Observation:
        task = await _target(params, tasks)
        return Observation({name: getattr(task, name) for name in _changes(params)}, task)

    async def write(self, snapshot: Snapshot, tasks: TaskBook) -> Outcome:
        task = await _target(snapshot.params, tasks)
        return await _save(task.model_copy(update=_changes(snapshot.params)), tasks)


TASK_ACTIONS: tuple[Action, ...] = (CreateTaskAction(), UpdateTaskAction())


def _changes(params: JsonObject) -> JsonObject:
    return {name: value for name, value in params.items() if name != "task_id"}


async def _target(params: JsonObject, tasks: TaskBook) -> Task:
    task = await tasks.get(params["task_id"])
    if task is None:
        raise UnknownTask(params["task_id"])
    return task


async def _save(task: Task, tasks: TaskBook) -> Outcome:
    await tasks.save(task)
    return Outcome("succeeded", {"task": task.to_json()}, task_id=task.id)
