"""`{name}` in a URL or an argument stands for that parameter. `{{` and `}}` stand for a brace.

A template is filled in one pass, so that a value which reads `{other}` or `${SECRET}` stays as it is.
"""

import json
import re
from collections.abc import Callable, Iterable

from relaine_bot.actions.surroundings import VARIABLE
from relaine_bot.domain import InvalidParams
from relaine_bot.evidence import JsonObject

_PART = re.compile(VARIABLE.pattern + r"|\{\{|\}\}|\{(?P<name>\w[\w-]*)\}")


def placeholders(template: str) -> list[str]:
    return [part["name"] for part in _PART.finditer(template) if part["name"]]


def check_placeholders(templates: Iterable[str], schema: JsonObject) -> None:
    """Raises `ValueError` for a name that a call could leave out."""
    for template in templates:
        for name in placeholders(template):
            if name not in schema.get("required", ()):
                advice = f'Add "{name}" to required in params, or write {{{{ and }}}} for braces'
                raise ValueError(f"{{{name}}} is not a required parameter. {advice}")


def fill(
    template: str,
    params: JsonObject,
    *,
    quote: Callable[[str], str] = str,
    expand: Callable[[str], str] = str,
) -> str:
    """`quote` is given each value's text, and `expand` each `${NAME}`. Raises `InvalidParams`."""

    def replacement(part: re.Match[str]) -> str:
        if name := part["name"]:
            return quote(text_of(name, params))
        return expand(part[0]) if part[1] else part[0][0]

    return _PART.sub(replacement, template)


def text_of(name: str, params: JsonObject) -> str:
    """Text as it is, and a number or a truth value as JSON writes it. Raises `InvalidParams`."""
    value = params.get(name)
    if not isinstance(value, str | int | float):
        raise InvalidParams({name: f"The {name} must be text, a number, true or false."})
    text = value if isinstance(value, str) else json.dumps(value)
    if "\0" in text:
        raise InvalidParams({name: f"The {name} cannot hold a NUL character."})
    return text
