"""What the file may hold. Each complaint here ends with the fix."""

import re
from typing import Annotated, Self

import httpx
from jsonschema import Draft202012Validator, SchemaError
from pydantic import AfterValidator, Field, StrictBool, model_validator

from relaine_bot.domain.agents import agent_name
from relaine_bot.domain.purchases import Budget
from relaine_bot.domain.spelling import (
    ACTION_NAME_PATTERN,
    EVERYONE,
    Amount,
    Channel,
    Duration,
    People,
    glob_matches,
)
from relaine_bot.domain.tasks import TASK_ACTION_NAMES
from relaine_bot.evidence.canonical import JsonObject, Label, Record, Unrepresentable, canonical
from relaine_bot.policy.rules import Rule

VARIABLE = re.compile(r"\$\{(\w+)\}")

_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_OUR_HEADERS = ("idempotency-key", "content-length", "transfer-encoding", "accept-encoding")


def _url(text: str) -> str:
    try:
        url = httpx.URL(VARIABLE.sub("1", text.strip()) if "://" in text else "")
    except httpx.InvalidURL as error:
        raise ValueError("It is not a URL. Check the host and the port") from error
    if url.scheme not in ("http", "https") or not url.host:
        raise ValueError("Write a whole URL, beginning with https:// or http://")
    if url.userinfo:
        raise ValueError("Cards show the URL, so move the password into headers")
    return text.strip()


def _schema(schema: JsonObject) -> JsonObject:
    try:
        Draft202012Validator.check_schema(schema)
        text = canonical(schema).decode()
    except SchemaError as error:
        raise ValueError(f"It is not a JSON Schema: at {error.json_path}, {error.message}") from error
    except (Unrepresentable, ValueError) as error:
        raise ValueError(
            "JSON cannot hold one of its values. Put dates and huge numbers in quotes"
        ) from error
    if schema.get("type", "object") != "object":
        raise ValueError('Parameters have names, so write type = "object"')
    if re.search(r'"\$(?:ref|dynamicRef)":"(?!#)', text):
        raise ValueError("A $ref may point only within the schema. Begin it with #")
    return schema


def _action_name(name: str) -> str:
    if not re.fullmatch(ACTION_NAME_PATTERN, name):
        raise ValueError("Name an action with unaccented letters, digits and _ . : / - only")
    if name.casefold() in TASK_ACTION_NAMES:
        raise ValueError("That action is built in. Choose another name")
    return name


class WorkspaceConfig(Record):
    approvals_channel: Channel | None = None
    audit_channel: Channel | None = None
    auditors: tuple[People, ...] = ()

    @model_validator(mode="after")
    def _names_its_auditors(self) -> Self:
        if EVERYONE in self.auditors:
            raise ValueError('Auditors see private channels too, so name them rather than writing "*"')
        return self


class ActionConfig(Record):
    description: str | None = Field(None, min_length=1, max_length=1000)
    url: Annotated[str, AfterValidator(_url)] | None = None
    headers: dict[str, str] = Field(default_factory=dict)
    params: Annotated[JsonObject, AfterValidator(_schema)] = Field(default_factory=lambda: {"type": "object"})
    timeout: Duration | None = None
    idempotent: StrictBool = False
    cost: Amount | None = None
    subject: tuple[str, ...] = ()
    # With no url: the agent that runs this when a person asks for it.
    agent: Annotated[str, AfterValidator(agent_name)] | None = None

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.cost and not self.subject:
            raise ValueError(
                'A cost needs a subject. List the parameters that say what is bought: subject = ["id"]'
            )
        if self.subject and not self.cost:
            raise ValueError('A subject needs a cost. Add one, as in cost = "0.90 USD"')
        known = self.params.get("properties")
        if known and (unknown := [name for name in self.subject if name not in known]):
            raise ValueError(
                f'subject names "{unknown[0]}", which is no parameter. Choose from {", ".join(known)}'
            )
        if not self.url and (self.headers or self.idempotent):
            raise ValueError(
                "headers and idempotent describe a call that Relaine makes. Add a url, or remove them"
            )
        if self.url and self.agent:
            raise ValueError("Relaine itself runs an action that has a url. Remove agent, or the url")
        for name in self.headers:
            if not _HEADER_NAME.fullmatch(name) or name.lower() in _OUR_HEADERS:
                raise ValueError(f'headers cannot set "{name}". Remove it')
        return self


class Config(Record):
    workspace: WorkspaceConfig = WorkspaceConfig()
    rules: tuple[Rule, ...] = ()
    actions: dict[Annotated[str, AfterValidator(_action_name)], ActionConfig] = Field(default_factory=dict)
    budgets: tuple[Budget, ...] = ()

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if len({name.casefold() for name in self.actions}) < len(self.actions):
            raise ValueError("Two actions differ only in letter case. Rename one")
        for budget in self.budgets:
            for name, action in self.actions.items():
                if (
                    action.cost
                    and glob_matches(budget.action, name)
                    and action.cost.currency != budget.limit.currency
                ):
                    raise ValueError(
                        f'actions.{name} has cost = "{action.cost}", but its budget has '
                        f'limit = "{budget.limit}". Use one currency for both'
                    )
        return self

    @property
    def hash(self) -> str:
        """Of what the file means, so that comments and line endings are no change."""
        return Label.CONFIG.of(self.to_json())

    @property
    def people(self) -> list[str]:
        """Every user id and user group that it names."""
        ruled = (name for rule in self.rules for name in (*rule.approvers, *rule.escalate_to))
        return [name for name in dict.fromkeys((*self.workspace.auditors, *ruled)) if name != EVERYONE]
