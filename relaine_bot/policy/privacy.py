"""Which values of a call the operator hides: by `[privacy] hide`, and by `writeOnly` in a declared schema."""

import re
from collections.abc import Iterator
from datetime import timedelta
from fnmatch import translate
from functools import cached_property
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator
from referencing import Registry
from referencing.jsonschema import DRAFT202012

from relaine_bot.domain import ActionSpec
from relaine_bot.domain.hidden import Place, parts
from relaine_bot.domain.scrubbing import leaves
from relaine_bot.domain.spelling import seconds_in
from relaine_bot.evidence import JsonObject, Record

# A part of a schema, with what resolves its references.
_Described = tuple[JsonObject, Any]


def _name_glob(text: str) -> str:
    if not text.strip():
        raise ValueError('Name a parameter, as in "api_key" or "*password*"')
    return text.strip()


def _retention(text: object) -> timedelta:
    if isinstance(text, timedelta):
        return text
    if not 1 <= (days := seconds_in(text) / 86_400) <= 36_500:
        raise ValueError('Give from 1 to 36500 days, as in "90d". An "m" is a minute')
    return timedelta(days=days)


class PrivacyConfig(Record):
    hide: tuple[Annotated[str, AfterValidator(_name_glob)], ...] = ()
    keep_payloads: Annotated[timedelta, BeforeValidator(_retention)] | None = None


class Hiding:
    """For one action. It is false where no call of it can have a hidden value."""

    def __init__(self, privacy: PrivacyConfig | None, spec: ActionSpec | None = None) -> None:
        globs = privacy.hide if privacy and not (spec and spec.is_built_in) else ()
        self._names = re.compile("|".join(translate(glob.casefold()) for glob in globs)) if globs else None
        self._schema: list[_Described] = []
        if spec and "writeOnly" in leaves(spec.schema, with_names=True):
            resolver = Registry().resolver_with_root(DRAFT202012.create_resource(spec.schema))
            self._schema = list(_branches(spec.schema, resolver))
        self._spec = spec

    def __bool__(self) -> bool:
        return bool(self._names or self._schema)

    def places(self, params: JsonObject) -> list[Place]:
        """The outermost. A null says that there is no value, so it is shown."""
        return list(self._search(params, (), self._schema)) if self else []

    def hides(self, name: str) -> bool:
        """Whether a parameter so named is hidden whole."""
        return bool(self.places({name: ""}))

    @cached_property
    def expected(self) -> list[str]:
        """The names of the hidden values that the action's schema describes, at any depth."""
        described = _named_in(self._spec.schema) if self._spec and self else ()
        names = [name for name, is_marked in described if is_marked or self.hides(name)]
        # What a list's items or a reference hide has no name of its own.
        return names or ([self._spec.name] if self._spec and self._schema else [])

    def _search(self, value: object, place: Place, schemas: list[_Described]) -> Iterator[Place]:
        for step, part in parts(value):
            inner = [branch for schema in schemas for branch in _describing(step, *schema)]
            is_named = self._names and isinstance(step, str) and self._names.match(step.casefold())
            if is_named or any(schema.get("writeOnly") for schema, _ in (*schemas, *inner)):
                yield from [(*place, step)] * (part is not None)
            elif isinstance(part, dict | list) and (inner or self._names):
                yield from self._search(part, (*place, step), inner)


def names_read(condition: str) -> list[str]:
    """The names on each path from `params`, bar one that `has` only asks about."""
    paths = re.findall(r"""(?<!has\()\bparams((?:\.\w+(?![\w(])|\[[^]]*\])+)""", condition)
    return re.findall(r"""[^.[\]'"]+""", "".join(paths))


def _branches(schema: object, resolver: Any) -> Iterator[_Described]:
    """All that may describe the same value. One branch that hides it is enough, whichever it fits."""
    if not isinstance(schema, dict):
        return
    resolver = resolver.in_subresource(DRAFT202012.create_resource(schema))
    yield schema, resolver
    for target in (resolver.lookup(schema[key]) for key in ("$ref", "$dynamicRef") if key in schema):
        yield from _branches(target.contents, target.resolver)
    listed = (part for key in ("allOf", "anyOf", "oneOf") for part in schema.get(key, ()))
    for part in (
        *listed,
        *map(schema.get, ("if", "then", "else")),
        *schema.get("dependentSchemas", {}).values(),
    ):
        yield from _branches(part, resolver)


def _describing(step: str | int, schema: JsonObject, resolver: Any) -> Iterator[_Described]:
    if isinstance(step, int):
        own = [*schema.get("prefixItems", ())[step : step + 1]]
        own = own or [schema.get(key) for key in ("items", "contains", "unevaluatedItems")]
    else:
        own = [
            part for pattern, part in schema.get("patternProperties", {}).items() if re.search(pattern, step)
        ]
        own += [schema["properties"][step]] if step in schema.get("properties", {}) else []
        own = own or [schema.get(key) for key in ("additionalProperties", "unevaluatedProperties")]
    for part in own:
        yield from _branches(part, resolver)


def _named_in(schema: object) -> Iterator[tuple[str, bool]]:
    """Each name, and whether its own schema says `writeOnly`."""
    for key, part in parts(schema):
        if key in ("properties", "required") and isinstance(part, dict | list):
            owns = part if isinstance(part, dict) else dict.fromkeys(map(str, part))
            yield from (
                (name, isinstance(own, dict) and bool(own.get("writeOnly"))) for name, own in owns.items()
            )
        yield from _named_in(part)
