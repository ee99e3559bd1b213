"""Reads the file. A mistake is named by its line and its key, with the value found and the fix."""

import json
import re
import tomllib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from relaine_bot.actions.config import ActionConfig, PreviewConfig
from relaine_bot.actions.mistakes import Misfit
from relaine_bot.actions.surroundings import VARIABLE
from relaine_bot.actions.webhooks import Webhook, WebhookConfig
from relaine_bot.domain import Budget, shorten
from relaine_bot.errors import SettingsError
from relaine_bot.policy.lines import Key, Lines
from relaine_bot.policy.privacy import PrivacyConfig
from relaine_bot.policy.rulebook import Config, WorkspaceConfig
from relaine_bot.policy.rules import Rule

DEFAULT_PATH = Path("relaine.toml")
_BEGINS_WITH_A_KEY = re.compile(r"(?:\s|#.*\n)*[^\s#\[]")
_SECTIONS: dict[object, type[BaseModel]] = {
    "workspace": WorkspaceConfig,
    "rules": Rule,
    "actions": ActionConfig,
    "budgets": Budget,
    "privacy": PrivacyConfig,
    "webhooks": WebhookConfig,
}
_FIXES = {
    "missing": "Add it",
    "tuple_type": "Write a list, in square brackets",
    "string_type": "Put it in quotes",
    "int_type": "Write a whole number, without quotes",
    "bool_type": "Write true or false, without quotes",
    "model_type": "Write a table of keys and values",
    "dict_type": "Write a table of keys and values",
}
# What a word processor puts in place of the characters that TOML needs.
_LOOK_ALIKES = {"“”„‘’«»": "curly quotes", "\u00a0\u202f": "a non-breaking space", "\0": "UTF-16 text"}


def config_path(named: Path | None) -> Path | None:
    """A file that was named must exist. The default one is optional."""
    return named or (DEFAULT_PATH if DEFAULT_PATH.exists() else None)


def read_config(named: Path | None) -> str:
    path = config_path(named)
    try:
        return path.read_text("utf-8-sig") if path else ""
    except OSError as error:
        raise SettingsError(f"{path} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise SettingsError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from error


def require_whole(text: str, in_force: str, path: Path, *, is_asked: bool) -> None:
    """A file that is cut short can still be valid, and may allow more than the whole of it does."""
    if in_force.strip() and not text.strip():
        raise SettingsError(f"{path} is empty or gone. To have no rules, leave a comment in it.")
    # Many editors add no last line break, so that alone shows nothing. Most other cuts are not valid TOML.
    last, known = text.rpartition("\n")[2], in_force.splitlines()
    if last and last not in known and any(line.startswith(last) for line in known):
        raise SettingsError(f"{path} stops in mid-line. If it is whole, end it with a line break.")
    if not is_asked and in_force.startswith(text) and _BEGINS_WITH_A_KEY.match(in_force, len(text)):
        raise SettingsError(f"{path} has lost its end. If that is meant, end it with a comment.")


def parse_config(text: str, path: Path, built_in: Collection[str]) -> Config:
    try:
        written = tomllib.loads(text)
        # Dotted keys and hexadecimal numbers get past the parser's limits, and a mistake must be quotable.
        json.dumps(written, default=str)
        return Config.model_validate(written, context=built_in)
    except RecursionError:
        raise SettingsError(f"{path} is nested too deeply.") from None
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(f"{path} is not valid TOML: {error}.{_look_alike(text, str(error))}") from error
    except ValidationError as error:
        # Not chained: pydantic's own message quotes every value, and a header's may be a secret.
        lines = Lines(text)
        told = (f"{path}, line {lines.of(_at_fault(item))}: {_mistake(item)}." for item in error.errors())
        raise SettingsError("\n".join(told)) from None
    except ValueError:
        # Python neither reads nor writes a whole number of thousands of digits.
        raise SettingsError(f"{path} holds a number that is too long. Put it in quotes.") from None


@contextmanager
def naming_the_line(text: str, path: Path, name: str) -> Iterator[None]:
    """For what an action finds wrong with its surroundings. Its words name a key, or a variable in one."""
    try:
        yield
    except SettingsError as error:
        told = str(error)
        keys = (
            key
            for key, value in tomllib.loads(text)["actions"][name].items()
            if f"{name}.{key}" in told or any(found[0] in str(value) for found in VARIABLE.finditer(told))
        )
        line = Lines(text).of(("actions", name, next(keys, "")))
        raise SettingsError(f"{path}, line {line}: {told}") from error


def check_webhook(text: str, path: Path, place: int, webhook: Webhook) -> None:
    try:
        webhook.check_secrets()
    except Misfit as misfit:
        line = Lines(text).of(("webhooks", place, *misfit.key))
        raise SettingsError(
            f"{path}, line {line}: webhooks[{place + 1}].{misfit.key[0]}: {misfit}."
        ) from None


def _look_alike(text: str, complaint: str) -> str:
    number = re.search(r"at line ([0-9]+)", complaint)
    line = text.split("\n")[int(number[1]) - 1 if number else -1]
    if line.lstrip().startswith("```"):
        return " That line is a Markdown fence. Delete it."
    found = next((name for marks, name in _LOOK_ALIKES.items() if set(marks) & set(line)), None)
    advice = "Type it again in a plain-text editor, and save as UTF-8."
    return f" That line has {found}. {advice}" if found else ""


def _at_fault(error: ErrorDetails) -> Key:
    cause = error.get("ctx", {}).get("error")
    return (*error["loc"], *(cause.key if isinstance(cause, Misfit) else ()))


def _mistake(error: ErrorDetails) -> str:
    path = [part for part in error["loc"] if part != "[key]"]
    key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in path).lstrip(".")
    found = error["input"]
    # Outside a rule, a key that does not exist may be a token in the wrong place.
    is_stray = error["type"] == "extra_forbidden" and (path[0] != "rules" or path[-1] in ("url", "secret"))
    may_be_secret = (
        is_stray
        or (path[:1] == ["webhooks"] and "events" not in path)
        or "whsec_" in str(found)
        or bool({"headers", "env", "database"} & set(path))
        or ("url" in path and bool(set(str(found)) & set("@?")))
    )
    if error["type"] == "missing":
        key += " is missing"
    elif not (may_be_secret or isinstance(found, dict)):
        key += f" = {shorten(json.dumps(found, ensure_ascii=False, default=str), 120)}"
    return f"{key}: {_fix(error, path)}" if key else _fix(error, path)


def _fix(error: ErrorDetails, path: list[int | str]) -> str:
    if error["type"] == "extra_forbidden":
        section = _SECTIONS[path[0]] if len(path) > 1 else Config
        known = list((PreviewConfig if path[2:-1] == ["preview"] else section).model_fields)
        close = get_close_matches(str(path[-1]).casefold(), known, n=1)
        return "There is no such key. " + (f"Write {close[0]}" if close else f"Use one of {', '.join(known)}")
    if error["type"] == "tuple_type" and len(path) == 1:
        return f"Begin each with [[{path[0]}]], in double brackets"
    if error["type"] == "model_type" and len(path) == 1:
        return f"Begin it with [{path[0]}], in single brackets"
    return _FIXES.get(error["type"]) or error["msg"].removeprefix("Value error, ").replace("Input", "It")
