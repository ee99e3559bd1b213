"""A snapshot's content as blocks: every parameter, its old value where it has one, and the rationale."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from relaine_bot.domain import DATE_FORMAT, PERSON_FORMAT, ActionSpec, Snapshot
from relaine_bot.evidence import JsonObject
from relaine_bot.gate.lookups.deeds import Changes, changes_between
from relaine_bot.slack.views import blocks as ui
from relaine_bot.slack.views.blocks import Block, words

# Past these, Slack may fold a message behind "see more", and an approver would not have seen it all.
_CARD_MAX_LENGTH = 1200
_CARD_MAX_LINES = 16
_PREVIEW_LENGTH = 100
_PREVIEW_PARAMS = 7
_INLINE_MAX_LENGTH = 200
# Text that would read as another kind of value, or whose edges could not be seen, is shown in quotes.
_NEEDS_QUOTES = re.compile(r'\A(?:[\s"\[{]|(?:-?[0-9][0-9.eE+-]*|true|false|null|none|)\Z)|\s\Z')


@dataclass(frozen=True)
class Facts:
    snapshot: Snapshot
    spec: ActionSpec

    @property
    def heading(self) -> str:
        return self.spec.description

    @cached_property
    def fit_on_card(self) -> bool:
        parts = self._parts(limit=None)
        breaks = sum(element.get("text", "").count("\n") for part in parts for element in part["elements"])
        return ui.text_length(parts) <= _CARD_MAX_LENGTH and len(parts) + breaks <= _CARD_MAX_LINES

    def in_full(self) -> list[Block]:
        return [ui.rich_text(*self._parts(limit=None))]

    def for_card(self) -> list[Block]:
        """In full where that fits, and otherwise the beginning of each value."""
        return self.in_full() if self.fit_on_card else [ui.rich_text(*self._parts(limit=_PREVIEW_LENGTH))]

    def changes_from(self, earlier: Sequence[Snapshot], *, in_full: bool) -> list[Block]:
        """`earlier` runs from what this replaced back to what was first asked."""
        changes, first = changes_between(earlier[0].params, self.snapshot.params), earlier[-1]
        names = list(changes)[: None if in_full else _PREVIEW_PARAMS]
        elements = [words("✏️ Edited:", "bold")]
        for name in names:
            was = [words(" is new")]
            if "before" in changes[name]:
                schema = self.spec.properties.get(name, {})
                was = [words(" was "), self._value(changes[name]["before"], schema, 60)]
            elements += [words("  "), words(name or '""', "code", limit=40), *was]
        rest = len(changes) - len(names)
        parts = [ui.paragraph(*elements, words(f"  and {rest} more, in the full view" if rest else ""))]
        if first.rationale and first.drafted_by.kind != "quick":
            reason = words(first.rationale, limit=None if in_full else 3 * _PREVIEW_LENGTH)
            parts.append(ui.paragraph(words("Before the edit, the reason given was: ", "italic"), reason))
        return [ui.rich_text(*parts)]

    def changed(self, changes: Changes, *, whole_in: str) -> Block:
        """Each value with the one before it. `whole_in` says where to read what has to be shortened."""

        def drawn(names: list[str], limit: int | None) -> list[JsonObject]:
            return [ui.quote(*self._change(name, changes[name], limit)) for name in names]

        names = self.spec.in_order(changes)
        parts = drawn(names[:_PREVIEW_PARAMS], _PREVIEW_LENGTH)
        if ui.text_length(parts) < ui.text_length(drawn(names, None)):
            parts.append(ui.quote(words(f"Shortened here. See {whole_in}.", "italic")))
        return ui.rich_text(*parts)

    def _change(self, name: str, sides: JsonObject, limit: int | None) -> list[JsonObject]:
        schema = self.spec.properties.get(name, {})
        shown = {side: self._value(value, schema, limit) for side, value in sides.items()}
        was = (
            [shown["before"] | {"style": {"strike": True}}, words("  →  ", "bold")]
            if "before" in shown
            else []
        )
        return [
            self._caption(name, limit),
            words(": ", "bold"),
            *was,
            shown.get("after", words("left out", "italic")),
        ]

    def on_one_line(self) -> list[JsonObject]:
        """Every parameter in full, for a row of a batch. Values are JSON, so that none runs into the next."""
        snapshot, elements = self.snapshot, []
        for name in self.spec.in_order(snapshot.params):
            elements += [words("  "), words(name or '""', "code"), words(" ")]
            if name in self._before:
                elements += [words(_as_json(self._before[name]), "strike"), words(" → ", "bold")]
            value, form = snapshot.params[name], self.spec.properties.get(name, {}).get("format")
            is_person = form == PERSON_FORMAT and isinstance(value, str)
            elements.append(ui.user(value) if is_person else words(_as_json(value)))
        kind = snapshot.runner.capitalize()
        remarks = {kind: snapshot.target, "Note": snapshot.own_note, "Why": snapshot.rationale}
        said = [words(f"  {name}: {_as_json(text)}", "italic") for name, text in remarks.items() if text]
        return elements + said

    def _parts(self, *, limit: int | None) -> list[JsonObject]:
        snapshot = self.snapshot
        names = self.spec.in_order(snapshot.params)[: limit and _PREVIEW_PARAMS]
        parts = [part for name in names for part in self._param(name, limit)]
        parts = parts or [ui.paragraph(words("No parameters.", "italic"))]
        if snapshot.own_note:
            whose = "The agent notes" if snapshot.drafted_by.kind == "agent" else "Note"
            parts.append(ui.paragraph(words(f"{whose}: ", "bold"), words(snapshot.own_note, limit=limit)))
        if snapshot.rationale:
            caption = words(f"{self._author}: ", "italic", limit=limit and 2 * limit)
            parts.append(ui.quote(caption, words(snapshot.rationale, keep_lines=not limit, limit=limit)))
        if snapshot.source:
            parts.append(ui.paragraph(words("Made from "), ui.link(snapshot.source, "this message")))
        return parts

    @property
    def _before(self) -> JsonObject:
        """A purchase's before-value is how often its subject was bought, which is no parameter."""
        return self.snapshot.before if self.spec.is_built_in else {}

    @property
    def _author(self) -> str:
        reader = self.snapshot.drafted_by
        if reader.kind in ("model", "agent"):
            return f"Why, according to the {reader.kind} {reader.name}"
        if reader.kind == "quick":
            return "Quick syntax"
        return f"Why, according to the {'editor' if self.snapshot.supersedes else 'requester'}"

    def _param(self, name: str, limit: int | None) -> list[JsonObject]:
        snapshot, schema = self.snapshot, self.spec.properties.get(name, {})
        value = snapshot.params[name]
        if name == self.spec.target:
            target = words(f"#{value} {snapshot.target or ''}".rstrip(), limit=limit)
            return [ui.paragraph(words(f"{snapshot.runner.capitalize()}: ", "bold"), target)]
        caption = self._caption(name, limit)
        values = [self._before[name], value] if name in self._before else [value]
        shown = [self._value(item, schema, limit) for item in values]
        if any(len(text := item.get("text", "")) > _INLINE_MAX_LENGTH or "\n" in text for item in shown):
            # Set apart, so that no line of it can pass for another parameter.
            pairs = zip([", before:", ", after:"] if len(shown) == 2 else [":"], shown, strict=True)
            return [
                part
                for text, item in pairs
                for part in (ui.paragraph(caption, words(text, "bold")), ui.quote(item))
            ]
        if len(shown) == 2:
            shown = [shown[0] | {"style": {"strike": True}}, words("  →  ", "bold"), shown[1]]
        return [ui.paragraph(caption, words(": ", "bold"), *shown)]

    def _caption(self, name: str, limit: int | None) -> JsonObject:
        """An agent chooses its parameters' names, so they must not look like Relaine's own captions."""
        if self.spec.is_built_in:
            return words(name.capitalize(), "bold")
        return words(name or '""', "code", limit=limit)

    def _value(self, value: object, schema: JsonObject, limit: int | None) -> JsonObject:
        if value is None and self.spec.is_built_in:
            return words("none", "italic")
        if not isinstance(value, str) or (
            not self.spec.is_built_in and _NEEDS_QUOTES.search(value) and "\n" not in value
        ):
            is_day = isinstance(value, str) and schema.get("format") == DATE_FORMAT
            return words(ui.day(str(value)) if is_day else _as_json(value), limit=limit)
        if schema.get("format") == PERSON_FORMAT and len(value) < _PREVIEW_LENGTH:
            return ui.user(value)
        if schema.get("format") == DATE_FORMAT:
            return words(ui.day(value), limit=limit)
        text = value.replace("_", " ") if self.spec.is_built_in and "enum" in schema else value
        if not text.strip() or (not self.spec.is_built_in and _NEEDS_QUOTES.search(text)):
            text = f'"{text}"'
        return words(text, keep_lines=not limit, limit=limit)


def _as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
