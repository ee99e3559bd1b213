"""What stands behind something that can be called: a partial, an object, a decorator."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

Function = Callable[..., Any]


def name_of(function: Function) -> str:
    named = _without_partials(function)
    return getattr(function, "__name__", None) or getattr(named, "__name__", type(named).__name__)


def entry_of(function: Function) -> Function:
    """The code that a call to it runs first."""
    found = _without_partials(function)
    return found if inspect.isroutine(found) or inspect.isclass(found) else type(found).__call__


def innermost(function: Function) -> Function:
    """The code as its author wrote it, under any decorators."""
    inner = entry_of(inspect.unwrap(function))
    return function if inner is function else innermost(inner)


def is_async(function: Function) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(entry_of(function))


def _without_partials(function: Function) -> Function:
    return _without_partials(function.func) if isinstance(function, partial) else function
