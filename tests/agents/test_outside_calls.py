"""Calls that Relaine makes, and the three kinds of failure."""

import asyncio
import json
import re
import socket
import threading
from base64 import b64encode
from contextlib import AsyncExitStack
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

import pytest
from aiohttp import web

from relaine_bot.client import InDoubt, Refused
from relaine_bot.workspace import BEN, DEV
from tests.support.agents import CONFIG, SECRET, Provider, answering, hang_up, staged
from tests.support.bot import labels


def clip(name):
    return {"action": "render_clip", "params": {"clip": name}}


def charges(scene):
    return [row["charge"] for row in scene.bot.rows("SELECT charge FROM purchases ORDER BY subject")]


async def test_relaine_sends_the_stored_call_with_the_secret_and_no_agent_can_claim_it(scene, agent):
    """Promise 2."""

    async def while_in_flight(request):
        with pytest.raises(Refused):
            await agent.claim(proposal)
        with pytest.raises(Refused):
            await agent.report(proposal, ok=False)
        return web.json_response({"ok": 1})

    scene.provider.script = [while_in_flight]
    params = {"clip": "é/../x", "url": "/elsewhere", "headers": {"Authorization": "mine"}}
    proposal = await agent.propose("Render_Clip", params)
    assert (await scene.approved(proposal)).result["body"] == {"ok": 1}
    [(path, headers, sent)] = scene.provider.bills
    assert (path, sent, scene.provider.keys) == ("/clips", params, [proposal.id])
    assert headers["Authorization"] == f"Bearer {SECRET}"


async def test_a_provider_that_bills_and_hangs_up_is_called_once(scene, agent):
    """Scenario 21."""
    scene.provider.script = [hang_up]
    first = await agent.propose(**clip("intro"))
    await scene.click(first)
    with pytest.raises(InDoubt, match="the line dropped"):
        await agent.run(first)
    await scene.restart()

    assert (await agent.propose(**clip("intro"))).id == first.id
    again = await agent.propose(**clip("intro"), key="new")
    assert (again.status, again.repeat_of) == ("pending", first.id)
    await scene.card(again)
    assert (len(scene.provider.bills), charges(scene)) == (1, ["reserved"])
    assert (await scene.approved(again, "Buy one retry")).status == "succeeded"
    assert scene.provider.keys == [first.id, again.id]


async def test_each_answer_is_told_apart_and_no_redirect_is_followed(idle_bot, monkeypatch):
    """Promises 3 and 7."""
    config = CONFIG.replace('"10s"', '"2s"').replace('"5 USD"', '"50 USD"')
    async with staged(idle_bot, monkeypatch, config) as scene, Provider().listening() as elsewhere:
        answers = {
            "a": (answering(500), "in_doubt", "provider_error"),
            "b": (answering(307, headers={"Location": elsewhere.url}), "in_doubt", "redirected"),
            "c": (answering(409), "in_doubt", "provider_error"),
            "d": (lambda request: asyncio.Event().wait(), "in_doubt", "timeout"),
            "e": (answering(402), "failed", "provider_refused"),
            "f": (answering(200, body=b"\xff\0" * 3_000_000), "succeeded", None),
            "g": (answering(200, text='{"n": NaN}'), "succeeded", None),
        }
        scene.provider.script = [lambda request: answers[scene.provider.bills[-1][2]["clip"]][0](request)] * 7
        asked = await scene.agent.propose_batch("Seven clips", map(clip, answers))
        await scene.click(asked[0])
        ended = [await scene.agent.wait(proposal) for proposal in asked]

        assert [(item.status, item.reason_code) for item in ended] == [item[1:] for item in answers.values()]
        assert (len(scene.provider.bills), elsewhere.bills) == (7, [])
        assert charges(scene) == ["reserved"] * 4 + ["spent"] * 2
        assert ended[5].result["truncated"] and len(ended[5].result["body"].encode()) <= 64 * 1024
        assert ended[6].result["body"] == '{"n": NaN}'
        assert (await scene.agent.propose(**clip("e"))).repeat_of is None
        assert await idle_bot.faults() == []


async def test_an_unsent_call_keeps_its_approval_until_it_expires(idle_bot, monkeypatch):
    """Promises 3 and 6."""
    bot, start = idle_bot, (idle_bot.now() + timedelta(hours=1)).replace(minute=40, second=0)

    async def tried_until(minutes, tries):
        bot.ahead = start + timedelta(minutes=minutes) - datetime.now(UTC)
        bot.running.gate._caller.wake()
        await bot.ws.until(lambda: len(bot.events("execute")) >= tries)

    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        port = held.getsockname()[1]
        config = CONFIG.replace("PROVIDER", f"http://127.0.0.1:{port}").replace('"month"', '"hour"')
        async with staged(bot, monkeypatch, config) as scene:
            await tried_until(0, 0)
            patient = await scene.agent.propose("render_clip_hd", {"clip": "intro"})
            await bot.click(BEN, card := await scene.card(patient), "Approve")
            for tries in range(1, 7):
                await tried_until(tries, tries)
            card = await bot.shows(card, "Trying again* under the same approval")
            assert ("nothing was sent" in card.text, charges(scene)) == (True, [])

            await scene.restart()
            held.close()
            async with Provider().listening(port) as provider:
                # The tries that sent nothing do not use up those that a doubt is allowed.
                provider.script = [answering(503)]
                await tried_until(30, len(bot.events("execute")) + 1)
                await tried_until(31, 0)
                await bot.shows(card, "Done")
            assert (provider.keys, len(bot.events("review"))) == ([patient.id] * 2, 1)
            shown, listed = [(await bot.ask(f"{verb} {patient.id}", DEV)).text for verb in ("show", "audit")]
            first, last, tries = map(
                int, re.search(r"(\d+)–(\d+)\.\* \*Not sent,\* in (\d+) tries", shown).groups()
            )
            assert (first, last) == (4, 3 + 2 * tries) and tries >= 6
            assert (shown.count("Not sent"), shown.count("used up")) == (1, 1)
            assert "Relaine could not reach the provider\n" in listed and "not_sent" not in listed
            assert "*2.00 USD* of 5.00 USD this hour" in (await bot.ask("spend", DEV)).text

            lost = await scene.agent.propose(**clip("outro"))
            await bot.click(BEN, card := await scene.card(lost), "Approve")
            await bot.shows(card, "Trying again")
            await tried_until(92, 0)
            lost = await scene.agent.wait(lost)
            assert (lost.status, lost.reason_code, charges(scene)) == ("expired", "not_sent", ["spent"])
            assert labels(await bot.shows(card, "Expired")) == ["Propose again"]
            assert await bot.faults() == []


async def test_only_an_idempotent_provider_is_sent_the_call_again_with_the_same_key(scene, agent):
    scene.provider.script = [answering(503)]
    proposal = await scene.approved(await agent.propose("render_clip_hd", {"clip": "intro"}))
    scene.bot.ahead = timedelta(seconds=2)
    await scene.ws.until(lambda: scene.bot.status(proposal.id) == "succeeded")
    assert (scene.provider.keys, charges(scene)) == ([proposal.id] * 2, ["spent"])
    assert [event["reason"] for event in scene.bot.events("claim")] == [None, "resent"]


async def test_a_kill_after_sending_is_in_doubt_and_is_not_sent_again(scene, agent):
    """Promise 3, with a real process."""
    proposal = await agent.propose(**clip("intro"))
    await scene.card(proposal)
    scene.provider.script = [lambda request: asyncio.Event().wait()]
    scene.bot.settings["port"] = scene.bot.running.port
    await scene.bot.stop()
    await scene.ws.until(lambda: not scene.ws.connections)
    process = await scene.bot.serve_forked()
    await scene.click(proposal)
    await scene.ws.until(lambda: scene.provider.bills)
    process.kill()
    await scene.bot.restart()

    ended = await agent.wait(proposal)
    assert (ended.status, ended.reason_code, charges(scene)) == ("in_doubt", "interrupted", ["reserved"])
    assert len(scene.provider.bills) == 1


async def test_a_new_destination_makes_an_open_proposal_stale(scene, agent):
    """Promise 2."""
    proposal = await agent.propose(**clip("intro"))
    scene.bot.config.write_text(scene.bot.config.read_text().replace("/clips", "/other"))
    await scene.restart()
    ended = await scene.approved(proposal)
    assert (ended.status, ended.reason_code, scene.provider.bills) == ("stale", "action_changed", [])


async def test_a_secret_that_the_provider_quotes_reaches_nobody(scene, agent, capfd):
    escaped = SECRET.replace("/", "\\/").replace("+", "\\u002B").replace("=", "\\u003d")
    in_url = quote(SECRET, safe="")
    nested = json.dumps(escaped)
    quoted = f'{{"sent": "Bearer {SECRET}", "json": "{escaped}", "url": "{in_url}", "nested": {nested}}}'
    basic = b64encode(f"relaine:{SECRET}".encode()).decode()
    encoded = {"message": f"Bad login {basic}", "hex": SECRET.encode().hex()}
    scene.provider.script = [answering(401, text=f"{quoted[:-1]}, {json.dumps(encoded)[1:]}")]
    ended = await scene.approved(await agent.propose(**clip("intro")))
    await scene.bot.settled()

    assert re.fullmatch(r"Bad login cmVsYWluZTp\[hidden\].?=*", ended.result["body"].pop("message"))
    assert ended.result["body"] == {"sent": "Bearer [hidden]"} | dict.fromkeys(
        ["json", "url", "nested", "hex"], "[hidden]"
    )
    stored = json.dumps([scene.bot.rows(f"SELECT * FROM {name}") for name in ("payloads", "links", "agents")])
    for text in (stored, repr(scene.ws.calls), *capfd.readouterr()):
        assert "9f+Zq7" not in text and basic not in text and agent.token not in text


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"], ids=["to answer", "to be found"])
async def test_a_slow_provider_holds_up_no_other_action(idle_bot, monkeypatch, host):
    answered, looked_up, look_up = asyncio.Event(), threading.Event(), socket.getaddrinfo

    async def answer_slowly(request):
        await answered.wait()
        return web.json_response({})

    def look_up_slowly(host, *arguments, **options):
        if "localhost" in str(host):
            looked_up.wait(20)
        return look_up("127.0.0.1", *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", look_up_slowly)
    async with AsyncExitStack() as stack:
        slow = await stack.enter_async_context(Provider().listening())
        url = slow.url.replace("127.0.0.1", host)
        config = f'{CONFIG}[actions.read_slowly]\nurl = "{url}"'
        scene = await stack.enter_async_context(staged(idle_bot, monkeypatch, config))
        slow.script = [answer_slowly] * 40
        calls = [{"action": "read_slowly", "params": {"n": n}} for n in range(40)]
        try:
            async with asyncio.timeout(10):
                held = await scene.agent.propose_batch("Slow", calls)
                await scene.ws.until(lambda: len(idle_bot.events("claim")) == 32)
                assert (await scene.approved(await scene.agent.propose(**clip("a")))).status == "succeeded"
            assert len(idle_bot.events("claim")) == 33
        finally:
            answered.set()
            looked_up.set()
        assert (await scene.agent.wait(held[-1])).status == "succeeded"
