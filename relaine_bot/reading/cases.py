"""A case file: requests with the readings that they deserve, one JSON object a line."""

import json
from datetime import datetime
from importlib.resources import files
from importlib.resources.abc import Traversable
from typing import Annotated, Literal, Self

from jsonschema import Draft202012Validator
from pydantic import BeforeValidator, Field, ValidationError, model_validator

from relaine_bot.domain.limits import REQUEST_MAX_LENGTH
from relaine_bot.domain.reading import Context
from relaine_bot.domain.tasks import CREATE_TASK, UPDATE_TASK
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence.canonical import JsonObject, Record

PACKAGED_CASES = files(__package__) / "cases.jsonl"
# Stands for "me" where no Slack user is speaking.
REQUESTER = "UME"

Outcomes = Annotated[
    tuple[Literal["draft", "needs_input", "unsupported"], ...],
    BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
    Field(min_length=1),
]


class Case(Record):
    text: str = Field(min_length=1, max_length=REQUEST_MAX_LENGTH)
    # Any of these is right.
    outcome: Outcomes = ("draft",)
    action: str | None = None
    params: JsonObject = {}  # noqa: RUF012 - pydantic copies defaults
    language: str | None = None
    group: str | None = None
    # A Wednesday.
    now: datetime = datetime.fromisoformat("2026-03-11T10:00+00:00")
    tasks: dict[int, str] = {}  # noqa: RUF012

    @model_validator(mode="after")
    def _says_which_draft(self) -> Self:
        if "draft" in self.outcome and not self.action:
            raise ValueError("give the action of the draft, or another outcome")
        return self

    @model_validator(mode="after")
    def _could_be_met(self) -> Self:
        """A day written 31/01/2027 would otherwise count against the model."""
        for action in (CREATE_TASK, UPDATE_TASK):
            for name, value in self.params.items() if self.action == action.name else ():
                schema = action.schema["properties"].get(name, False)
                validator = Draft202012Validator(schema, format_checker=Draft202012Validator.FORMAT_CHECKER)
                if not isinstance(value, dict) and not validator.is_valid(value):
                    raise ValueError(
                        f"no draft of {action.name} has the {name} {json.dumps(value)}. "
                        "Write params as relaine read prints them, with days as YYYY-MM-DD"
                    )
        return self

    @property
    def context(self) -> Context:
        return Context(self.now, REQUESTER, self.tasks)


def load_cases(file: Traversable) -> list[Case]:
    """Raises `InvalidInput`, naming the first line at fault."""
    try:
        # Not `splitlines`, which also breaks at characters that a JSON string may hold.
        lines = file.read_text("utf-8-sig").split("\n")
    except OSError as error:
        raise InvalidInput(f"{file} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InvalidInput(f"{file} is not UTF-8 text. Save it again as UTF-8.") from error
    cases = [_case(line, f"{file}, line {n}") for n, line in enumerate(lines, start=1) if line.strip()]
    if not cases:
        raise InvalidInput(f"{file} holds no cases.")
    return cases


def _case(line: str, place: str) -> Case:
    try:
        return Case.model_validate(json.loads(line))
    except json.JSONDecodeError as error:
        raise InvalidInput(
            f"{place}, column {error.colno}: {error.msg}. Write each case as one JSON object on one line."
        ) from error
    except ValidationError as error:
        problem = error.errors()[0]
        field = "".join(f"{step}: " for step in problem["loc"][:1])
        raise InvalidInput(f"{place}: {field}{problem['msg'].removeprefix('Value error, ')}.") from error
