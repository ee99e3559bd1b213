"""Follows a schema's references when it is loaded, rather than when a call first reaches one."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from relaine_bot.evidence import JsonObject


def check_references(schema: JsonObject) -> None:
    """Raises `ValueError`. A schema may describe a tree, but each turn must go further into the value."""
    on_same_value: dict[int, list[int]] = {}
    waiting = [(schema, Registry().resolver_with_root(DRAFT202012.create_resource(schema)))]
    while waiting:
        part, resolver = waiting.pop()
        if isinstance(part, bool) or id(part) in on_same_value:
            continue
        targets = [_followed(part[key], resolver) for key in ("$ref", "$dynamicRef") if key in part]
        on_same_value[id(part)] = [*map(id, _combined(part)), *(id(target) for target, _ in targets)]
        inner = DRAFT202012.create_resource(part).subresources()
        waiting += [*targets, *((each.contents, resolver.in_subresource(each)) for each in inner)]
    try:
        TopologicalSorter(on_same_value).prepare()
    except CycleError:
        raise ValueError("A $ref leads back to itself, so no check would ever end. Remove it") from None


def _followed(reference: str, resolver: Any) -> tuple[Any, Any]:
    if not reference.startswith("#"):
        raise ValueError("A $ref may point only within the schema. Begin it with #")
    try:
        target = resolver.lookup(reference)
        Draft202012Validator.check_schema(target.contents)
    except (Unresolvable, SchemaError, TypeError, ValueError) as error:
        raise ValueError(f'The $ref "{reference}" points at nothing that is a schema') from error
    return target.contents, target.resolver


def _combined(schema: JsonObject) -> Iterator[object]:
    yield from (schema[key] for key in ("not", "if", "then", "else") if key in schema)
    yield from (part for key in ("allOf", "anyOf", "oneOf") for part in schema.get(key, ()))
    yield from schema.get("dependentSchemas", {}).values()
