"""An action from `relaine.toml`. As it is here, an agent runs it."""

from datetime import timedelta
from typing import Protocol

from relaine_bot.actions.config import ActionConfig
from relaine_bot.actions.protocol import Action, Terms
from relaine_bot.actions.validation import Schema
from relaine_bot.domain import ActionSpec, InvalidParams, Snapshot, shorten
from relaine_bot.domain.params import NOT_SET, lists_defaults
from relaine_bot.domain.purchases import SUBJECT_MAX_LENGTH, normalised_subject
from relaine_bot.domain.usage import Usage
from relaine_bot.evidence import JsonObject, Label

AGENT_TIMEOUT = timedelta(minutes=15)


class Reader(Protocol):
    """One kind of preview. Any runner can have any kind."""

    def outgoing(self, params: JsonObject) -> str:
        """What `read` would send, with `${NAME}` for each secret. Raises `InvalidParams`."""

    async def read(self, params: JsonObject) -> JsonObject:
        """Labels to values, bounded in time and size, without our secrets. Raises `PreviewFailed`."""

    def check_secrets(self) -> None:
        """Raises `SettingsError` where the environment lacks what a read would need."""

    async def check(self) -> None:
        """For `relaine doctor`: try what can be tried without parameters. Raises `SettingsError`."""


class DeclaredAction(Action):
    # Where the declaration gives no timeout.
    default_timeout = AGENT_TIMEOUT

    def __init__(self, name: str, config: ActionConfig, reader: Reader | None = None) -> None:
        self.reader = reader
        usages = tuple(map(Usage, config.usage or ()))
        labels = tuple(config.preview.show or ()) if config.preview else ()
        self.spec = ActionSpec(name, config.description or name, config.params, usages=usages, labels=labels)
        self._config = config
        self._schema = Schema(config.params)

    @property
    def definition(self) -> str:
        meaning = self._config.model_dump(
            mode="json", exclude={"description", "usage", "timeout"}, exclude_none=True
        )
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
        # A value that cannot stay a value is refused here, and not once somebody has approved it.
        self.outgoing(settled)
        if self.reader:
            self.reader.outgoing(settled)
        return settled

    def reads(self, params: JsonObject) -> str | None:
        """What its preview asks for. None for a class's own, which is given every parameter."""
        return self.reader.outgoing(params) if self.reader and self._config.preview else None

    async def preview(self, params: JsonObject) -> JsonObject:
        return await self.reader.read(params) if self.reader else {}

    def check_secrets(self) -> None:
        if self.reader:
            self.reader.check_secrets()

    async def check(self) -> None:
        if self.reader:
            await self.reader.check()

    def terms(self, params: JsonObject) -> Terms:
        config = self._config
        return Terms(
            destination=self.destination(params),
            agent=config.agent,
            timeout=config.timeout or self.default_timeout,
            cost=config.cost,
            subject=self._subject(params),
        )

    def destination(self, params: JsonObject) -> str | None:
        """Where Relaine sends the call, as its card shows it."""
        return None

    def seconds_for(self, snapshot: Snapshot) -> float:
        return snapshot.timeout_seconds or self.default_timeout.total_seconds()

    def _described(self, params: JsonObject) -> JsonObject:
        """What `guard` says of an agent's own arguments is no parameter for the schema to admit."""
        if lists_defaults(params, self.runner):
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
