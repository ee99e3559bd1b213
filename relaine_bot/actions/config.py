"""What `relaine.toml` may say of an action.

A declaration is hashed into its snapshots, so a new key must have None as its default.
"""

import re
from typing import Annotated, Literal, Self

from jsonschema import Draft202012Validator, SchemaError
from pydantic import AfterValidator, BeforeValidator, Field, StrictBool, StrictInt, model_validator
from referencing.jsonschema import DRAFT202012

from relaine_bot.actions.http.urls import checked_url
from relaine_bot.actions.mistakes import Misfit, blaming
from relaine_bot.actions.picking import Picks
from relaine_bot.actions.programs.arguments import check_command
from relaine_bot.actions.references import check_references
from relaine_bot.actions.sql.database import check_written
from relaine_bot.actions.sql.statements import check_names, check_query, check_statement
from relaine_bot.actions.templates import check_placeholders, placeholders
from relaine_bot.actions.usage import Usages, check_against_schema
from relaine_bot.domain.people import agent_name
from relaine_bot.domain.spelling import Amount, Duration
from relaine_bot.evidence import JsonObject, Record, Unrepresentable
from relaine_bot.evidence.canonical import canonical

_RUNNERS = ("url", "sql", "command", "python")
_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_OUR_HEADERS = ("idempotency-key", "content-length", "transfer-encoding", "accept-encoding")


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
    _check_hiding(schema)
    return schema


def _check_hiding(schema: JsonObject | bool) -> None:
    """JSON Schema ignores a word that it does not know, so this slip would put a secret on a card."""
    for key in schema if isinstance(schema, dict) else ():
        if key != "writeOnly" and re.sub(r"[-_ ]", "", key).lower() == "writeonly":
            raise ValueError(f'"{key}" hides nothing. Write writeOnly')
    for part in DRAFT202012.subresources_of(schema):
        _check_hiding(part)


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
Url = Annotated[str, AfterValidator(checked_url)]
Method = Annotated[
    Literal["POST", "PUT", "PATCH", "DELETE"],
    BeforeValidator(lambda given: given.strip().upper() if isinstance(given, str) else given),
]
Statements = Annotated[
    tuple[Annotated[str, AfterValidator(check_statement)], ...],
    BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
]


class PreviewConfig(Record):
    url: Url | None = None
    sql: Annotated[str, AfterValidator(check_query)] | None = None
    command: Command | None = None
    show: Picks | None = None

    @model_validator(mode="after")
    def _is_read_in_one_way(self) -> Self:
        ways = [key for key in ("url", "sql", "command") if getattr(self, key)]
        if not ways:
            raise ValueError("Say how it is read. Add url, sql or command")
        if len(ways) > 1:
            raise Misfit(f"A preview is read in one way. Remove {ways[0]}, or {ways[1]}", ways[1])
        return self


class ActionConfig(Record):
    description: str | None = Field(None, min_length=1, max_length=1000)
    usage: Usages | None = None
    url: Url | None = None
    method: Method | None = None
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
    # Where Relaine does not run it: the agent that runs this when a person asks for it.
    agent: Annotated[str, AfterValidator(agent_name)] | None = None

    @model_validator(mode="after")
    def _is_run_in_one_way(self) -> Self:
        ways = [key for key in (*_RUNNERS, "agent") if getattr(self, key) is not None]
        if len(ways) > 1:
            raise Misfit(f"An action is run in one way. Remove {ways[0]}, or {ways[1]}", ways[1])
        for key in ("preview", "result"):
            if getattr(self, key) is not None and ways in ([], ["agent"]):
                advice = "Add url, sql, command or python, or remove it"
                raise Misfit(f"{key} is only for an action that Relaine runs. {advice}", key)
        return self

    @model_validator(mode="after")
    def _cost_fits(self) -> Self:
        if self.cost and not self.subject:
            advice = 'List the parameters that say what is bought: subject = ["id"]'
            raise Misfit(f"A cost needs a subject. {advice}", "cost")
        if self.subject and not self.cost:
            raise Misfit('A subject needs a cost. Add one, as in cost = "0.90 USD"', "subject")
        known = self.params.get("properties")
        if known and (unknown := [name for name in self.subject if name not in known]):
            advice = f"Choose from {', '.join(known)}"
            raise Misfit(f'subject names "{unknown[0]}", which is no parameter. {advice}', "subject")
        return self

    @model_validator(mode="after")
    def _usage_fits(self) -> Self:
        with blaming("usage"):
            check_against_schema(self.usage or (), self.params, self.subject)
        return self

    @model_validator(mode="after")
    def _http_fits(self) -> Self:
        preview_url = self.preview.url if self.preview else None
        unused = {"method": self.method, "idempotent": self.idempotent}
        for key, value in (unused | {"headers": self.headers and not preview_url}).items():
            if value and not self.url:
                raise Misfit(f"{key} is for a call that Relaine makes to a url. Add one, or remove it", key)
        with blaming("url"):
            check_placeholders([self.url or ""], self.params)
        with blaming("preview", "url"):
            check_placeholders([preview_url or ""], self.params)
        # The first release sent braces in a header as they were, and its declarations still open.
        is_new = bool(self.method or self.preview or self.result or placeholders(self.url or ""))
        for name in self.headers:
            if not _HEADER_NAME.fullmatch(name) or name.lower() in _OUR_HEADERS:
                raise Misfit(f'headers cannot set "{name}". Remove it', "headers", name)
            if set(placeholders(self.headers[name])) & set(self.params.get("properties", ())) and is_new:
                raise Misfit(f"headers.{name} cannot take a parameter. Put it in the url", "headers", name)
        return self

    @model_validator(mode="after")
    def _sql_fits(self) -> Self:
        statements = [*(self.sql or ()), *filter(None, [self.preview.sql if self.preview else None])]
        if self.sql == ():
            raise Misfit("sql is an empty list. Write a statement", "sql")
        if statements and not self.database:
            advice = 'Add one, as in database = "sqlite:///shop.db"'
            raise Misfit(f"sql needs a database. {advice}", "sql" if self.sql else "preview")
        if self.database and not statements:
            raise Misfit("Nothing uses the database. Add sql, or remove it", "database")
        if not self.sql and (self.max_rows or self.receipts):
            key = "max_rows" if self.max_rows else "receipts"
            raise Misfit("max_rows and receipts describe a change in SQL. Add sql, or remove them", key)
        if self.database:
            with blaming("database"):
                check_written(self.database)
        for place, statement in enumerate(statements):
            with blaming(*(("sql", place) if place < len(self.sql or ()) else ("preview", "sql"))):
                check_names([statement], self.params)
        return self

    @model_validator(mode="after")
    def _programs_fit(self) -> Self:
        preview_command = self.preview.command if self.preview else None
        with blaming("command"):
            check_placeholders(self.command or (), self.params)
        with blaming("preview", "command"):
            check_placeholders(preview_command or (), self.params)
        if self.env and not (self.command or preview_command or self.python):
            raise Misfit("env is for a command or a Python class. Add one, or remove it", "env")
        for name, value in (self.env or {}).items():
            if set(placeholders(value)) & set(self.params.get("properties", ())):
                raise Misfit(f"env.{name} cannot take a parameter. Read it from standard input", "env", name)
        return self
