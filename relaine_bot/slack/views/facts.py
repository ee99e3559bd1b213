"""A snapshot's content as blocks: every parameter with its old value, the preview, and the rationale."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from relaine_bot.domain import DATE_FORMAT, PERSON_FORMAT, ActionSpec, Snapshot, showing, visible
from relaine_bot.domain.params import NOT_SET, lists_defaults
from relaine_bot.domain.showing import COLON, Line, Part, Run
from relaine_bot.evidence import JsonObject
from relaine_bot.gate.lookups.deeds import Changes, changes_between
from relaine_bot.reading.draft import QUICK_RATIONALE
from relaine_bot.slack.views import blocks as ui
from relaine_bot.slack.views import path, values
from relaine_bot.slack.views.blocks import Block, words
from relaine_bot.wording import N_, _, ngettext
from relaine_bot.wording.retelling import retold

# Past these, Slack may fold a message behind "see more", and an approver would not have seen it all.
CARD_MAX_LENGTH = 1500
CARD_MAX_LINES = 24
# So that several fit in App Home.
_CARD_MAX_BYTES = 20_000
# A layout takes more room than JSON, by which the gate judges what can be shown. Past this, JSON is shown.
_LAYOUT_MAX_BYTES = 100_000
_PREVIEW_MAX_BYTES = 20_000
_RETRY = re.compile(r"A retry of P-\w+\.")
_BRIEF_LENGTH = 100
_BRIEF_PARAMS = 7
_BRIEF_LINES = 16
_BRIEF_DIFFS = 2
_BRIEF_REASON_LINES = 3
_INLINE_MAX_LENGTH = 200
_PREVIEW_CAPTION = N_("As Relaine found it:")
_NOT_SET_CAPTION = N_("Left at their defaults by the agent")


@dataclass(frozen=True)
class Facts:
    snapshot: Snapshot
    spec: ActionSpec

    @property
    def heading(self) -> str:
        return described(self.spec)

    @cached_property
    def fit_on_card(self) -> bool:
        parts = values.within(_CARD_MAX_BYTES, (part for block in self._whole for part in block["elements"]))
        if parts is None:
            return False
        return ui.text_length(parts) <= CARD_MAX_LENGTH and sum(map(_lines_in, parts)) <= CARD_MAX_LINES

    def in_full(self) -> list[Block]:
        return list(self._whole)

    def for_card(self) -> list[Block]:
        """In full where that fits, and otherwise the beginning of each value."""
        if self.fit_on_card:
            return self.in_full()
        params, preview = list(self._params(_BRIEF_LENGTH)), list(self._preview(in_full=False))
        return _blocks(params, preview, self._remarks(_BRIEF_LENGTH)) + self._path(_BRIEF_LENGTH)

    def changes_from(self, earlier: Sequence[Snapshot], *, in_full: bool) -> list[Block]:
        """`earlier` runs from what this replaced back to what was first asked."""
        changes, first = changes_between(earlier[0].params, self.snapshot.params), earlier[-1]
        names = list(changes)[: None if in_full else _BRIEF_PARAMS]
        elements = [words(_("✏️ Edited:"), "bold")]
        diffs = self._diffs(names, changes, Run(_(", as edited: "), "caption"))
        for name in (name for name in names if name not in diffs):
            was = [words(_(" is new"))]
            if "before" in changes[name]:
                schema = self.spec.properties.get(name, {})
                was = [words(_(" was ")), *self._value(changes[name]["before"], schema, 60)]
            elements += [words("  "), words(self._called(name) or '""', "code", limit=40), *was]
        rest = len(changes) - len(names)
        more = ngettext("and {count} more, in the full view", "and {count} more, in the full view", rest)
        parts = [ui.paragraph(*elements, words(f"  {more}" if rest else ""))]
        parts += [part for diff in diffs.values() for part in diff]
        if first.rationale and first.drafted_by.kind != "quick":
            keep_lines = in_full or first.rationale.count("\n") < _BRIEF_REASON_LINES
            limit = None if in_full else 3 * _BRIEF_LENGTH
            reason = words(first.rationale, keep_lines=keep_lines, limit=limit)
            parts.append(ui.quote(words(_("Before the edit, the reason given was: "), "italic"), reason))
        return [ui.rich_text(*parts)]

    def changed(self, changes: Changes, *, whole_in: str) -> Block:
        """Each value with the one before it. `whole_in` says where to read what has to be shortened."""
        names = self.spec.in_order(changes)
        diffs, parts, is_whole = self._diffs(names[:_BRIEF_PARAMS], changes, COLON), [], True
        for name in names[:_BRIEF_PARAMS]:
            sides = changes[name]
            brief = diffs.get(name) or [self._change(name, sides, _BRIEF_LENGTH)]
            whole = (
                self._diff(name, sides, in_full=True) if name in diffs else [self._change(name, sides, None)]
            )
            is_whole &= brief == whole
            parts += brief
        if not is_whole or len(names) > _BRIEF_PARAMS:
            parts.append(ui.quote(words(_("Shortened here. See {where}.", where=whole_in), "italic")))
        return ui.rich_text(*parts)

    def _diffs(self, names: list[str], changes: Changes, after_name: Run) -> dict[str, list[JsonObject]]:
        """The beginnings of the first few. A message has no room for more."""
        found = ((name, self._diff(name, changes[name], after_name, in_full=False)) for name in names)
        return dict(islice(((name, parts) for name, parts in found if parts), _BRIEF_DIFFS))

    def _change(self, name: str, sides: JsonObject, limit: int | None) -> JsonObject:
        schema = self.spec.properties.get(name, {})
        shown = {side: self._value(value, schema, limit) for side, value in sides.items()}
        was = _struck(shown["before"]) if "before" in shown else []
        now = shown.get("after", [words(_("left out"), "italic")])
        return ui.quote(*values.elements([self._caption(name, limit), COLON]), *was, *now)

    def for_row(self, max_bytes: int) -> tuple[list[JsonObject], list[JsonObject]]:
        """All of it, for a batch: what goes on the row's own line, and the parts below that."""
        snapshot = self.snapshot
        remarks = {_(snapshot.runner.capitalize()): snapshot.target, _("Note"): self._note}
        remarks |= {_("Why"): self._rationale}
        said = [
            element
            for name, text in remarks.items()
            if text
            for element in (
                words(f"  {values.captioned(name)}", "italic"),
                *values.elements(showing.as_json(text)),
            )
        ]
        below = self._preview_as_json() + (path.for_row(snapshot.path, max_bytes) if snapshot.path else [])
        if not self.spec.is_built_in:
            parts = values.within(max_bytes, self._params(None))
            if parts and any(not _is_flat(part) for part in parts):
                return said, [*parts, *below]
        return self._on_one_line() + said, below

    def _on_one_line(self) -> list[JsonObject]:
        """Values are JSON, so that none runs into the next."""
        snapshot, elements = self.snapshot, []
        for name in self.spec.in_order(snapshot.params):
            elements += values.elements([Run("  "), self._named(name), Run(" ")])
            if name in self._before:
                elements += _struck(values.elements(showing.as_json(self._before[name])))
            value, form = snapshot.params[name], self.spec.properties.get(name, {}).get("format")
            is_person = form == PERSON_FORMAT and isinstance(value, str)
            elements += [ui.user(value)] if is_person else values.elements(showing.as_json(value))
        return elements

    @cached_property
    def _whole(self) -> list[Block]:
        params = values.within(_LAYOUT_MAX_BYTES, self._params(None))
        if params is None:
            names = self.spec.in_order(self.snapshot.params)
            params = [part for name in names for part in self._param(name, None)]
        preview = values.within(_PREVIEW_MAX_BYTES, self._preview(in_full=True)) or self._preview_as_json()
        return _blocks(params, preview, self._remarks(None)) + self._path(None)

    def _path(self, limit: int | None) -> list[Block]:
        """A block of its own, so that nothing which the requester wrote seems to be part of it."""
        return [ui.rich_text(*path.for_card(self.snapshot.path, limit))] if self.snapshot.path else []

    def _params(self, limit: int | None) -> Iterator[JsonObject]:
        params = {name: self.snapshot.params[name] for name in self.spec.in_order(self.snapshot.params)}
        if not params:
            yield ui.paragraph(words(_("No parameters."), "italic"))
        formats = {name: schema.get("format") for name, schema in self.spec.properties.items()}
        apart = {*self._before, *(name for name in formats if formats[name] in (DATE_FORMAT, PERSON_FORMAT))}
        lines = 0
        for name, layout in islice(showing.grouped(params, apart=apart), limit and _BRIEF_PARAMS):
            if limit and lines >= _BRIEF_LINES:
                return
            parts: Iterable[JsonObject] = values.drawn(self._captioned(name, layout), in_full=not limit)
            if self.spec.is_built_in or name in apart:
                sides = {"before": self._before.get(name), "after": params[name]}
                parts = self._diff(name, sides, in_full=not limit) or self._param(name, limit)
            for part in parts:
                lines += _lines_in(part)
                yield part

    def _diff(
        self, name: str, sides: JsonObject, after_name: Run = COLON, *, in_full: bool
    ) -> list[JsonObject]:
        if not showing.needs_diff(sides.get("before"), sides.get("after")):
            return []
        layout = showing.compared([self._caption(name, None), after_name], sides["before"], sides["after"])
        return list(values.drawn(layout, in_full=in_full))

    def _preview(self, *, in_full: bool) -> Iterator[JsonObject]:
        if self._found:
            yield ui.paragraph(words(_(_PREVIEW_CAPTION), "bold"))
            layouts = showing.grouped(self._found, apart=self._found)
            parts = (part for label, layout in layouts for part in self._captioned(label, layout))
            yield from values.quoted(values.drawn(parts, in_full=in_full))

    def _preview_as_json(self) -> list[JsonObject]:
        runs = [
            run
            for label, value in self._found.items()
            for run in (Run("  "), self._named(label), Run(" "), *showing.as_json(value))
        ]
        caption = ui.paragraph(words(_(_PREVIEW_CAPTION), "bold"))
        return [caption, ui.quote(*values.elements(runs[1:]))] if runs else []

    @property
    def _is_agents(self) -> bool:
        return "agent" in (self.snapshot.drafted_by.kind, self.snapshot.runner)

    @cached_property
    def _note(self) -> str:
        note = self.snapshot.own_note or ""
        return note if self._is_agents else retold(note)

    @property
    def _rationale(self) -> str:
        """Only two are Relaine's own."""
        said = self.snapshot.rationale
        is_ours = _RETRY.fullmatch(said) if self._is_agents else said == QUICK_RATIONALE
        return retold(said) if is_ours else said

    def _remarks(self, limit: int | None) -> list[JsonObject]:
        snapshot, parts = self.snapshot, []
        if self._note:
            whose = values.captioned(_("The agent notes") if self._is_agents else _("Note"))
            parts.append(ui.paragraph(words(whose, "bold"), words(self._note, limit=limit)))
        if snapshot.rationale:
            caption = words(values.captioned(self._author), "italic", limit=limit and 2 * limit)
            parts.append(ui.quote(caption, words(self._rationale, keep_lines=not limit, limit=limit)))
        if snapshot.source:
            parts.append(made_from(snapshot.source))
        return parts

    @cached_property
    def _before(self) -> JsonObject:
        """The values that parameters take the place of. A preview's label gives one by naming a parameter."""
        if self.spec.is_built_in:
            return self.snapshot.before
        params, previewed = self.snapshot.params, self.snapshot.previewed
        named = (label for label in previewed if label in params)
        return {
            it: previewed[it] for it in named if showing.as_json(previewed[it]) != showing.as_json(params[it])
        }

    @cached_property
    def _found(self) -> JsonObject:
        return {label: value for label, value in self.snapshot.previewed.items() if label not in self._before}

    @property
    def _author(self) -> str:
        reader = self.snapshot.drafted_by
        if reader.kind == "model":
            return _("Why, according to the model {name}", name=reader.name)
        if reader.kind == "agent":
            return _("Why, according to the agent {name}", name=reader.name)
        if reader.kind == "quick":
            return _("Quick syntax")
        if self.snapshot.supersedes:
            return _("Why, according to the editor")
        return _("Why, according to the requester")

    def _param(self, name: str, limit: int | None) -> list[JsonObject]:
        snapshot, schema = self.snapshot, self.spec.properties.get(name, {})
        value = snapshot.params[name]
        if name == self.spec.target:
            target = words(f"#{value} {snapshot.target or ''}".rstrip(), limit=limit)
            return [ui.paragraph(words(values.captioned(_(snapshot.runner.capitalize())), "bold"), target)]
        [caption] = values.elements([self._caption(name, limit)])
        sides = [self._before[name], value] if name in self._before else [value]
        shown = [self._value(item, schema, limit) for item in sides]
        texts = ["".join(element.get("text", "") for element in item) for item in shown]
        if any(len(text) > _INLINE_MAX_LENGTH or "\n" in text for text in texts):
            # Set apart, so that no line of it can pass for another parameter.
            pairs = zip(
                [_(", before:"), _(", after:")] if len(shown) == 2 else [_(COLON.text).rstrip()],
                shown,
                strict=True,
            )
            return [
                part
                for text, item in pairs
                for part in (ui.paragraph(caption, words(text, "bold")), ui.quote(*item))
            ]
        was = _struck(shown[0]) if len(shown) == 2 else []
        return [ui.paragraph(caption, words(_(COLON.text), "bold"), *was, *shown[-1])]

    def _caption(self, name: str, limit: int | None) -> Run:
        """An agent chooses its parameters' names, so they must not look like Relaine's own captions."""
        if self.spec.is_built_in:
            return Run(_(name.capitalize()), "caption")
        [run] = _shortened([self._named(name)], limit)
        return run

    def _called(self, name: str) -> str:
        return _(name.capitalize()).lower() if self.spec.is_built_in else name

    def _named(self, name: str) -> Run:
        """Only words that are Relaine's or the operator's stand as a caption."""
        params = self.snapshot.params
        if name == NOT_SET and lists_defaults(params, self.snapshot.runner):
            return Run(_(_NOT_SET_CAPTION), "caption")
        if name in self.spec.labels and name not in params:
            return Run(visible(name), "caption")
        return showing.named(name)

    def _captioned(self, name: str, layout: Iterator[Part]) -> Iterator[Part]:
        """A value's layout begins with its name."""
        if (caption := self._named(name)).role == "caption":
            yield Line([caption, *next(layout).runs[1:]])
        yield from layout

    def _value(self, value: object, schema: JsonObject, limit: int | None) -> list[JsonObject]:
        if value is None and self.spec.is_built_in:
            return [words(_("none"), "italic")]
        if isinstance(value, str):
            is_bare = self.spec.is_built_in or showing.is_bare(value)
            if schema.get("format") == PERSON_FORMAT and is_bare and len(value) < _BRIEF_LENGTH:
                return [ui.user(value)]
            if schema.get("format") == DATE_FORMAT and ui.day(value) != value:
                return [words(ui.day(value), limit=limit)]
            if self.spec.is_built_in or "\n" in value:
                text = _(value.replace("_", " ")) if self.spec.is_built_in and "enum" in schema else value
                return [
                    words(
                        text if is_bare and text.strip() else f'"{text}"', keep_lines=not limit, limit=limit
                    )
                ]
        return values.elements(_shortened(showing.on_a_line(value), limit))


def described(spec: ActionSpec) -> str:
    """An operator's own words are never looked up."""
    return _(spec.description) if spec.is_built_in else spec.description


def made_from(source: str) -> JsonObject:
    return values.around(_("Made from {link}", link=values.HOLE), ui.link(source, _("this message")))


def _blocks(params: list[JsonObject], preview: list[JsonObject], remarks: list[JsonObject]) -> list[Block]:
    """A preview stands by itself, so that nothing which the requester wrote seems to be part of it."""
    groups = [params, preview, remarks] if preview else [params + remarks]
    return [ui.rich_text(*parts) for parts in groups if parts]


def _shortened(runs: list[Run], limit: int | None) -> list[Run]:
    return values.cut(runs, limit) if limit else runs


def _struck(elements: list[JsonObject]) -> list[JsonObject]:
    """An old value, and the arrow that leads from it."""
    return [*(element | {"style": {"strike": True}} for element in elements), words("  →  ", "bold")]


def _is_flat(part: JsonObject) -> bool:
    """It is neither a box nor indented."""
    return part["type"] == "rich_text_section" and "style" in part["elements"][0]


def _lines_in(part: JsonObject) -> int:
    return 1 + sum(str(element.get("text", "")).count("\n") for element in part["elements"])
