"""Tasks, and the parameters of the two actions that write them."""

from datetime import date
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, StringConstraints, model_validator

from relaine_bot.domain import DATE_FORMAT, PERSON_FORMAT, TASK_FORMAT, ActionSpec, Audience, Proposal
from relaine_bot.domain.erasure import ERASED_NAME
from relaine_bot.domain.limits import DESCRIPTION_MAX_LENGTH, NUMBER_MAX, TITLE_MAX_LENGTH
from relaine_bot.domain.payloads import Remains
from relaine_bot.evidence import Record
from relaine_bot.wording import N_


def _real_day(text: str) -> str:
    try:
        return date.fromisoformat(text).isoformat()
    except ValueError as error:
        raise ValueError("The due date must be a real day, written YYYY-MM-DD.") from error


Priority = Literal["low", "normal", "high", "urgent"]
TaskStatus = Literal["open", "in_progress", "done", "cancelled"]
Title = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=TITLE_MAX_LENGTH)]
Description = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=DESCRIPTION_MAX_LENGTH)
]
Day = Annotated[str, AfterValidator(_real_day), Field(json_schema_extra={"format": DATE_FORMAT})]
UserId = Annotated[str, Field(pattern=r"^[UW][A-Z0-9]{1,30}$", json_schema_extra={"format": PERSON_FORMAT})]
TaskId = Annotated[int, Field(ge=1, le=NUMBER_MAX, json_schema_extra={"format": TASK_FORMAT})]


class CreateTask(Record):
    model_config = ConfigDict(strict=True)

    title: Title = Field(description=N_("What is to be done"))
    description: Description | None = Field(None, description=N_("Details that do not fit in the title"))
    due: Day | None = Field(None, description=N_("The day it is due"))
    priority: Priority = Field("normal", description=N_("How pressing it is"))
    assignee: UserId | None = Field(None, description=N_("Who does it"))


class UpdateTask(Record):
    """A field left out is kept. Null clears the description, the due date or the assignee."""

    model_config = ConfigDict(strict=True)

    task_id: TaskId = Field(description=N_("The task's number"))
    title: Title | None = Field(None, description=N_("The new title"))
    description: Description | None = Field(None, description=N_("The new description"))
    due: Day | None = Field(None, description=N_("The new due day"))
    priority: Priority | None = Field(None, description=N_("The new priority"))
    assignee: UserId | None = Field(None, description=N_("Who does it from now on"))
    status: TaskStatus | None = Field(None, description=N_("The new status"))

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if self.model_fields_set == {"task_id"}:
            raise ValueError(f"Say what should change in task #{self.task_id}.")
        for name in ("title", "priority", "status"):
            if name in self.model_fields_set and getattr(self, name) is None:
                raise ValueError(f"A task's {name} cannot be cleared.")
        return self


CREATE_TASK = ActionSpec("create_task", N_("Create a task"), CreateTask.model_json_schema(), is_built_in=True)
_CLEARABLE = ("description", "due", "assignee")
UPDATE_TASK = ActionSpec(
    "update_task",
    N_("Update a task"),
    UpdateTask.model_json_schema(),
    _CLEARABLE,
    "task_id",
    is_built_in=True,
)
TASK_ACTION_NAMES = (CREATE_TASK.name, UPDATE_TASK.name)
# Forms and cards look these up: each parameter's name as a caption, then each choice without its underscore.
_SHOWN = (
    *(N_("Task"), N_("Title"), N_("Description"), N_("Due"), N_("Priority"), N_("Assignee"), N_("Status")),
    *(N_("low"), N_("normal"), N_("high"), N_("urgent")),
    *(N_("open"), N_("in progress"), N_("done"), N_("cancelled")),
)


class Task(Record):
    id: int
    title: str
    description: str | None = None
    due: str | None = None
    priority: Priority = "normal"
    assignee: str | None = None
    status: TaskStatus = "open"
    channel: str
    requester: str
    proposal_id: str
    # A link to the message that it was made from.
    source: str | None = None

    @classmethod
    def in_receipt_of(cls, proposal: Proposal) -> Self | None:
        """The whole task, as that proposal left it. An erasure takes its title, description and source."""
        if erasure := proposal.envelope.erasure:
            left = Remains.model_validate_json(erasure.payload).task
            return cls.model_validate(left | {"title": ERASED_NAME}) if left else None
        result = proposal.result
        return (
            cls.model_validate(result.output["task"])
            if result and proposal.snapshot.is_built_in and not proposal.snapshot.is_enrolment
            else None
        )

    @property
    def audience(self) -> Audience:
        people = frozenset(filter(None, [self.requester, self.assignee]))
        return Audience(self.channel, people, agent=self.requester)

    @property
    def is_finished(self) -> bool:
        return self.status in ("done", "cancelled")
