"""A snapshot's content as blocks: every parameter, its old value where it has one, and the rationale."""

import json
from dataclasses import dataclass

from relaine_bot.custody.canonical import JsonObject
from relaine_bot.domain.params import DATE_FORMAT, PERSON_FORMAT, TASK_FORMAT, ActionSpec
from relaine_bot.domain.payloads import Snapshot
from relaine_bot.domain.text import visible
from relaine_bot.slack.views.blocks import Block, day, paragraph, quote, rich_text, user, words

# Past these, Slack may fold a message behind "see more", and an approver would not have seen it all.
_CARD_MAX_LENGTH = 1200
_CARD_MAX_LINES = 16
_PREVIEW_LENGTH = 100
_PREVIEW_PARAMS = 7


@dataclass(frozen=True)
class Facts:
    snapshot: Snapshot
    # None where the action is no longer registered.
    spec: ActionSpec | None

    @property
    def heading(self) -> str:
        return self.spec.description if self.spec else self.snapshot.action

    @property
    def fit_on_card(self) -> bool:
        parts = self._parts(limit=None)
        texts = [element.get("text", "") for part in parts for element in part["elements"]]
        lines = len(parts) + sum(text.count("\n") for text in texts)
        return sum(map(len, texts)) <= _CARD_MAX_LENGTH and lines <= _CARD_MAX_LINES

    def in_full(self) -> list[Block]:
        return [rich_text(*self._parts(limit=None))]

    def for_card(self) -> list[Block]:
        """In full where that fits, and otherwise the beginning of each value."""
        return self.in_full() if self.fit_on_card else [rich_text(*self._parts(limit=_PREVIEW_LENGTH))]

    def _parts(self, *, limit: int | None) -> list[JsonObject]:
        snapshot = self.snapshot
        order = [name for name in self._properties if name in snapshot.params]
        order += [name for name in snapshot.params if name not in order]
        parts = [part for name in order[: limit and _PREVIEW_PARAMS] for part in self._param(name, limit)]
        if snapshot.note:
            parts.append(paragraph(words("Note: ", "bold"), words(snapshot.note, limit=limit)))
        if snapshot.rationale:
            label = words(f"Why, according to {self._author}: ", "italic", limit=limit and 2 * limit)
            parts.append(quote(label, words(snapshot.rationale, keep_lines=not limit, limit=limit)))
        return parts

    @property
    def _properties(self) -> JsonObject:
        return self.spec.schema.get("properties", {}) if self.spec else {}

    @property
    def _author(self) -> str:
        reader = self.snapshot.drafted_by
        if reader.kind in ("model", "agent"):
            return f"the {reader.kind} {reader.name}"
        return "Relaine's quick syntax" if reader.kind == "quick" else "the requester"

    def _param(self, name: str, limit: int | None) -> list[JsonObject]:
        snapshot, schema = self.snapshot, _own_schema(self._properties.get(name, {}))
        value = snapshot.params[name]
        if schema.get("format") == TASK_FORMAT:
            task = words(f"#{value} {snapshot.target or ''}".rstrip(), limit=limit)
            return [paragraph(words("Task: ", "bold"), task)]

        label = name.replace("_", " ").capitalize() if name in self._properties else name
        values = [snapshot.before[name], value] if name in snapshot.before else [value]
        shown = [_value(item, schema, limit) for item in values]
        if any(len(element.get("text", "")) > 200 or "\n" in element.get("text", "") for element in shown):
            # Set apart, so that no line of it can pass for another parameter.
            captions = [f"{label}, before:", f"{label}, after:"] if len(shown) == 2 else [f"{label}:"]
            pairs = zip(captions, shown, strict=True)
            return [part for text, item in pairs for part in (paragraph(words(text, "bold")), quote(item))]
        if len(shown) == 2:
            shown = [shown[0] | {"style": {"strike": True}}, words("  →  ", "bold"), shown[1]]
        return [paragraph(words(f"{label}: ", "bold", limit=limit), *shown)]


def _own_schema(schema: JsonObject) -> JsonObject:
    """An optional parameter's schema is a choice between its own and null."""
    return next((choice for choice in schema.get("anyOf", ()) if choice.get("type") != "null"), schema)


def _value(value: object, schema: JsonObject, limit: int | None) -> JsonObject:
    if value is None:
        return words("none", "italic")
    if not isinstance(value, str) or not visible(value).strip():
        return words(json.dumps(value, ensure_ascii=False), limit=limit)
    if schema.get("format") == PERSON_FORMAT:
        return user(value)
    if schema.get("format") == DATE_FORMAT:
        return words(day(value))
    return words(value.replace("_", " ") if "enum" in schema else value, keep_lines=not limit, limit=limit)
