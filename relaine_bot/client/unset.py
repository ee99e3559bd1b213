"""The fields of a Pydantic model that its caller did not set, which `exclude_unset` makes part of a call.

One that is None is left out of the JSON. Any other is shown, since the function can read it, and is listed
in the parameter `NOT_SET`.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import fields, is_dataclass
from typing import Any, NamedTuple

from pydantic import BaseModel, RootModel

from relaine_bot.domain.params import NOT_SET as NOT_SET


class _Field(NamedTuple):
    path: tuple[object, ...]
    model: BaseModel
    name: str
    value: object

    @property
    def dotted(self) -> str:
        return ".".join(map(str, self.path))

    @property
    def is_set(self) -> bool:
        return self.name in self.model.model_fields_set


def left_out(value: object) -> dict[Any, Any] | None:
    """In the form that Pydantic's `exclude` takes."""
    tree: dict[Any, Any] = {}
    for field in _fields_in(value):
        if field.value is None and not field.is_set:
            branch = tree
            for step in field.path[:-1]:
                branch = branch.setdefault(step, {})
            branch[field.name] = True
    return tree or None


def listed(arguments: Mapping[str, object]) -> dict[str, object]:
    """Each one's value, by its name in `NOT_SET`."""
    unset = (field for field in _fields_in(arguments) if not field.is_set)
    return {field.dotted: field.value for field in unset if field.value is not None}


def restore(rebuilt: Mapping[str, object], names: Collection[str], asked: Mapping[str, object]) -> None:
    """JSON sets every field that it holds. Of those named, only one that an edit changed stays set."""
    before = listed(asked)
    for field in _fields_in(rebuilt):
        if field.dotted in names and before.get(field.dotted, field.value) == field.value:
            field.model.model_fields_set.discard(field.name)


def _fields_in(value: object, path: tuple[object, ...] = ()) -> Iterator[_Field]:
    if isinstance(value, RootModel):
        yield from _fields_in(value.root, path)
        return
    for name, part in _parts(value):
        if isinstance(value, BaseModel):
            yield _Field((*path, name), value, name, part)
        yield from _fields_in(part, (*path, name))


def _parts(value: object) -> Iterable[tuple[Any, object]]:
    if isinstance(value, BaseModel):
        return BaseModel.__iter__(value)
    if isinstance(value, Mapping):
        return value.items()
    if isinstance(value, list | tuple):
        return enumerate(value)
    return ((own.name, getattr(value, own.name)) for own in fields(value)) if is_dataclass(value) else ()
