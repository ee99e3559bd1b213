"""The plain shape of a JSON Schema: what a reader needs of it, with references and unions resolved."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from relaine_bot.custody.canonical import JsonObject
from relaine_bot.domain.params import DATE_FORMAT, PERSON_FORMAT, TASK_FORMAT

# Also what ends a schema that refers to itself.
_DEEPEST = 8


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


def shape_of(schema: JsonObject) -> Shape:
    return _shape(schema, schema, 0)


def _shape(node: object, root: JsonObject, depth: int) -> Shape:
    if not isinstance(node, dict) or depth > _DEEPEST:
        return Shape()
    schema = _flattened(node, root, depth)
    declared = schema.get("type", "object" if "properties" in schema else "string")
    types = [declared] if isinstance(declared, str) else declared
    kind = next((name for name in types if name != "null"), "string")
    choices = [schema["const"]] if "const" in schema else schema.get("enum", [])
    return Shape(
        type=kind,
        format=schema["format"]
        if schema.get("format") in (DATE_FORMAT, PERSON_FORMAT, TASK_FORMAT)
        else None,
        description=schema.get("description", ""),
        choices=tuple(choice for choice in choices if isinstance(choice, str | int | float)),
        members={
            name: _shape(member, root, depth + 2) for name, member in schema.get("properties", {}).items()
        },
        required=frozenset(schema.get("required", ())),
        items=_shape(schema.get("items"), root, depth + 2) if kind == "array" else None,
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
    for part in [
        *(_flattened(part, root, depth + 1) for part in parts if part and isinstance(part, dict)),
        schema,
    ]:
        properties = {**merged.get("properties", {}), **part.get("properties", {})}
        merged |= part | ({"properties": properties} if properties else {})
    return merged


def _referred(reference: str, root: JsonObject) -> object:
    if not reference.startswith("#"):
        return None
    target: object = root
    for step in reference.split("/")[1:]:
        target = target.get(step) if isinstance(target, dict) else None
    return target
