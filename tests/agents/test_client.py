"""The client: its settings, its check of an envelope, and what it does when Relaine is away."""

import asyncio
import pickle
import subprocess
import sys
import time
from contextlib import asynccontextmanager

import pytest
from aiohttp import web

from relaine_bot.api.problems import problem
from relaine_bot.client import (
    AsyncClient,
    Client,
    CustodyFault,
    Refused,
    Rejected,
    RelaineError,
    Unreachable,
)
from relaine_bot.client.address import Address
from relaine_bot.evidence.keyring import Keyring
from tests.support.agents import Provider, answering


def test_importing_the_client_loads_none_of_the_server():
    script = "import sys, relaine_bot.client; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    names = {name.removeprefix("relaine_bot.").split(".")[0] for name in loaded.split()}
    theirs = {"fastapi", "starlette", "uvicorn", "slack_sdk", "slack_bolt", "aiohttp", "ollama", "jsonschema"}
    assert "client" in names
    assert not names & {*theirs, "sqlite3", "aiosqlite", "asyncpg", "api", "gate", "store", "slack"}


def test_the_sync_client_has_every_method_of_the_async_one():
    assert {name for name in dir(Client) if name[0] != "_"} == {n for n in dir(AsyncClient) if n[0] != "_"}


def test_settings_come_from_dotenv_and_a_mistake_is_named(tmp_path):
    with pytest.raises(RelaineError, match="RELAINE_TOKEN is not set"):
        Client()
    (tmp_path / ".env").write_text('RELAINE_TOKEN="rln_abc "\r\nRELAINE_PORT=9\r\n', "utf-8-sig")
    with Client() as client:
        assert (client.address.url, client.address.token) == ("http://127.0.0.1:9", "rln_abc")
        assert "rln_abc" not in repr(client.address)
    for options, cause in (
        ({"url": "127.0.0.1:8470"}, "Write RELAINE_URL as in"),
        ({"token": "“rln_abc”"}, "stray character"),
        ({"trust": "nowhere.json"}, "cannot be read"),
        ({"trust": ".env"}, "not a file of trusted keys"),
    ):
        with pytest.raises(RelaineError, match=cause):
            Client(**options)
    (tmp_path / ".env").write_text("RELAINE_TOKEN=rln_abc", "utf-16")
    with pytest.raises(RelaineError, match="is not UTF-8 text"):
        Client()


@pytest.mark.parametrize("line", ["RELAINE_URL=https://far.example", "RELAINE_HOST=far.example"])
def test_a_dotenv_sends_only_its_own_token_to_another_machine(tmp_path, monkeypatch, line):
    (tmp_path / ".env").write_text(f"{line}\nRELAINE_TOKEN=rln_own\n")
    assert "far.example" in Address.find(None, None, None).url
    monkeypatch.setenv("RELAINE_TOKEN", "rln_other")
    for token in (None, "rln_other"):
        with pytest.raises(RelaineError, match="names another machine"):
            Address.find(None, token, None)
    monkeypatch.setenv("RELAINE_URL", "https://near.example")
    assert Address.find(None, None, None).url == "https://near.example"


async def test_a_local_listener_is_reached_without_the_proxy(scene, agent, monkeypatch, dead_address):
    for name, value in {"http_proxy": dead_address, "no_proxy": "", "NO_PROXY": ""}.items():
        monkeypatch.setenv(name, value)
    async with AsyncClient(agent.url, agent.token) as client:
        assert await client.proposals() == []


async def test_nothing_is_proposed_where_relaine_is_not_what_answers(dead_address):
    async with Provider().listening() as stranger:
        stranger.script = [answering(200, text="<html>"), answering(502), answering(200, text="{}")]
        for url in (dead_address, *[stranger.url] * 3):
            async with AsyncClient(url, "rln_abc") as client:
                with pytest.raises(Unreachable, match=url):
                    await client.propose("refund")


async def test_a_sync_wait_outlasts_a_restart_and_errors_cross_processes(scene, agent):
    with agent.blocking() as client:
        proposal = await asyncio.to_thread(client.propose, "send_mail", {"to": "all"})
        call = asyncio.create_task(asyncio.to_thread(client.run, proposal, print))
        await scene.card(proposal)
        await scene.restart()
        await scene.click(proposal, "Reject")
        with pytest.raises(Rejected) as rejected:
            await call
    with pytest.raises(Refused) as refused:
        await agent.claim(proposal)
    for error in (rejected.value, refused.value):
        assert str(pickle.loads(pickle.dumps(error))) == str(error)


async def test_the_client_waits_as_the_rate_asks_but_not_for_ever():
    def slow_down(seconds):
        body = problem(429, "too_many", "Wait.").body
        return answering(429, body=body, headers={"Retry-After": str(seconds)})

    async with Provider().listening() as busy, AsyncClient(busy.url, "rln_abc") as client:
        busy.script = [slow_down(1), slow_down(3600)]
        began = time.monotonic()
        with pytest.raises(Refused, match="Wait"):
            await client.propose("refund", key="k")
    assert busy.keys == ["k", "k"] and time.monotonic() - began >= 1


@asynccontextmanager
async def in_between(agent, spoil, **options):
    """A client whose claims come back through `spoil`."""

    agent.http.headers["Relaine-Format"] = "v2"

    async def forward(request):
        answer = await agent.http.request(request.method, request.path_qs, content=await request.read())
        body = answer.json()
        if request.path.endswith("/claim"):
            spoil(body)
        return web.json_response(body, status=answer.status_code)

    proxy = Provider()
    proxy.answer = forward
    async with proxy.listening(), AsyncClient(proxy.url, agent.token, **options) as client:
        yield client


def other_params(body):
    body["params"]["path"] = "b"


def other_snapshot(body):
    body["envelope"][1]["payload"] = body["envelope"][1]["payload"].replace('"a"', '"b"')


def no_decision(body):
    del body["envelope"][2]


def no_claim(body):
    del body["envelope"][-1]


def nothing(body):
    body["envelope"] = []


def forged_signature(body):
    body["envelope"][2]["signature"] = "00" * 64


@pytest.mark.parametrize("checks_signatures", [False, True])
async def test_nothing_runs_on_an_envelope_that_does_not_hold(scene, agent, checks_signatures):
    """Promise 4."""
    trust = scene.bot.data / "keys" / "trusted.json" if checks_signatures else None
    faults = {
        other_params: "approves another call",
        other_snapshot: "not the one that was signed",
        no_decision: "does not follow from the link before",
        no_claim: "does not end with this claim",
        nothing: "no longer stored",
    } | ({forged_signature: "changed after it was signed"} if checks_signatures else {})
    ran = []
    for spoil, cause in faults.items():
        async with in_between(agent, spoil, trust=trust) as client:
            proposal = await client.propose("read_file", {"path": "a"})
            with pytest.raises(CustodyFault, match=cause):
                await client.run(proposal, ran.append)
        assert (ran, scene.bot.status(proposal.id)) == ([], "failed")


async def test_a_true_envelope_passes_only_once_and_only_with_this_installations_keys(scene, agent, tmp_path):
    """Promise 3, even if something in between answers a second claim with the first one's envelope."""
    trust, seen, ran = tmp_path / "trust.json", [], []
    trust.write_text((scene.bot.data / "keys" / "trusted.json").read_text(), "utf-16")
    agent.http.headers["Relaine-Format"] = "v2"

    async def replay(request):
        if not seen:
            seen.append((await agent.http.post(request.path, content=await request.read())).json())
        return web.json_response(seen[0])

    proposal = await scene.approved(await agent.propose("send_mail", {"to": "all"}))
    async with Provider().listening() as proxy, AsyncClient(proxy.url, agent.token, trust=trust) as client:
        proxy.script = [replay] * 4
        await client.run(proposal, ran.append)
        with pytest.raises(CustodyFault, match="does not end with this claim"):
            await client.run(proposal, ran.append)
    assert ran == [{"to": "all"}]

    Keyring.create(tmp_path / "theirs")
    async with AsyncClient(trust=tmp_path / "theirs" / "trusted.json") as client:
        with pytest.raises(CustodyFault, match="its key is not trusted"):
            await client.run(await client.propose("read_file"), ran.append)
    assert len(ran) == 1
