"""One parameter as a form's input, and what was entered as that parameter's value."""

import json
import math
import re
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import cached_property
from typing import Any, Literal

from relaine_bot.domain import DATE_FORMAT, PERSON_FORMAT, InvalidParams, shorten
from relaine_bot.domain.params import MOMENT_FORMAT, URL_FORMATS, type_of
from relaine_bot.evidence import JsonObject
from relaine_bot.slack.views.blocks import Block, field, option
from relaine_bot.wording import N_, _

Kind = Literal[
    "text", "json", "integer", "number", "day", "moment", "person", "email", "url", "choice", "choices"
]

_INPUT_MAX_LENGTH = 3000
_OPTIONS_MAX = 100
_YES_OR_NO = {"true": N_("Yes"), "false": N_("No")}
_BOUNDS = {
    "minimum": N_("at least {bound:,}"),
    "exclusiveMinimum": N_("more than {bound:,}"),
    "maximum": N_("at most {bound:,}"),
    "exclusiveMaximum": N_("less than {bound:,}"),
    "minLength": N_("at least {bound:,} characters"),
    "maxLength": N_("at most {bound:,} characters"),
    "minItems": N_("at least {bound:,} of them"),
    "maxItems": N_("at most {bound:,} of them"),
}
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
    # Whether its hint gives the schema's bounds and default.
    shows_bounds: bool = False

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
        if self.kind == "moment":
            return str(_seconds(self.initial))
        is_text = isinstance(self.initial, str) and self.kind != "json"
        return self.initial if is_text else json.dumps(self.initial, ensure_ascii=False)

    def block(self, action_id: str) -> Block:
        ours = " ".join(self._advice())
        hint = f"{shorten(self.schema.get('description', ''), max(149 - len(ours), 40))} {ours}".strip()
        element = self._element() | {"action_id": action_id}
        return field(self.block_id, self.caption, element, optional=not self.is_required, hint=hint)

    def is_unchanged(self, entered: str | list[str]) -> bool:
        if isinstance(entered, list):
            return sorted(entered) == sorted(map(_as_option, self.initial or ()))
        # Slack may tidy an input's edges and line endings, which is nobody's edit.
        return entered.strip().splitlines() == self.shown.strip().splitlines()

    def parse(self, entered: str | list[str]) -> object:
        """Raises `InvalidParams`."""
        try:
            if isinstance(entered, list):
                return [self._choices[one] for one in entered]
            match self.kind:
                case "moment":
                    return datetime.fromtimestamp(int(entered), UTC).isoformat()
                case "choice":
                    return self._choices[entered]
                case "integer" | "number":
                    return float(entered) if "." in entered else int(entered)
                case "json":
                    return json.loads(entered)
        except (KeyError, ValueError, OverflowError, OSError, RecursionError) as error:
            problem = _("This is not valid JSON.") if self.kind == "json" else _("This is not valid here.")
            if set("“”") & set(entered):
                problem += " " + _("It has curly quotes, and JSON takes straight ones.")
            raise InvalidParams({self.name: problem}) from error
        return entered

    def _advice(self) -> list[str]:
        advice = [_("Written as JSON.")] if self.kind == "json" else []
        if not self.shows_bounds:
            return advice
        # Slack itself asks for one character, or one item, where something is required.
        bounds = [
            _(words, bound=self.schema[key])
            for key, words in _BOUNDS.items()
            if key in self.schema and not (key in ("minLength", "minItems") and self.schema[key] <= 1)
        ]
        advice += [f"{', '.join(bounds).capitalize()}."] if bounds else []
        default = self.schema.get("default")
        if default not in (None, "") and not self.is_required and self.kind not in ("choices", "person"):
            advice.append(_("If empty: {value}.", value=shorten(self._label(_as_option(default)), 30)))
        return advice

    def _label(self, choice: str) -> str:
        if self._type == "boolean" and choice in _YES_OR_NO:
            return _(_YES_OR_NO[choice])
        labels: dict[str, str] = self.schema.get("x-labels", {})
        return labels.get(choice, choice)

    @cached_property
    def _choices(self) -> dict[str, object]:
        items = self.schema.get("items")
        one = items if type_of(self.schema) == "array" and isinstance(items, dict) else self.schema
        values = one.get("enum") or ([True, False] if self._type == "boolean" else [])
        choices = {_as_option(value): value for value in values}
        fits = len(choices) == len(values) <= _OPTIONS_MAX and all(
            0 < len(text.strip()) <= len(text) <= 37 for text in choices
        )
        return choices if fits else {}

    @property
    def _type(self) -> object:
        """An undeclared parameter is taken to be of its present value's type."""
        fallback = type(self.schema["enum"][0]) if self.schema.get("enum") else type(self.initial)
        return type_of(self.schema) or self.schema.get("type") or _SCALARS.get(fallback)

    @cached_property
    def kind(self) -> Kind:
        initial = self.initial
        if self._choices and self._type == "array" and "enum" not in self.schema:
            # A menu holds each choice once.
            chosen = list(map(_as_option, initial)) if isinstance(initial, list) else []
            fits = len(self._choices.keys() & chosen) == len(chosen) and isinstance(initial, list | None)
            return "choices" if fits else "json"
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
        if form == MOMENT_FORMAT and (initial is None or _seconds(initial)):
            return "moment"
        if form == "email" and (initial is None or re.fullmatch(r"[^\s@]+@[^\s@.]+(\.[^\s@.]+)+", initial)):
            return "email"
        if form in URL_FORMATS and (initial is None or re.fullmatch(r"https?://\S+", initial)):
            return "url"
        return "text"

    def _element(self) -> JsonObject:
        element: JsonObject
        initial: object = self.shown
        options = {text: option(self._label(text), text) for text in self._choices}
        match self.kind:
            case "choice":
                element, key = {"type": "static_select", "options": list(options.values())}, "initial_option"
                initial = options.get(self.shown)
            case "choices":
                element = {"type": "multi_static_select", "options": list(options.values())}
                key, initial = "initial_options", [options[_as_option(one)] for one in self.initial or ()]
            case "integer" | "number":
                element = {"type": "number_input", "is_decimal_allowed": self.kind == "number"} | self._range
                key = "initial_value"
            case "moment":
                element, key, initial = {"type": "datetimepicker"}, "initial_date_time", int(self.shown or 0)
            case "email" | "url":
                element, key = {"type": f"{self.kind}_text_input"}, "initial_value"
            case "day":
                element, key = {"type": "datepicker"}, "initial_date"
            case "person":
                element, key = {"type": "users_select"}, "initial_user"
            case _:
                is_long = self.schema.get("maxLength", 0) > 500 or len(self.shown) > 200 or "\n" in self.shown
                is_long = is_long or self.schema.get("format") == "multiline"
                element = {"type": "plain_text_input", "multiline": is_long or self.kind == "json"}
                key = "initial_value"
        return element | ({key: initial} if initial else {})

    @property
    def _range(self) -> dict[str, str]:
        """For Slack to check. None where the present value is outside it, which the schema will then say."""
        low, high = self.schema.get("minimum", -math.inf), self.schema.get("maximum", math.inf)
        if not (self.shows_bounds and low < high and (self.initial is None or low <= self.initial <= high)):
            return {}
        bounds = {"min_value": low, "max_value": high}
        return {
            name: format(Decimal(str(bound)), "f")
            for name, bound in bounds.items()
            if abs(bound) < 2**53 and (self.kind == "number" or isinstance(bound, int))
        }


def _as_option(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _seconds(text: str) -> int | None:
    """None unless Slack's picker can hold that moment, which takes whole minutes and ten digits."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    seconds = moment.timestamp() if moment.tzinfo else 0
    return int(seconds) if seconds % 60 == 0 and 10**9 <= seconds < 10**10 else None


def _is_day(text: str) -> bool:
    try:
        return date.fromisoformat(text).isoformat() == text
    except ValueError:
        return False
