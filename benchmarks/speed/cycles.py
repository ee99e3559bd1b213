"""Approval cycles a second: propose, wait durably, approve, and insert a task."""

import asyncio
import importlib
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.speed.apart import apart
from benchmarks.speed.contenders import NAMES, Contender
from benchmarks.speed.contenders.application import count_tasks

CLIENTS = (1, 32)
_WARM_UP_SECONDS = 0.3


async def measure(work: Path, *, rounds: int, seconds: float) -> dict[str, Any]:
    """Each round runs every contender once, in an order that rotates."""
    runs: dict[str, list[Any]] = {name: [] for name in NAMES}
    for number in range(rounds):
        first = number % len(NAMES)
        for name in NAMES[first:] + NAMES[:first]:
            with TemporaryDirectory(dir=work) as folder:
                runs[name].append(await apart(one_round, name, folder, seconds))
    return {
        name: {
            str(clients): {
                "rounds": [run[index]["rate"] for run in runs[name]],
                "rate": median(run[index]["rate"] for run in runs[name]),
                "cpu_ms": median(run[index]["cpu_ms"] for run in runs[name]),
            }
            for index, clients in enumerate(CLIENTS)
        }
        for name in NAMES
    }


async def one_round(name: str, folder: str, seconds: float) -> list[dict[str, float]]:
    module = importlib.import_module(f"benchmarks.speed.contenders.{name}")
    async with module.opened(Path(folder)) as contender:
        runs = [await cycle_for(contender, 1, _WARM_UP_SECONDS)]
        runs += [await cycle_for(contender, clients, seconds) for clients in CLIENTS]
    if count_tasks(Path(folder) / module.TASKS) != sum(run["cycles"] for run in runs):
        raise RuntimeError(f"{name} did not make one task for each cycle.")
    return runs[1:]


async def cycle_for(contender: Contender, clients: int, seconds: float) -> dict[str, float]:
    cycles, began, cpu = 0, time.perf_counter(), time.process_time()

    async def client() -> None:
        nonlocal cycles
        while time.perf_counter() < began + seconds:
            await contender.approve(await contender.propose("Renew the certificate"))
            cycles += 1

    await asyncio.gather(*(client() for _ in range(clients)))
    # Work that was only put off counts too.
    if settled := getattr(contender, "settled", None):
        await settled()
    elapsed, cpu = time.perf_counter() - began, time.process_time() - cpu
    return {"cycles": cycles, "rate": cycles / elapsed, "cpu_ms": 1000 * cpu / cycles}
