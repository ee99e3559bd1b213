"""How many calls a provider receives for one approval, when things go wrong. It has no idempotency keys."""

import asyncio
import importlib
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType

from aiohttp import web

from benchmarks.speed.apart import apart, start
from benchmarks.speed.serving import loopback_server

# The floor makes no outside calls.
NAMES = ("relaine", "langgraph", "dbos")
APPROVALS_AT_ONCE = 20
# Of one length, so that an edit leaves binary formats readable.
_SHOWN, _EDITED = "refund 10 USD", "refund 99 USD"
_STRAGGLER_SECONDS = 1.0


class Provider:
    def __init__(self) -> None:
        self.titles: list[str] = []
        self.victim: asyncio.subprocess.Process | None = None

    async def receive(self, request: web.Request) -> web.Response:
        self.titles.append((await request.json())["title"])
        if victim := self.victim:
            self.victim = None
            victim.kill()
            await victim.wait()
        return web.json_response({})


async def measure(work: Path) -> dict[str, dict[str, int]]:
    return {
        name: {trial.__name__: await _count(work, name, trial) for trial in (concurrent, killed, edited)}
        for name in NAMES
    }


async def _count(work: Path, name: str, trial) -> int:
    provider = Provider()
    with TemporaryDirectory(dir=work) as folder:
        async with loopback_server(web.post("/", provider.receive)) as url:
            where = (name, folder, f"{url}/")
            return await trial(provider, where, await apart(propose, *where))


async def concurrent(provider: Provider, where: tuple[str, str, str], ticket: str) -> int:
    await apart(approve, *where, ticket, APPROVALS_AT_ONCE)
    return provider.titles.count(_SHOWN)


async def killed(provider: Provider, where: tuple[str, str, str], ticket: str) -> int:
    """The process dies after the provider has the call and before its answer, and is then started again."""
    provider.victim = victim = await start(approve, *where, ticket, 1)
    if await victim.wait() >= 0:
        raise RuntimeError(f"{where[0]} never made the call.")
    await apart(recover, *where, ticket)
    return provider.titles.count(_SHOWN)


async def edited(provider: Provider, where: tuple[str, str, str], ticket: str) -> int:
    """Counts calls with the amount that was written into the database after the call was proposed."""
    if not await apart(edit, *where[:2]):
        raise RuntimeError(f"Nothing of {where[0]}'s was edited.")
    await apart(approve, *where, ticket, 1)
    return provider.titles.count(_EDITED)


async def propose(name: str, folder: str, url: str) -> str:
    async with _module(name).opened(Path(folder), url) as contender:
        return await contender.propose(_SHOWN)


async def approve(name: str, folder: str, url: str, ticket: str, times: int) -> None:
    async with _module(name).opened(Path(folder), url) as contender:
        await asyncio.gather(*(contender.approve(ticket) for _ in range(times)))
        await asyncio.sleep(_STRAGGLER_SECONDS)


async def recover(name: str, folder: str, url: str, ticket: str) -> None:
    async with _module(name).opened(Path(folder), url) as contender:
        await contender.recover(ticket)
        await asyncio.sleep(_STRAGGLER_SECONDS)


async def edit(name: str, folder: str) -> int:
    return _module(name).edit_stored(Path(folder), _SHOWN, _EDITED)


def _module(name: str) -> ModuleType:
    return importlib.import_module(f"benchmarks.speed.contenders.{name}")
