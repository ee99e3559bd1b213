"""An action from `relaine.toml`. As it stands here, an agent claims the approval and runs the call."""

import json
import re
from datetime import timedelta

import referencing
from jsonschema import Draft202012Validator, FormatChecker, ValidationError
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from relaine_bot.actions.declaration import ActionConfig
from relaine_bot.actions.protocol import Action, Terms
from relaine_bot.domain.params import DATE_FORMAT, ActionSpec, InvalidParams
from relaine_bot.domain.purchases import SUBJECT_MAX_LENGTH, normalised_subject
from relaine_bot.domain.text import shorten
from relaine_bot.errors import SettingsError
from relaine_bot.evidence.canonical import JsonObject, Label, canonical

AGENT_TIMEOUT = timedelta(minutes=15)


class DeclaredAction(Action):
    def __init__(self, name: str, config: ActionConfig) -> None:
        self.spec = ActionSpec(name, config.description or name, config.params)
        self._config = config
        _check_references(name, config.params)
        # An empty registry, so that no `$ref` is ever fetched.
        self._validator = Draft202012Validator(
            config.params, registry=referencing.Registry(), format_checker=FormatChecker([DATE_FORMAT])
        )

    @property
    def definition(self) -> str:
        meaning = self._config.model_dump(mode="json", exclude={"description", "timeout"}, exclude_none=True)
        return Label.ACTION.of(meaning | {"name": self.spec.name})

    def normalise(self, params: JsonObject) -> JsonObject:
        defaults = {name: own["default"] for name, own in self.spec.properties.items() if "default" in own}
        settled: JsonObject = json.loads(canonical(defaults | params))
        required = (*self.spec.schema.get("required", ()), *self._config.subject)
        problems = {name: f"The {name} is missing." for name in required if name not in settled}
        for error in self._validator.iter_errors(settled):
            if error.path or error.validator != "required":
                problems.setdefault(str(error.path[0]) if error.path else "", _complaint(error))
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

    def _subject(self, params: JsonObject) -> str | None:
        """Without the action's name, so that two ways to buy one thing are one subject."""
        names = sorted(self._config.subject, key=str.casefold)
        pairs = (f"{name}={normalised_subject(params[name])}" for name in names)
        return normalised_subject(",".join(pairs)) or None


def _check_references(name: str, schema: JsonObject) -> None:
    """At start, rather than when a call first reaches one."""
    resolver = referencing.Registry().resolver_with_root(DRAFT202012.create_resource(schema))
    for target in re.findall(r'"\$ref":"([^"\\]*)"', canonical(schema).decode()):
        try:
            resolver.lookup(target)
        except Unresolvable as error:
            raise SettingsError(f'actions.{name}.params: the $ref "{target}" points at nothing.') from error


def _complaint(error: ValidationError) -> str:
    what = f"The {error.json_path.removeprefix('$.')} is" if error.path else "The parameters are"
    return f"{what} not valid: {shorten(error.message, 200)}."
