"""A form built from an action's schema, for a new request or an edit. All its state travels in the view."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from relaine_bot.domain import ActionSpec, InvalidParams, shorten, visible
from relaine_bot.domain.hidden import is_marker, markers
from relaine_bot.domain.limits import RATIONALE_MAX_LENGTH
from relaine_bot.domain.params import NOT_SET
from relaine_bot.errors import RelaineError
from relaine_bot.evidence import JsonObject, Record
from relaine_bot.slack.views import blocks as ui
from relaine_bot.slack.views.blocks import Block, Button, Modal
from relaine_bot.slack.views.facts import described
from relaine_bot.slack.views.fields import Field
from relaine_bot.wording import _, ngettext
from relaine_bot.wording.retelling import retold

Entered = Mapping[str, str | list[str]]

# A colon keeps these apart from the inputs that are named after parameters.
WHY_FIELD = "form:why"
CLEAR_FIELD = "form:clear"
ANYWAY_FIELD = "form:anyway"
_ALL_FIELD = "form:parameters"
_FIELDS_MAX = 80
_BUTTONS_PER_ROW = 25
_ACTIONS_OFFERED = 250


class FormState(Record):
    action: str
    channel: str = ""
    source: str | None = None
    # The reference of the proposal being edited.
    edits: str | None = None
    # The id of the request that got no card, and offered this form.
    answers: str | None = None


@dataclass(frozen=True)
class Form:
    state: FormState
    spec: ActionSpec
    values: JsonObject
    # What the target may be chosen from, by number. With none, it is typed.
    targets: Mapping[int, str] | None = None
    # The one parameter that an edit may change, where a change to any other would run nothing.
    only: str | None = None

    def view(
        self, *, others: Sequence[ActionSpec] = (), about: Sequence[Block] = (), why: str = ""
    ) -> JsonObject:
        blocks = [ui.header(described(self.spec)), *self._switches(others), *about]
        # Slack keeps what was typed under the same ids, which must not carry it to another action's form.
        blocks += [item.block(f"value:{self.spec.name}"[:255]) for item in self._fields]
        blocks += self._clear_boxes()
        if self._kept:
            kept = ngettext(
                "Kept as they are, since no form can hold them: {count:,} parameter.",
                "Kept as they are, since no form can hold them: {count:,} parameters.",
                len(self._kept),
            )
            blocks.append(ui.context(kept))
        reason = {"type": "plain_text_input", "max_length": RATIONALE_MAX_LENGTH}
        reason |= {"initial_value": shorten(" ".join(why.split()), RATIONALE_MAX_LENGTH)} if why else {}
        blocks.append(ui.field(WHY_FIELD, _("Why"), reason, optional=True, hint=_("For whoever decides.")))
        if self.state.edits:
            warning = _("This makes a new proposal with no votes. You will count as a requester of it.")
            if any(markers(self.values)):
                warning += " " + _(
                    "Hidden values go with it, to wherever your changes lead, and its card says so."
                )
            blocks.append(ui.context(warning))
        title = _("Edit the proposal") if self.state.edits else _("Ask Relaine")
        return ui.dialog(
            title, blocks, _("Propose"), Modal.FORM, self.state.model_dump_json(exclude_defaults=True)
        )

    def with_warning(self, warning: Sequence[Block]) -> JsonObject:
        """Going on takes a tick, so a double click cannot. The title shows however far it is scrolled."""
        box = {"type": "checkboxes", "options": [ui.option(_("Go on anyway"), "yes")]}
        tick = ui.field(ANYWAY_FIELD, _("With too few approvers"), box, optional=True)
        return self.view(about=[*warning, tick]) | {"title": ui.plain(_("Too few could approve"))}

    def params(self, entered: Entered) -> JsonObject:
        """Raises `InvalidParams`."""
        params = self._kept | self._fixed
        for item in self._fields:
            given = entered.get(item.block_id, "")
            # With nothing chosen, a default or an earlier choice must not come back.
            is_emptied = given == [] and (item.name in self.values or "default" in item.schema)
            if item.name in self.values and item.is_unchanged(given):
                params[item.name] = self.values[item.name]
            elif given or is_emptied:
                params[item.name] = item.parse(given)
        cleared = entered.get(CLEAR_FIELD, ())
        for name in self.spec.clearable:
            if name in cleared and params.get(name) is not None:
                raise InvalidParams({name: _("Give a value, or tick it under Remove, but not both.")})
            if params.get(name) is None:
                params.pop(name, None)
            params |= {name: None} if name in cleared else {}
        # Their order is part of a call, and no part of an edit.
        params = {name: params[name] for name in self.values | params if name in params}
        whole = params.get("", {}) if self._is_free_form else params
        if not isinstance(whole, dict):
            example = '{"name": "value"}'
            raise InvalidParams(
                {"": _("Write the parameters as a JSON object, such as {example}.", example=example)}
            )
        return whole

    def errors(self, error: RelaineError) -> dict[str, str]:
        """Each problem under its own input, or under the first where it has none."""
        problems = error.problems if isinstance(error, InvalidParams) else {"": str(error)}
        places = {item.name: item.block_id for item in self._fields}
        first = next(iter(places.values()), WHY_FIELD)
        placed: dict[str, list[str]] = {}
        for name, problem in problems.items():
            placed.setdefault(places.get(name, first), []).append(retold(problem))
        return {place: shorten(visible(" ".join(dict.fromkeys(said))), 300) for place, said in placed.items()}

    @property
    def _is_free_form(self) -> bool:
        return not (self.values or self.state.edits or "properties" in self.spec.schema)

    @cached_property
    def _fixed(self) -> JsonObject:
        return {name: value for name, value in self.values.items() if self._is_fixed(name)}

    def _is_fixed(self, name: str) -> bool:
        """An edit cannot move a change to another target."""
        return bool(self.state.edits) and (name == self.spec.target or self.only not in (None, name))

    @cached_property
    def _kept(self) -> JsonObject:
        offered = {item.name for item in self._fields} | self._fixed.keys()
        edited = self.values if self.state.edits else {}
        return {name: value for name, value in edited.items() if name not in offered}

    @cached_property
    def _fields(self) -> list[Field]:
        if self._is_free_form:
            return [Field("", _ALL_FIELD, _("Parameters"), {"type": "object"})]
        schemas = self.spec.properties
        names = [name for name in schemas | self.values if not self._is_fixed(name)]
        fields = (self._field(place, name, schemas.get(name, {})) for place, name in enumerate(names))
        return [item for item in fields if item.is_editable][:_FIELDS_MAX]

    def _field(self, place: int, name: str, schema: JsonObject) -> Field:
        block_id = name if re.fullmatch(r"[A-Za-z0-9_.-]{1,100}", name) else f"form:{place}"
        caption = schema.get("title", "").strip() or (name if name.strip() else repr(name))
        if name == NOT_SET:
            schema = {"description": _("The fields that the agent left at their defaults.")} | schema
        if self.spec.is_built_in:
            caption = _(name.removesuffix("_id").capitalize())
            labels = {value: _(value.replace("_", " ")) for value in schema.get("enum", ())}
            hint = {"description": _(schema["description"])} if "description" in schema else {}
            schema = schema | hint | {"x-labels": labels}
        if name == self.spec.target and self.targets:
            labels = {str(number): f"#{number} {title}" for number, title in self.targets.items()}
            schema = {"type": "integer", "enum": list(self.targets), "x-labels": labels}
        is_blank = self.values.get(name, True) in ("", None)
        is_required = name in self.spec.schema.get("required", ()) and not is_blank
        blank = Field(name, block_id, caption, schema, is_required, shows_bounds=not self.spec.is_built_in)
        if is_marker(self.values.get(name)):
            # With no initial value, a field that is left empty is unchanged.
            own = {key: schema[key] for key in ("type", "enum") if key in schema} or {"type": "string"}
            return Field(
                name, block_id, caption, own | {"description": _("Hidden. Leave it empty to keep it.")}
            )
        if self.state.edits:
            return replace(blank, initial=self.values.get(name))
        # A new request's submission is read by the schema alone, with no value to take a type from.
        blank = replace(blank, schema=schema if "enum" in schema else {"type": "object"} | schema)
        default = None if self.spec.is_built_in else schema.get("default")
        filled = replace(blank, initial=self.values.get(name, default))
        return filled if filled.is_editable and filled.kind == blank.kind else blank

    def _clear_boxes(self) -> list[Block]:
        boxes = {name: ui.option(_(name.capitalize()), name) for name in self.spec.clearable}
        ticked = [box for name, box in boxes.items() if self.values.get(name, "") is None]
        element = {"type": "checkboxes", "options": list(boxes.values())}
        element |= {"initial_options": ticked} if ticked else {}
        hint = _("What is left empty is kept.")
        return [ui.field(CLEAR_FIELD, _("Remove"), element, optional=True, hint=hint)] if boxes else []

    def _switches(self, specs: Sequence[ActionSpec]) -> list[Block]:
        others = [spec for spec in specs if spec.name != self.spec.name][:_ACTIONS_OFFERED]
        buttons = [ui.button(ui.label(described(spec)), Button.SWITCH_FORM, spec.name) for spec in others]
        rows = (buttons[at : at + _BUTTONS_PER_ROW] for at in range(0, len(buttons), _BUTTONS_PER_ROW))
        return [ui.context(_("Or choose another action:"))] * bool(buttons) + [
            ui.actions(*row) for row in rows
        ]
