"""The plain shape of a JSON Schema: what a reader needs of it, with references and unions resolved."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from relaine_bot.domain import DATE_FORMAT, PERSON_FORMAT, TASK_FORMAT
from relaine_bot.domain.params import MOMENT_FORMAT
from relaine_bot.evidence import JsonObject

# The type of a value whose schema names none.
ANY = "any"

_GROUNDED_FORMATS = (DATE_FORMAT, PERSON_FORMAT, TASK_FORMAT)
# Also what ends a schema that refers to itself.
_DEEPEST = 5
_MOST_VALUES = 200


@dataclass(frozen=True)
class Shape:
    type: str = "string"
    # One of the formats that are grounded in the request.
    format: str | None = None
    description: str = ""
    choices: tuple[Any, ...] = ()
    members: Mapping[str, "Shape"] = field(default_factory=dict)
    required: frozenset[str] = frozenset()
    items: "Shape | None" = None
    is_moment: bool = False
    maximum: float | None = None
    # It has members, which lie deeper than the schema is read.
    is_cut: bool = False


def shape_of(schema: JsonObject) -> Shape:
    """A few references can describe millions of values, so a large schema is read less deeply."""
    for deepest in range(_DEEPEST, 1, -1):
        with suppress(StopIteration):
            return _shape(schema, schema, deepest, iter(range(_MOST_VALUES)))
    return _shape(schema, schema, 1, count())


def _shape(node: object, root: JsonObject, levels: int, allowance: Iterator[int]) -> Shape:
    next(allowance)
    if not isinstance(node, dict):
        return Shape(ANY)
    schema = _flattened(node, root, 0)
    implied = "object" if "properties" in schema else "array" if "items" in schema else ANY
    declared = schema.get("type", implied)
    types = [declared] if isinstance(declared, str) else declared
    kind = next((name for name in types if name != "null"), ANY)
    choices = [schema["const"]] if "const" in schema else schema.get("enum", [])
    members = schema.get("properties", {}) if kind == "object" and levels else {}
    items = schema.get("items") or next(iter(schema.get("prefixItems", [])), None)
    return Shape(
        type=kind,
        format=schema["format"] if schema.get("format") in _GROUNDED_FORMATS else None,
        description=schema.get("description", ""),
        # A true or false is not a word that a request could state.
        choices=tuple(choice for choice in choices if type(choice) in (str, int, float)),
        members={
            name: _shape(member, root, levels - 1, allowance)
            for name, member in members.items()
            if member is not False
        },
        required=frozenset(schema.get("required", ())),
        items=_shape(items, root, levels - 1, allowance) if kind == "array" and levels else None,
        is_moment=schema.get("format") == MOMENT_FORMAT,
        maximum=schema.get("maximum"),
        is_cut=not levels and bool(schema.get("properties")),
    )


def _flattened(schema: JsonObject, root: JsonObject, depth: int) -> JsonObject:
    """Of a union, the first kind that is not null: a reader fills in one kind of value."""
    if depth > _DEEPEST:
        return schema
    options = [part for part in schema.get("anyOf") or schema.get("oneOf", []) if isinstance(part, dict)]
    options = [part for part in options if part.get("type") != "null"]
    if options and all("const" in part for part in options):
        options = [{"enum": [part["const"] for part in options]}]
    merged: JsonObject = {}
    parts = [_referred(schema.get("$ref", ""), root), *options[:1], *schema.get("allOf", [])]
    flat = [_flattened(part, root, depth + 1) for part in parts if part and isinstance(part, dict)]
    for part in [*flat, schema]:
        properties = {**merged.get("properties", {}), **part.get("properties", {})}
        required = [*merged.get("required", []), *part.get("required", [])]
        merged |= part | {"required": required} | ({"properties": properties} if properties else {})
    return merged


def _referred(reference: str, root: JsonObject) -> object:
    if not reference.startswith("#"):
        return None
    target: object = root
    for step in reference.split("/")[1:]:
        target = target.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(target, dict) else None
    return target
