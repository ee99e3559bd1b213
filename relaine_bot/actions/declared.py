"""An action from `relaine.toml`: what the file may say of it, and how an agent comes to run it."""

import re
from datetime import timedelta
from typing import Annotated, Self

import httpx
from jsonschema import Draft202012Validator, SchemaError
from pydantic import AfterValidator, Field, StrictBool, model_validator

from relaine_bot.actions.protocol import Action, Terms
from relaine_bot.actions.references import check_references
from relaine_bot.actions.validation import Schema
from relaine_bot.domain import ActionSpec, InvalidParams, shorten
from relaine_bot.domain.params import NOT_SET
from relaine_bot.domain.people import agent_name
from relaine_bot.domain.purchases import SUBJECT_MAX_LENGTH, normalised_subject
from relaine_bot.domain.spelling import Amount, Duration
from relaine_bot.evidence import JsonObject, Label, Record, Unrepresentable
from relaine_bot.evidence.canonical import canonical

VARIABLE = re.compile(r"\$\{(\w+)\}")

_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_OUR_HEADERS = ("idempotency-key", "content-length", "transfer-encoding", "accept-encoding")
AGENT_TIMEOUT = timedelta(minutes=15)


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
        canonical(schema)
    except SchemaError as error:
        raise ValueError(f"It is not a JSON Schema: at {error.json_path}, {error.message}") from error
    except (Unrepresentable, ValueError) as error:
        advice = "Put dates and huge numbers in quotes"
        raise ValueError(f"JSON cannot hold one of its values. {advice}") from error
    if schema.get("type", "object") != "object":
        raise ValueError('Parameters have names, so write type = "object"')
    check_references(schema)
    return schema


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
            advice = 'List the parameters that say what is bought: subject = ["id"]'
            raise ValueError(f"A cost needs a subject. {advice}")
        if self.subject and not self.cost:
            raise ValueError('A subject needs a cost. Add one, as in cost = "0.90 USD"')
        known = self.params.get("properties")
        if known and (unknown := [name for name in self.subject if name not in known]):
            advice = f"Choose from {', '.join(known)}"
            raise ValueError(f'subject names "{unknown[0]}", which is no parameter. {advice}')
        if not self.url and (self.headers or self.idempotent):
            advice = "Add a url, or remove them"
            raise ValueError(f"headers and idempotent describe a call that Relaine makes. {advice}")
        if self.url and self.agent:
            raise ValueError("Relaine itself runs an action that has a url. Remove agent, or the url")
        for name in self.headers:
            if not _HEADER_NAME.fullmatch(name) or name.lower() in _OUR_HEADERS:
                raise ValueError(f'headers cannot set "{name}". Remove it')
        return self


class DeclaredAction(Action):
    def __init__(self, name: str, config: ActionConfig) -> None:
        self.spec = ActionSpec(name, config.description or name, config.params)
        self._config = config
        self._schema = Schema(config.params)

    @property
    def definition(self) -> str:
        meaning = self._config.model_dump(mode="json", exclude={"description", "timeout"}, exclude_none=True)
        return Label.ACTION.of(meaning | {"name": self.spec.name})

    async def normalise(self, params: JsonObject) -> JsonObject:
        defaults = {name: own["default"] for name, own in self.spec.properties.items() if "default" in own}
        settled = params | {name: value for name, value in defaults.items() if name not in params}
        required = (*self.spec.schema.get("required", ()), *self._config.subject)
        problems = {name: f"The {name} is missing." for name in required if name not in settled}
        for path, name, message in await self._schema.mistakes(self._described(settled)):
            problems.setdefault(name, _complaint(path, message))
        if problems:
            raise InvalidParams(problems)
        if len(self._subject(settled) or "") > SUBJECT_MAX_LENGTH:
            problem = f"What is bought must be named in at most {SUBJECT_MAX_LENGTH} characters."
            raise InvalidParams({self._config.subject[0]: problem})
        return settled

    def terms(self, params: JsonObject) -> Terms:
        config = self._config
        timeout = config.timeout or AGENT_TIMEOUT
        return Terms(agent=config.agent, timeout=timeout, cost=config.cost, subject=self._subject(params))

    def _described(self, params: JsonObject) -> JsonObject:
        """What `guard` says of an agent's own arguments is no parameter for the schema to admit."""
        names = params.get(NOT_SET)
        if self.runner == "agent" and isinstance(names, list) and all(isinstance(it, str) for it in names):
            return {name: value for name, value in params.items() if name != NOT_SET}
        return params

    def _subject(self, params: JsonObject) -> str | None:
        """Without the action's name, so that two ways to buy one thing are one subject."""
        names = sorted(self._config.subject, key=str.casefold)
        pairs = (f"{name}={normalised_subject(params[name])}" for name in names)
        return normalised_subject(",".join(pairs)) or None


def _complaint(path: str, message: str) -> str:
    what = f"The {path} is" if path else "The parameters are"
    return f"{what} not valid: {shorten(message, 200)}."
