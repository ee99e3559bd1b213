"""How an action describes its parameters, and how a mistake in them is put to a person."""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from relaine_bot.domain.usage import Usage
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import JsonObject

Model = TypeVar("Model", bound=BaseModel)

# JSON Schema formats that readers ground in the request and that cards draw specially.
DATE_FORMAT = "date"
MOMENT_FORMAT = "date-time"
URL_FORMATS = ("uri", "url", "iri")
PERSON_FORMAT = "slack-user"
TASK_FORMAT = "task-id"
# The parameter in which `guard` lists the fields of a model that its caller did not set.
NOT_SET = "$not_set"


@dataclass(frozen=True)
class ActionSpec:
    """All that a reader or a form needs to know about an action."""

    name: str
    description: str
    schema: JsonObject
    # Parameters for which null means "remove the present value".
    clearable: tuple[str, ...] = ()
    # The parameter that numbers the stored thing which it changes. An edit cannot touch it.
    target: str | None = None
    # Its parameters' names and choices are Relaine's own words, so they can be shown as prose.
    is_built_in: bool = False
    usages: tuple[Usage, ...] = ()
    # The labels of its preview that the operator wrote. Any other is the provider's word.
    labels: tuple[str, ...] = ()

    @cached_property
    def properties(self) -> dict[str, JsonObject]:
        """Each parameter's own schema. An optional one is written as a choice between that and null."""
        found = {}
        for name, schema in self.schema.get("properties", {}).items():
            schema = schema if isinstance(schema, dict) else {}
            choices = [choice for choice in schema.get("anyOf", ()) if choice != {"type": "null"}]
            is_optional = len(choices) == 1 and isinstance(choices[0], dict)
            found[name] = schema | choices[0] if is_optional else schema
        return found

    def in_order(self, params: JsonObject) -> list[str]:
        """Their names as a tool will get them. Those of a built-in action, as its schema lists them."""
        return [name for name in (self.properties if self.is_built_in else {}) | params if name in params]


def lists_defaults(params: JsonObject, runner: str) -> bool:
    """Whether `NOT_SET` is what `guard` says of an agent's own arguments, rather than a parameter."""
    names = params.get(NOT_SET)
    return runner == "agent" and isinstance(names, list) and all(isinstance(it, str) for it in names)


def type_of(schema: JsonObject) -> str | None:
    """A value's one type, whether or not it may also be null."""
    declared = schema.get("type")
    kinds = [kind for kind in declared if kind != "null"] if isinstance(declared, list) else [declared]
    return kinds[0] if len(kinds) == 1 else None


class InvalidParams(InvalidInput):
    """`problems` maps each parameter at fault to a sentence; the key is empty for the whole set."""

    def __init__(self, problems: dict[str, str]) -> None:
        super().__init__(" ".join(dict.fromkeys(problems.values())))
        self.problems = problems


def parse_params(model: type[Model], params: JsonObject) -> Model:
    try:
        return model.model_validate(params)
    except ValidationError as error:
        raise InvalidParams(dict(map(_problem, error.errors()))) from error


def _problem(error: ErrorDetails) -> tuple[str, str]:
    name = str(error["loc"][0]) if error["loc"] else ""
    match error["type"]:
        case "missing" | "string_too_short":
            return name, f"The {name.replace('_', ' ')} is missing."
        case "string_too_long":
            limit = error["ctx"]["max_length"]
            return name, f"The {name} has {len(error['input']):,} characters; the limit is {limit:,}."
        case "extra_forbidden":
            return name, f"This action has no parameter named {name}."
        case "value_error":
            return name, str(error["ctx"]["error"])
    return name, f"The {name.replace('_', ' ')} is not valid: {error['msg']}."
