"""Runs a coroutine in a process of its own, so that no contender's threads or memory touch another's."""

import asyncio
import importlib
import json
import os
import sys
import tempfile
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[2]
_QUIET = {"LANGSMITH_TRACING": "false", "LANGCHAIN_TRACING_V2": "false", "PYTHONPATH": str(ROOT)}
_SETTINGS = ("RELAINE_", "SLACK_", "OLLAMA_", "DBOS_", "LANGSMITH_", "LANGCHAIN_", "OTEL_")


def environment() -> dict[str, str]:
    """Without the developer's own tokens, database, tracing or proxy."""
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(_SETTINGS) and not name.lower().endswith("_proxy")
    } | _QUIET


async def start(work: Callable[..., Awaitable[Any]], *arguments: object) -> asyncio.subprocess.Process:
    return await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", __name__, work.__module__, work.__name__, json.dumps(arguments, default=str)),
        env=environment(),
        cwd=tempfile.gettempdir(),
        stdout=asyncio.subprocess.PIPE,
    )


async def apart(work: Callable[..., Awaitable[Any]], *arguments: object) -> Any:
    """Arguments and the result travel as JSON."""
    process = await start(work, *arguments)
    out, _ = await process.communicate()
    if process.returncode:
        raise RuntimeError(f"{work.__name__}{arguments} exited with {process.returncode}.")
    return json.loads(out.splitlines()[-1])


async def _main(module: str, name: str, arguments: str) -> None:
    result = await getattr(importlib.import_module(module), name)(*json.loads(arguments))
    print(json.dumps(result), flush=True)
    # DBOS leaves threads that would keep the process alive.
    os._exit(0)


if __name__ == "__main__":
    asyncio.run(_main(*sys.argv[1:]))
