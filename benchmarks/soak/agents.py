"""The soak's agents, over plain HTTP. Each request goes to any replica that is up, until one answers."""

import asyncio
import json
import os
from contextlib import suppress

import aiohttp

from benchmarks.soak.installation import AGENTS, Installation
from benchmarks.soak.notes import Call
from benchmarks.soak.replicas import Replica
from relaine_bot.client import Parcel, step


class Agent:
    def __init__(self, site: Installation, name: str = AGENTS[0]) -> None:
        self._site = site
        self._headers = {"Authorization": f"Bearer {site.tokens[name]}", "Relaine-Format": "v2"}

    async def send(
        self, path: str, body: object = None, *, key: str | None = None, to: Replica | None = None
    ) -> dict:
        """Returns the proposal, or the problem with its `code`. Without a body it is a GET."""
        site, method = self._site, "GET" if body is None else "POST"
        headers = self._headers | ({"Idempotency-Key": key} if key else {})
        while True:
            if url := (to or site.chance.choice(site.replicas)).url:
                with suppress(aiohttp.ClientError, TimeoutError):
                    async with site.http.request(
                        method, f"{url}/v1/{path}", json=body, headers=headers
                    ) as reply:
                        if reply.status < 500:
                            return await reply.json(content_type=None)
                        if reply.status != 503:
                            site.notes.errors.append(f"{method} {path} was answered with {reply.status}.")
            await asyncio.sleep(0.3)

    async def ask(self, call: Call, key: str | None = None) -> dict:
        reply = await self.send(
            "questions" if call.action == "relaine.ask" else "proposals", call.body, key=key or call.name
        )
        if "code" in reply:
            self._site.notes.count("calls_refused", reply["code"])
        elif reply["id"] not in call.ids:
            call.ids.append(reply["id"])
        return reply

    async def run(self, proposal_id: str) -> None:
        """Two copies of the agent claim at once, and each does the work if it is told that it may."""

        async def claim_and_run() -> None:
            claimed = await self.send(f"{path}/claim", {"fingerprint": fingerprint})
            if "code" not in claimed:
                self._site.notes.run_by_agent[claimed["params"]["name"]] += 1
                await self.send(f"{path}/result", {"ok": True, "output": claimed["params"]})

        path = f"proposals/{proposal_id}"
        fingerprint = (await self.send(path))["fingerprint"]
        await asyncio.gather(claim_and_run(), claim_and_run())


@step("Look it over")
def _hand_on(value: dict) -> dict:
    return value


def parcels(site: Installation, params: dict) -> list[dict]:
    """A signed parcel, and the same after a further step that changes nothing."""
    settings = {"RELAINE_KEY": site.folder / "extractor.key", "RELAINE_TRUST": site.folder / "trust.json"}
    os.environ.update({name: str(path) for name, path in settings.items()})
    try:
        first = _hand_on(Parcel.of(params))
        return [json.loads(parcel.to_json()) for parcel in (first, _hand_on(first))]
    finally:
        for name in settings:
            del os.environ[name]
