"""What `relaine.toml` may say of an action.

A declaration is hashed into its snapshots, so a new key must have None as its default.
"""

import re
from typing import Annotated, Self

import httpx
from jsonschema import Draft202012Validator, SchemaError
from pydantic import AfterValidator, BeforeValidator, Field, StrictBool, StrictInt, model_validator

from relaine_bot.actions.arguments import check_command
from relaine_bot.actions.picking import Picks
from relaine_bot.actions.references import check_references
from relaine_bot.actions.sql.database import check_written
from relaine_bot.actions.sql.statements import check_names, check_query, check_statement
from relaine_bot.actions.surroundings import VARIABLE
from relaine_bot.actions.templates import check_placeholders, placeholders
from relaine_bot.actions.usage import Usages, check_against_schema
from relaine_bot.domain.people import agent_name
from relaine_bot.domain.spelling import Amount, Duration
from relaine_bot.evidence import JsonObject, Record, Unrepresentable
from relaine_bot.evidence.canonical import canonical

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


def _class(text: str) -> str:
    module, _, name = text.partition(":")
    if not all(part.isidentifier() for part in (*module.split("."), name)):
        raise ValueError('Name a module and a class in it, as in "shop.actions:CloseAccount"')
    return text


def _env(env: dict[str, str]) -> dict[str, str]:
    for name, value in env.items():
        if not (name.isascii() and name.isidentifier()) or "\0" in value:
            raise ValueError(f'"{name}" cannot be set. Use letters, digits and _ in a name, and no NUL')
    return env


Command = Annotated[tuple[str, ...], AfterValidator(check_command)]
Url = Annotated[str, AfterValidator(_url)]
Statements = Annotated[
    tuple[Annotated[str, AfterValidator(check_statement)], ...],
    BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
]


class PreviewConfig(Record):
    url: Url | None = None
    sql: Annotated[str, AfterValidator(check_query)] | None = None
    command: Command | None = None
    show: Picks | None = None


class ActionConfig(Record):
    description: str | None = Field(None, min_length=1, max_length=1000)
    usage: Usages | None = None
    url: Url | None = None
    headers: dict[str, str] = Field(default_factory=dict)
    database: str | None = None
    sql: Statements | None = None
    max_rows: StrictInt | None = Field(None, ge=1, le=1_000_000)
    receipts: StrictBool | None = None
    command: Command | None = None
    python: Annotated[str, AfterValidator(_class)] | None = None
    env: Annotated[dict[str, str], AfterValidator(_env)] | None = None
    params: Annotated[JsonObject, AfterValidator(_schema)] = Field(default_factory=lambda: {"type": "object"})
    preview: PreviewConfig | None = None
    result: Picks | None = None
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
        check_against_schema(self.usage or (), self.params, self.subject)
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

    @model_validator(mode="after")
    def _sql_fits(self) -> Self:
        statements = [*(self.sql or ()), *filter(None, [self.preview and self.preview.sql])]
        if self.sql == ():
            raise ValueError("sql is an empty list. Write a statement")
        if statements and not self.database:
            raise ValueError('sql needs a database. Add one, as in database = "sqlite:///shop.db"')
        if self.database and not statements:
            raise ValueError("Nothing uses the database. Add sql, or remove it")
        if not self.sql and (self.max_rows or self.receipts):
            raise ValueError("max_rows and receipts describe a change in SQL. Add sql, or remove them")
        if self.sql and (self.url or self.agent):
            raise ValueError(f"An action is run in one way. Remove sql, or {'url' if self.url else 'agent'}")
        if self.database:
            check_written(self.database)
        check_names(statements, self.params)
        return self

    @model_validator(mode="after")
    def _programs_fit(self) -> Self:
        ways = [key for key in ("url", "sql", "agent", "command", "python") if getattr(self, key)]
        if len(ways) > 1:
            raise ValueError(f"An action is run in one way. Remove {ways[0]}, or {ways[1]}")
        arguments = [*(self.command or ()), *((self.preview and self.preview.command) or ())]
        check_placeholders(arguments, self.params)
        if self.env and not (arguments or self.python):
            raise ValueError("env is for a command or a Python class. Add one, or remove it")
        for name, value in (self.env or {}).items():
            if set(placeholders(value)) & set(self.params.get("properties", ())):
                raise ValueError(f"env.{name} cannot take a parameter. Read it from standard input")
        return self
