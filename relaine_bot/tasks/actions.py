"""The two actions that write tasks. The receipt of each holds the whole task as it was left."""

from relaine_bot.actions.protocol import Action, Book, Outcome, Preview, Target, UnknownTarget
from relaine_bot.domain import EVERYONE, Snapshot, Viewer, shorten
from relaine_bot.domain.limits import NUMBER_MAX
from relaine_bot.domain.params import parse_params
from relaine_bot.evidence import JsonObject, Label
from relaine_bot.policy.rules import Rule
from relaine_bot.tasks.receipts import checked_task
from relaine_bot.tasks.rows import TaskRows
from relaine_bot.tasks.types import CREATE_TASK, UPDATE_TASK, CreateTask, Task, UpdateTask
from relaine_bot.wording import N_, _
from relaine_bot.wording.retelling import retold


def _definition(name: str, *, revision: int) -> str:
    """Raise the revision when the same parameters would do something else: open proposals then go stale."""
    return Label.ACTION.of({"name": name, "revision": revision})


class CreateTaskAction(Action):
    spec = CREATE_TASK
    runner = "task"
    definition = _definition(spec.name, revision=1)

    async def normalise(self, params: JsonObject) -> JsonObject:
        return parse_params(CreateTask, params).to_json()

    async def write(self, snapshot: Snapshot, book: Book) -> Outcome:
        task = Task(
            id=await TaskRows(book.connection).next_id(),
            channel=snapshot.channel,
            requester=snapshot.requester.id,
            proposal_id=snapshot.proposal_id,
            source=snapshot.source,
            **snapshot.params,
        )
        return _written(task)

    def gist(self, snapshot: Snapshot) -> str:
        return _("New task: {title}", title=snapshot.params["title"])


class UpdateTaskAction(Action):
    spec = UPDATE_TASK
    runner = "task"
    definition = _definition(spec.name, revision=1)

    async def normalise(self, params: JsonObject) -> JsonObject:
        return parse_params(UpdateTask, params).model_dump(exclude_unset=True)

    async def stored(self, params: JsonObject, book: Book) -> Preview:
        task = await _target(params, book)
        before = {name: getattr(task, name) for name in _changes(params)}
        return Preview(before, Target("task", task.id, task.title, task.audience))

    async def write(self, snapshot: Snapshot, book: Book) -> Outcome:
        return _written((await _target(snapshot.params, book)).model_copy(update=_changes(snapshot.params)))

    async def targets(self, viewer: Viewer, book: Book, *, limit: int, only_finished: bool) -> dict[int, str]:
        tasks = await TaskRows(book.connection).newest(viewer, before=NUMBER_MAX, limit=limit)
        return {task.id: task.title for task in tasks if task.is_finished or not only_finished}

    def gist(self, snapshot: Snapshot) -> str:
        changes = _changes(snapshot.params)
        told = ", ".join(_told(name, changes[name]) for name in self.spec.in_order(changes))
        task, title = f"#{snapshot.params['task_id']}", shorten(snapshot.target or "", 80)
        return _("{task} {title}: {changes}", task=task, title=title, changes=told)


# With the rule for when no other matches. The requester may decide too, since they are checking the reader.
TASK_ACTIONS: dict[Action, Rule] = dict.fromkeys(
    (CreateTaskAction(), UpdateTaskAction()), Rule(action="*_task", approvers=(EVERYONE,), self_approval=True)
)


_CLEARED = {"description": N_("no description"), "due": N_("no due"), "assignee": N_("no assignee")}
_REPLACED = {"description": N_("new description"), "assignee": N_("new assignee")}


def _changes(params: JsonObject) -> JsonObject:
    return {name: value for name, value in params.items() if name != "task_id"}


async def _target(params: JsonObject, book: Book) -> Task:
    task = await checked_task(params["task_id"], book)
    if task is None:
        raise UnknownTarget(f"task #{params['task_id']}")
    return task


def _written(task: Task) -> Outcome:
    return Outcome("succeeded", {"task": task.to_json()}, number=task.id)


def _told(name: str, value: object) -> str:
    if said := (_CLEARED if value is None else _REPLACED).get(name):
        return _(said)
    shown = str(value) if name == "title" else retold(str(value))
    return f"{retold(name)} → {shorten(shown, 60)}"
