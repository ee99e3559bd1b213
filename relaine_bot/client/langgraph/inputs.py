"""What a tool takes: which arguments are the model's, which the graph injects, and whether they fit."""

import json
from copy import deepcopy
from functools import cached_property
from typing import Any, get_args, get_origin, get_type_hints

from langchain_core.tools import FILTERED_ARGS, BaseTool, InjectedToolArg, InjectedToolCallId
from langchain_core.tools.base import get_all_basemodel_annotations
from langgraph.prebuilt import ToolRuntime
from pydantic import ValidationError

from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import JsonObject
from relaine_bot.evidence.exact import changed_names


class Inputs:
    def __init__(self, tool: BaseTool) -> None:
        self._tool = tool

    @cached_property
    def of_its_function(self) -> JsonObject:
        function = getattr(self._tool, "func", None) or getattr(self._tool, "coroutine", None)
        return get_type_hints(function, include_extras=True) if function else {}

    def shown(self, given: JsonObject, *, is_from_tool_node: bool) -> JsonObject:
        """The model's arguments, then the defaults. What the graph injects is left out."""
        unlisted = given.keys() - self._listed.keys()
        hidden = unlisted & {*FILTERED_ARGS, *self._marked(InjectedToolArg, ToolRuntime)}
        # `ToolNode` drops what a model writes for an injected argument. Elsewhere, any JSON may be its own.
        doubted = hidden & set(FILTERED_ARGS) if is_from_tool_node else hidden
        hidden = hidden - {name for name in doubted if is_json(given[name])}
        defaults = {name: own.get("default") for name, own in self._listed.items() if name not in given}
        shown = {name: value for name, value in given.items() if name not in hidden}
        return shown | {name: value for name, value in defaults.items() if value is not None}

    def require_fit(self, given: JsonObject, call_id: str | None) -> None:
        """Raises Pydantic's error, as the tool itself would. A JSON Schema is not checked by either."""
        if isinstance(schema := self._tool.args_schema, type):
            schema(**given | dict.fromkeys(self._marked(InjectedToolCallId), call_id))

    def approved(
        self, given: JsonObject, asked: JsonObject, stored: JsonObject, call_id: str | None
    ) -> JsonObject:
        """What the tool was given, with an edit's changes. The defaults are left for it to fill in."""
        for name in asked.keys() - stored.keys():
            # Left out, it would get a default that no card showed.
            if self._listed.get(name, {}).get("default", ...) is not None:
                raise InvalidInput(f"An edit removed {name}, which {self._tool.name} needs.")
        changed = changed_names(asked, stored)
        # A copy, since the caller's own could change between here and the claim.
        approved = {
            name: value if name in changed else deepcopy(given[name])
            for name, value in stored.items()
            if name in changed or name in given
        } | {name: value for name, value in given.items() if name not in asked}
        try:
            self.require_fit(approved, call_id)
        except ValidationError as error:
            raise InvalidInput(
                f"An edit does not fit {self._tool.name}: {error.errors()[0]['msg']}."
            ) from None
        return approved

    @cached_property
    def _listed(self) -> JsonObject:
        return self._tool.args

    @cached_property
    def _annotations(self) -> JsonObject:
        return self.of_its_function | get_all_basemodel_annotations(self._tool.get_input_schema())

    def _marked(self, *marks: type) -> list[str]:
        return [name for name, annotation in self._annotations.items() if _has_mark(annotation, marks)]


def _has_mark(annotation: Any, marks: tuple[type, ...]) -> bool:
    kind = get_origin(annotation) or annotation
    is_mark = issubclass(kind, marks) if isinstance(kind, type) else isinstance(kind, marks)
    return is_mark or any(_has_mark(part, marks) for part in get_args(annotation))


def is_json(value: object) -> bool:
    """A model writes nothing else, so it cannot forge a state that holds message objects."""
    try:
        json.dumps(value)
    except (TypeError, ValueError):
        return False
    return True
