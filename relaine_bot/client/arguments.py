"""Turns a function's arguments into JSON parameters, and stored parameters back into arguments."""

import inspect
import json
from collections.abc import Callable, Collection
from functools import cached_property, partial
from types import GenericAlias, SimpleNamespace
from typing import Any, get_type_hints

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import JsonObject

_ANYTHING: TypeAdapter[Any] = TypeAdapter(Any)
_EMPTY = inspect.Parameter.empty


class Arguments:
    def __init__(self, function: Callable[..., Any], exclude: Collection[str]) -> None:
        self._function = function
        self._signature = inspect.signature(function)
        names = list(self._signature.parameters)
        if unknown := [name for name in exclude if name not in names]:
            raise TypeError(f"exclude names {unknown[0]!r}, which {function.__name__} does not take.")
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

    def split(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[JsonObject, dict[str, Any]]:
        """The parameters to propose, defaults included, and the arguments that are passed on unseen."""
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        unseen = {name: bound.arguments.pop(name) for name in self._excluded}
        values = bound.arguments.pop(self._rest or "", {}) | bound.arguments
        return {name: self._to_json(name, value) for name, value in values.items()}, unseen

    def prepare(self, unseen: dict[str, Any], params: JsonObject) -> partial[Any]:
        values = {name: self._from_json(name, value) for name, value in params.items()}
        rest = {name: values.pop(name) for name in params if name not in self._shown or name == self._rest}
        if misfits := [name for name in rest if not self._rest or name in unseen]:
            raise InvalidInput(f"{self._function.__name__} takes no parameter named {misfits[0]}.")
        for name, own in self._shown.items():
            collects = own.kind in (own.VAR_POSITIONAL, own.VAR_KEYWORD)
            # An edit that leaves one out must not bring in a default that no card showed.
            if name not in values and own.default is not None and not collects:
                raise InvalidInput(f"{self._function.__name__} needs a parameter named {name}.")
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

    def _to_json(self, name: str, value: object) -> object:
        adapter = self._adapter_of(name)
        try:
            checked = adapter.validate_python(value)
            as_json = adapter.dump_python(checked, mode="json", by_alias=True)
            # The function will get what was stored, so that must be what the caller meant.
            if adapter.validate_json(json.dumps(as_json)) == checked:
                return as_json
        except ValidationError as error:
            raise self._misfit(name, error) from None
        except (ValueError, TypeError):
            pass
        raise InvalidInput(
            f"The argument {name} does not come back the same from JSON. Annotate its type, "
            "or name it in exclude= to pass it on unseen."
        )

    def _from_json(self, name: str, value: object) -> object:
        try:
            return self._adapter_of(name).validate_json(json.dumps(value))
        except ValidationError as error:
            raise self._misfit(name, error) from None

    def _misfit(self, name: str, error: ValidationError) -> InvalidInput:
        return InvalidInput(f"The {name} does not fit {self._function.__name__}: {error.errors()[0]['msg']}.")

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
            names = getattr(inspect.unwrap(self._function), "__globals__", {})
            kind = get_type_hints(holder, names, include_extras=True)["it"]
            whole: Any = GenericAlias(tuple, (kind, ...)) if many else kind
            return TypeAdapter(whole)
        except (NameError, PydanticUserError):
            return _ANYTHING
