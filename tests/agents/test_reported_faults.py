"""An agent says that a parcel reached it broken, and fetches the keys by which it would know."""

from datetime import timedelta
from functools import partial

import pytest

from relaine_bot.evidence import Trust
from relaine_bot.evidence.agent_signer import AgentSigner
from relaine_bot.evidence.parcels import BrokenParcel, Flaw
from relaine_bot.gate.agent_keys import give_key
from relaine_bot.workspace import AUDIT
from tests.support.agents import CONFIG, staged
from tests.support.webhooks import Receiver, declared


@pytest.fixture
async def scene(idle_bot, monkeypatch):
    async with Receiver().listening() as receiver:
        config = CONFIG + declared(receiver.url, events=["custody.fault"])
        async with staged(idle_bot, monkeypatch, config) as scene:
            scene.receiver, key = receiver, AgentSigner.generate("extractor").public
            await idle_bot.running.gate.ledger.write(partial(give_key, key=key))
            yield scene


async def test_a_report_is_recorded_and_told_as_that_agents_word(scene):
    said = {"flaw": "payload_changed", "link": 2, "link_by": "extractor", "last_verified": "ab" * 32}
    assert (await scene.agent.post("faults", said)).json() == {"recorded": True}
    assert await scene.agent.report_fault(BrokenParcel((), Flaw.UNKNOWN_KEY, "call-me-on-555-0100"))
    assert (await scene.agent.post("faults", said | {"flaw": "<!channel>"})).status_code == 422

    await scene.ws.until(lambda: len(scene.receiver.of("custody.fault")) == 2)
    first, second = (data["parcel"] for data in scene.receiver.of("custody.fault"))
    assert first == said | {"reported_by": "video", "action": None} and second["link_by"] is None
    await scene.bot.settled()
    told = "\n".join(message.text for message in scene.ws.messages(AUDIT))
    assert "video" in told and "Link 2 (extractor): its payload is not the one" in told
    assert "was signed.\nLast verified: link 1, abab" in told
    assert "call-me" not in told + str(scene.bot.events("parcel_fault"))
    assert await scene.bot.faults() == []


async def test_neither_repeats_nor_a_restart_let_an_agent_flood_the_audit_channel(scene):
    async def report(link):
        return (await scene.agent.post("faults", {"flaw": "missing", "link": link})).json()["recorded"]

    assert [await report(link) for link in (1, 1, *range(2, 12))] == [True] * 11 + [False]
    await scene.restart()
    assert not await report(12) and len(scene.bot.events("parcel_fault")) == 10
    assert await (await scene.add_agent("other")).report_fault(BrokenParcel((), Flaw.MISSING))

    scene.bot.ahead = timedelta(minutes=61)
    assert await report(12)


async def test_the_keys_are_served_in_the_format_that_the_caller_reads(scene):
    first = await scene.agent.http.get("/v1/keys")
    second = await scene.agent.http.get("/v1/keys", headers={"Relaine-Format": "v2"})

    assert set(first.json()) == {"installation", "keys", "successions"}
    assert [key.agent for key in Trust.parse(second.content).agents] == ["extractor"]
