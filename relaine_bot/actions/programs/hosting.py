"""The process in which an operator's class runs: a request on standard input, an answer on standard output.

It is run as a file, and finds Relaine on the path that the request gives.
"""

import asyncio
import importlib
import inspect
import json
import os
import sys
import traceback
from datetime import date, time
from decimal import Decimal
from pathlib import PurePath
from typing import Any
from uuid import UUID

# Escaped once more in the answer, it still fits in what the parent keeps.
_VALUE_MAX_LENGTH = 30_000
_ERROR_MAX_LENGTH = 4_000


def _answer(request: dict[str, Any]) -> dict[str, Any]:
    sys.path[:] = request["path"]
    from relaine_bot.actions import Failed, PythonAction

    sys.path.insert(0, request["folder"])
    module, _, name = request["class"].partition(":")
    try:
        kind = getattr(importlib.import_module(module), name)
        if not (isinstance(kind, type) and issubclass(kind, PythonAction)):
            raise TypeError(f"{name} is not a subclass of relaine_bot.actions.PythonAction")
        if inspect.isabstract(kind):
            raise TypeError(f"{name} has no {min(kind.__abstractmethods__)} method")
        if request["method"] is None:
            return {"kind": "loaded", "previews": kind.preview is not PythonAction.preview}
        method = getattr(kind(), request["method"])
    except BaseException as error:
        return {"kind": "not_loaded", "text": _described(error, request["folder"])}
    try:
        value = method(request["params"])
        if inspect.iscoroutine(value):
            value = asyncio.run(value)
        if inspect.isgenerator(value) or inspect.isasyncgen(value):
            raise TypeError(f"{request['method']} must return, not yield")
    except Failed as error:
        return {"kind": "failed", "text": _bounded(str(error))}
    except BaseException as error:
        return {"kind": "raised", "text": _described(error, request["folder"])}
    return _returned(value)


def _returned(value: object) -> dict[str, Any]:
    try:
        text = json.dumps(value, allow_nan=False, default=_as_text)
    except Exception:
        return {"kind": "not_kept", "text": f"It returned a {type(value).__name__} that JSON cannot hold."}
    if len(text) > _VALUE_MAX_LENGTH:
        return {
            "kind": "not_kept",
            "text": f"It returned more than {_VALUE_MAX_LENGTH:,} characters of JSON.",
        }
    return {"kind": "returned", "text": text}


def _as_text(value: object) -> str:
    """What a database's driver commonly returns."""
    if isinstance(value, date | time | Decimal | UUID | PurePath):
        return str(value)
    raise TypeError


def _described(error: BaseException, folder: str) -> str:
    own = [it for it in traceback.extract_tb(error.__traceback__) if it.filename != __file__]
    own = [it for it in own if it.filename.startswith(folder + os.sep) and "site-packages" not in it.filename]
    where = f" ({os.path.relpath(own[-1].filename, folder)}, line {own[-1].lineno})" if own else ""
    return _bounded(f"{type(error).__name__}: {error}".removesuffix(": ")) + where


def _bounded(text: str) -> str:
    """Not cut short, which could leave half a secret that nothing would know to hide."""
    return text if len(text) <= _ERROR_MAX_LENGTH else "Its message is too long to keep."


def _main() -> None:
    request = json.load(sys.stdin)
    # Whatever the class or its children print goes to standard error.
    with os.fdopen(os.dup(1), "w") as answers:
        os.dup2(2, 1)
        json.dump(_answer(request), answers)


if __name__ == "__main__":
    _main()
