"""One parameter as a form's input, and what was entered as that parameter's value."""

import json
import re
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import cached_property
from typing import Any, Literal

from relaine_bot.domain import DATE_FORMAT, PERSON_FORMAT, InvalidParams
from relaine_bot.evidence import JsonObject
from relaine_bot.slack.views.blocks import Block, field, option

Kind = Literal["text", "json", "integer", "number", "day", "person", "choice"]

_INPUT_MAX_LENGTH = 3000
_OPTIONS_MAX = 100
_SCALARS: dict[type, str] = {str: "string", bool: "boolean", int: "number", float: "number"}
# A text input would drop these or turn them into others, so text with any of them is edited as JSON.
_UNTYPEABLE = re.compile(r"\r(?!\n)|[\x00-\x08\x0b\x0c\x0e-\x1f]")


@dataclass(frozen=True)
class Field:
    name: str
    block_id: str
    caption: str
    schema: JsonObject
    is_required: bool = False
    initial: Any = None

    @property
    def is_editable(self) -> bool:
        """False where no input could hold its present value, which is then kept as it is."""
        return len(self.shown.encode("utf-16-le", "surrogatepass")) <= 2 * _INPUT_MAX_LENGTH

    @cached_property
    def shown(self) -> str:
        if self.initial is None:
            return ""
        if self.kind in ("integer", "number"):
            return format(Decimal(str(self.initial)), "f")
        is_text = isinstance(self.initial, str) and self.kind != "json"
        return self.initial if is_text else json.dumps(self.initial, ensure_ascii=False)

    def block(self, action_id: str) -> Block:
        hint = "Written as JSON." if self.kind == "json" else ""
        hint = f"{self.schema.get('description', '')} {hint}".strip()
        element = self._element() | {"action_id": action_id}
        return field(self.block_id, self.caption, element, optional=not self.is_required, hint=hint)

    def parse(self, entered: str) -> object:
        """Raises `InvalidParams`."""
        try:
            match self.kind:
                case "choice":
                    return self._choices[entered]
                case "integer" | "number":
                    return float(entered) if "." in entered else int(entered)
                case "json":
                    return json.loads(entered)
        except (KeyError, ValueError, RecursionError) as error:
            curly = " It has curly quotes, and JSON takes straight ones." if set("“”") & set(entered) else ""
            problem = f"This is not valid {'JSON' if self.kind == 'json' else 'here'}.{curly}"
            raise InvalidParams({self.name: problem}) from error
        return entered

    @cached_property
    def _choices(self) -> dict[str, object]:
        values = self.schema.get("enum") or ([True, False] if self._type == "boolean" else [])
        choices = {_as_option(value): value for value in values}
        fits = len(choices) == len(values) <= _OPTIONS_MAX and all(
            0 < len(text.strip()) <= len(text) <= 37 for text in choices
        )
        return choices if fits else {}

    @property
    def _type(self) -> object:
        """An undeclared parameter is taken to be of its present value's type."""
        fallback = type(self.schema["enum"][0]) if self.schema.get("enum") else type(self.initial)
        declared = self.schema.get("type")
        if isinstance(declared, list) and len(kinds := [kind for kind in declared if kind != "null"]) == 1:
            return kinds[0]
        return declared or _SCALARS.get(fallback)

    @cached_property
    def kind(self) -> Kind:
        initial = self.initial
        if self._choices and (initial is None or _as_option(initial) in self._choices):
            return "choice"
        # A browser's number input may round what a double cannot hold, so that is edited as JSON.
        is_number = type(initial) in (int, float) and abs(initial) < 2**53
        if self._type in ("integer", "number") and (is_number or initial is None):
            return "integer" if self._type == "integer" and not isinstance(initial, float) else "number"
        if self._type != "string" or not isinstance(initial, str | None) or _UNTYPEABLE.search(initial or ""):
            return "json"
        form = self.schema.get("format")
        if form == DATE_FORMAT and (initial is None or _is_day(initial)):
            return "day"
        if form == PERSON_FORMAT and (initial is None or re.fullmatch(r"[UW][A-Z0-9]{2,30}", initial)):
            return "person"
        return "text"

    def _element(self) -> JsonObject:
        element: JsonObject
        initial: object = self.shown
        match self.kind:
            case "choice":
                names = self.schema.get("x-labels", {})
                options = {text: option(names.get(text, text), text) for text in self._choices}
                element, key = {"type": "static_select", "options": list(options.values())}, "initial_option"
                initial = options.get(self.shown)
            case "integer" | "number":
                element = {"type": "number_input", "is_decimal_allowed": self.kind == "number"}
                key = "initial_value"
            case "day":
                element, key = {"type": "datepicker"}, "initial_date"
            case "person":
                element, key = {"type": "users_select"}, "initial_user"
            case _:
                is_long = self.schema.get("maxLength", 0) > 500 or len(self.shown) > 200 or "\n" in self.shown
                element = {"type": "plain_text_input", "multiline": is_long or self.kind == "json"}
                key = "initial_value"
        return element | ({key: initial} if initial else {})


def _as_option(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _is_day(text: str) -> bool:
    try:
        return date.fromisoformat(text).isoformat() == text
    except ValueError:
        return False
