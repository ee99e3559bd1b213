"""Turns a function's arguments into JSON parameters, and stored parameters back into arguments."""

import inspect
import json
from collections.abc import Callable, Collection
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property, partial
from types import GenericAlias, SimpleNamespace
from typing import Any, get_type_hints

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from relaine_bot.client import unset
from relaine_bot.client.callables import innermost, name_of
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import JsonObject
from relaine_bot.evidence.exact import changed_names

_ANYTHING: TypeAdapter[Any] = TypeAdapter(Any)
_EMPTY = inspect.Parameter.empty


@dataclass(frozen=True)
class Given:
    """One call's arguments, defaults included."""

    # What is proposed.
    params: JsonObject = field(default_factory=dict)
    # What the function gets if that is approved, out of reach of a caller that changes its own meanwhile.
    copies: dict[str, Any] = field(default_factory=dict)
    # Passed on without being shown.
    unseen: dict[str, Any] = field(default_factory=dict)
    # What the first release proposed, and so what one of its keys stands for.
    as_annotated: JsonObject = field(default_factory=dict)


class Arguments:
    def __init__(self, function: Callable[..., Any], exclude: Collection[str]) -> None:
        self._function = function
        self._name = name_of(function)
        self._signature = inspect.signature(function)
        names = list(self._signature.parameters)
        if unknown := [name for name in exclude if name not in names]:
            raise TypeError(f"exclude names {unknown[0]!r}, which {self._name} does not take.")
        self._excluded = {*exclude, *(name for name in names[:1] if name in ("self", "cls"))}
        self._shown = {n: p for n, p in self._signature.parameters.items() if n not in self._excluded}
        # What `**kwargs` collects is shown as parameters like the others.
        self._rest = next((n for n, p in self._shown.items() if p.kind is p.VAR_KEYWORD), None)

    @cached_property
    def are_all_shown(self) -> bool:
        """False if the function also works from an excluded argument, an object or a closure."""
        inner = inspect.unwrap(self._function)
        is_plain = inspect.isfunction(inner) and not inspect.ismethod(self._function)
        return is_plain and not (self._excluded or inner.__closure__)

    def split(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Given:
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        given = Given(unseen={name: bound.arguments.pop(name) for name in self._excluded})
        rest = bound.arguments.pop(self._rest or "", {})
        if clashes := rest.keys() & {*bound.arguments, *given.unseen, unset.NOT_SET}:
            raise InvalidInput(f"{self._name} was given two things named {min(clashes)}. Rename one.")
        for name, value in (bound.arguments | rest).items():
            self._take(given, name, value)
        if not_set := list(unset.listed(given.copies)):
            given.params[unset.NOT_SET] = not_set
        return given

    def prepare(self, given: Given, params: JsonObject) -> partial[Any]:
        values, unseen = self._approved(given, params), given.unseen
        rest = {
            name: values.pop(name) for name in list(values) if name not in self._shown or name == self._rest
        }
        if misfits := [name for name in rest if not self._rest or name in unseen]:
            raise InvalidInput(f"{self._name} takes no parameter named {misfits[0]}.")
        for name, own in self._shown.items():
            collects = own.kind in (own.VAR_POSITIONAL, own.VAR_KEYWORD)
            # An edit that leaves one out must not bring in a default that no card showed.
            if name not in values and own.default is not None and not collects:
                raise InvalidInput(f"{self._name} needs a parameter named {name}.")
        bound = self._signature.bind_partial()
        bound.arguments.update(values | unseen | ({self._rest: rest} if self._rest else {}))
        bound.apply_defaults()
        return partial(self._function, *bound.args, **bound.kwargs)

    def result(self, recorded: object) -> Any:
        """As the function would have returned it, as far as its annotation tells how."""
        try:
            return self._adapter(self._signature.return_annotation).validate_json(json.dumps(recorded))
        except ValidationError:
            return recorded

    def _take(self, given: Given, name: str, value: object) -> None:
        # Many a function has None as the default of an argument whose annotation does not allow it.
        adapter = _ANYTHING if value is None else self._adapter_of(name)
        try:
            checked = adapter.validate_python(value)
            whole = adapter.dump_python(checked, mode="json", by_alias=True)
            # The function will get a copy, so the JSON must say all that there is to it.
            if adapter.validate_json(json.dumps(whole)) == checked:
                value = checked if _is_converted(value, checked) else value
                value, given.params[name] = _as_it_is(value, adapter, checked) or (checked, whole)
                given.copies[name], given.as_annotated[name] = deepcopy(value), whole
                return
        except ValidationError as error:
            raise self._misfit(name, error) from None
        except (ValueError, TypeError):
            pass
        raise InvalidInput(
            f"The argument {name} does not come back the same from JSON. Annotate its type, "
            "or name it in exclude= to pass it on unseen."
        )

    def _approved(self, given: Given, params: JsonObject) -> dict[str, Any]:
        """The caller's own arguments, and for each that an edit changed, what its annotation makes of it."""
        changed, not_set = changed_names(given.params, params), params.get(unset.NOT_SET, [])
        if not isinstance(not_set, list):
            raise InvalidInput(f"{unset.NOT_SET} must be a list of fields.")
        names = [name for name in params if name != unset.NOT_SET]
        stale = names if unset.NOT_SET in changed else [name for name in names if name in changed]
        rebuilt = {name: self._from_json(name, params[name]) for name in stale}
        if not_set:
            unset.restore(rebuilt, not_set, given.copies)
        return {name: rebuilt[name] if name in rebuilt else given.copies[name] for name in names}

    def _from_json(self, name: str, value: object) -> object:
        try:
            return self._adapter_of(name).validate_json(json.dumps(value))
        except ValidationError as error:
            raise self._misfit(name, error) from None

    def _misfit(self, name: str, error: ValidationError) -> InvalidInput:
        return InvalidInput(f"The {name} does not fit {self._name}: {error.errors()[0]['msg']}.")

    def _adapter_of(self, name: str) -> TypeAdapter[Any]:
        return self._adapters.get(name) or self._adapters.get(self._rest or "", _ANYTHING)

    @cached_property
    def _adapters(self) -> dict[str, TypeAdapter[Any]]:
        """Made at the first call, when the names that annotations refer to exist."""
        return {
            name: self._adapter(own.annotation, many=own.kind is own.VAR_POSITIONAL)
            for name, own in self._shown.items()
        }

    def _adapter(self, annotation: object, *, many: bool = False) -> TypeAdapter[Any]:
        holder = SimpleNamespace(__annotations__={"it": Any if annotation is _EMPTY else annotation})
        try:
            names = getattr(innermost(self._function), "__globals__", {})
            kind = get_type_hints(holder, names, include_extras=True)["it"]
            whole: Any = GenericAlias(tuple, (kind, ...)) if many else kind
            return TypeAdapter(whole)
        except (NameError, PydanticUserError):
            return _ANYTHING


def _is_converted(value: Any, checked: Any) -> bool:
    """Whether its annotation made another type of it, or of a part: a date of text, a model of a dict."""
    if type(checked) is float:
        return not isinstance(value, int | float) or float(value) != checked
    if not isinstance(value, type(checked)):
        return True
    if isinstance(checked, dict):
        return any(key not in value or _is_converted(value[key], part) for key, part in checked.items())
    if isinstance(checked, list | tuple):
        return len(value) != len(checked) or any(map(_is_converted, value, checked))
    return bool(value != checked)


def _as_it_is(value: object, adapter: TypeAdapter[Any], checked: object) -> tuple[object, object] | None:
    """With its JSON. An annotation would show 12 as 12.0, and drop or reorder what it does not expect."""
    with suppress(ValueError, TypeError):
        as_json = _ANYTHING.dump_python(value, mode="json", by_alias=True, exclude=unset.left_out(value))
        if adapter.validate_json(json.dumps(as_json)) == checked:
            return value, as_json
    return None
