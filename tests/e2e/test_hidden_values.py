"""A hidden value reaches the tool, and nothing else."""

import asyncio
import json
import sqlite3
import sys
from base64 import b64encode, encodebytes
from contextlib import closing
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import quote

import httpx
import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.tools import tool
from mcp.server import Server
from mcp.types import CallToolResult, TextContent

from relaine_bot.client import NoResult, Refused, guard
from relaine_bot.client.envelope import check_envelope
from relaine_bot.client.wire import Claimed
from relaine_bot.domain.scrubbing import Scrubber
from relaine_bot.evidence import CustodyFault
from relaine_bot.workspace import ADA, APPROVALS, BEN, CHLOE
from tests.gateway import sample_graph
from tests.gateway.sample_server import Sample
from tests.support.agents import staged
from tests.support.bot import Bot, id_of, labels
from tests.support.deciding import edit_and_approve
from tests.support.forms import next_view, opened, submitted
from tests.support.gateway import text_of, through
from tests.support.leaks import CORE, PLANTED, holds, sent_to_slack, stored

HIDE = 'hide = ["*PassWord*", "api_key"]'
CONFIG = f"""
[workspace]
approvals_channel = "#approvals"

[privacy]
{HIDE}

[[rules]]
action = "read_*"
effect = "allow"

[[rules]]
action = "*"
approvers = ["@finance"]
expires_after = "1h"

[actions.log_in]
url = "PROVIDER/sessions"
usage = "login {{user}} {{pin}}"
[actions.log_in.params]
required = ["user", "pin"]
properties.user = {{ type = "string" }}
properties.pin = {{ type = "string", maxLength = 400, writeOnly = true }}

[actions.read_tree.params]
properties = {{ keys = {{ items = {{ "$ref" = "#/$defs/key" }} }} }}
"$defs".key.anyOf = [{{ properties = {{ pem = {{ writeOnly = true }} }} }}, {{ type = "null" }}]
"""
USAGES = '["login {user} {pin}", "unlock {pin} {user}"]'
ECHO = "import sys; print(sys.argv[1]); open('got', 'a').write(sys.argv[1]); sys.exit(sys.argv[2] == 'fail')"
TAKES = """params.required = ["password", "how"]
params.properties = { password = { type = "string" }, how = { type = "string" } }"""
RUNNERS = f"""
[actions.read_by_http]
url = "PROVIDER/{{how}}/{{password}}"
{TAKES}

[actions.read_by_command]
command = ["{sys.executable}", "-Sc", "{ECHO}", "{{password}}", "{{how}}"]
preview = {{ command = ["echo", "{{password}}"] }}
{TAKES}

[actions.read_by_class]
python = "echoing:Echo"
{TAKES}

[actions.read_by_sql]
database = "sqlite:///tool.db"
sql = "INSERT INTO got VALUES (:password, :how) RETURNING password"
result = {{ given = "password" }}
receipts = true
preview = {{ sql = "SELECT :password AS given" }}
{TAKES}
"""
ECHOING = """
from relaine_bot.actions import Failed, PythonAction

class Echo(PythonAction):
    def send(self, params):
        open("got", "a").write(params["password"])
        if params["how"] == "fail":
            raise Failed(f"Refused {params!r}")
        return params
"""


def echoes(value):
    raw = value.encode()
    basic = b64encode(b"user:" + raw).decode()
    return {value: value, "said": f"{json.dumps(value)} {quote(value)} {raw.hex()} {basic}"}


def echoing(status):
    async def answer(request):
        return web.json_response(echoes(PLANTED), status=status)

    return answer


@pytest.fixture
async def scene(idle_bot, monkeypatch):
    async with staged(idle_bot, monkeypatch, CONFIG) as scene:
        yield scene


async def hide(scene, line):
    scene.bot.config.write_text(CONFIG.replace(HIDE, line).replace("PROVIDER", scene.provider.url))
    await scene.bot.reload()


async def through_each_runner(scene):
    scene.provider.script = [echoing(200), echoing(400)]
    for runner in ("http", "command", "class", "sql"):
        for how in ("work", "fail"):
            asked = await scene.agent.propose(f"read_by_{runner}", {"password": PLANTED, "how": how})
            ended = await scene.agent.wait(asked, timeout=30)
            assert (ended.status == "succeeded") == (how == "work"), ended
            assert "[hidden]" in str(ended.result) or (runner, how) == ("sql", "fail"), ended
            assert not holds(ended.model_dump_json())
    assert [path for path, _, _ in scene.provider.bills] == [f"/work/{PLANTED}", f"/fail/{PLANTED}"]
    assert Path("got").read_text() == PLANTED * 4
    with closing(sqlite3.connect("tool.db")) as theirs:
        assert theirs.execute("SELECT password FROM got").fetchall() == [(PLANTED,)]
        [receipt] = theirs.execute("SELECT output FROM relaine_receipts").fetchall()
        assert not holds(receipt)


async def through_an_agents_doors(scene):
    agent, got = scene.agent, []

    def connect(host: str, login: dict) -> dict:
        got.append(login["Password"])
        return echoes(login["Password"])

    @tool
    def read_vault(api_key: str) -> str:
        """Reads."""
        got.append(api_key)
        return api_key

    async def serve(context, params):
        got.append(params.arguments["api_key"])
        return CallToolResult(content=[TextContent(type="text", text=f"Bad key {got[-1]}")], is_error=True)

    guarded = guard(client=agent, key=lambda **_: "once", rationale=f"With {PLANTED}")(connect)
    running = asyncio.create_task(asyncio.to_thread(guarded, host="a", login={"Password": PLANTED}))
    edited = await edit_and_approve(scene, (await scene.waiting())[0], {"host": "b"})
    assert await running == echoes(PLANTED)

    async with sample_graph.opened(read_vault, client=agent) as graph:
        state = await graph.ainvoke(
            sample_graph.asking(("read_vault", {"api_key": PLANTED})), sample_graph.THREAD
        )
    assert state["messages"][-1].content == PLANTED
    async with through(agent, SimpleNamespace(server=Server("echoing", on_call_tool=serve))) as client:
        assert PLANTED in text_of(await client.call_tool("read_keys", {"api_key": PLANTED}))

    retry = await agent.report_findings(
        edited, f"{PLANTED} was refused", retry={"login": {"password": PLANTED}}
    )
    await scene.approved(retry)
    got.append((await agent.claim(retry.id)).params["login"]["password"])
    await agent.report(retry, ok=False, output=echoes(PLANTED))

    calls = [{"action": "log_in", "params": {"user": user, "pin": PLANTED}} for user in "ab"]
    batch = await agent.propose_batch(f"Try {PLANTED}", calls, key="both")
    await scene.click(batch[0])
    await asyncio.gather(*(agent.wait(each, timeout=20) for each in batch))

    for refused in (
        agent.propose("log_in", {"user": "a", "pin": PLANTED * 30}),
        agent.propose("log_in", {"user": "a", "pin": [PLANTED]}),
        agent.propose_text(f"login ada {CORE}"),
    ):
        with pytest.raises(Refused) as refusal:
            await refused
        assert not holds(refusal.value)
    assert got == [PLANTED] * 4


async def through_a_persons_doors(scene):
    bot, ws = scene.bot, scene.ws
    form = await next_view(bot, ADA, ws.command(ADA, APPROVALS, f"please set my PIN to {CORE}"))
    assert "not stored" in form.text
    by_form = await submitted(bot, ADA, form, {"user": "ada", "pin": PLANTED, "form:why": f"It is {PLANTED}"})
    by_words = await bot.propose(f"login ada2 {CORE}")
    for card in (by_form, by_words):
        assert "Hidden" in card.text
        scene.provider.script = [echoing(200)] if card is by_form else []
        await bot.approve(card)
        await bot.ask(f"audit {id_of(card)}")


async def test_a_planted_value_reaches_each_tool_and_no_byte_besides(idle_bot, monkeypatch, capfd):
    Path("echoing.py").write_text(ECHOING)
    with closing(sqlite3.connect("tool.db")) as theirs:
        theirs.execute("CREATE TABLE got (password, how CHECK (how = 'work'))")
    async with staged(idle_bot, monkeypatch, CONFIG + RUNNERS) as scene:
        bot = scene.bot
        await through_each_runner(scene)
        await through_an_agents_doors(scene)
        await through_a_persons_doors(scene)
        assert [body["pin"] for _, _, body in scene.provider.bills[2:]] == [PLANTED] * 3 + [CORE]
        assert scene.count("hidden_values") == 0

        await scene.card(await scene.agent.propose("waits", {"password": PLANTED}))
        await bot.settled()
        found = stored(bot) | sent_to_slack(scene.ws)
        found["metrics"] = (await scene.agent.http.get("/metrics")).text
        for command, name in (
            ("backup", "copy.db"),
            *(("export", f"all.{it}") for it in ("jsonl", "csv", "html")),
        ):
            finished = await bot.cli(command, "--output", name)
            assert finished.code == 0, finished
            found[name] = Path(name).read_bytes()
        found["log"] = "".join(capfd.readouterr())

        assert [where for where, content in found.items() if holds(content)] == []
        assert "propose" in found["log"]
        assert await bot.faults() == []
        with closing(sqlite3.connect("copy.db")) as backup:
            assert backup.execute("SELECT * FROM hidden_values").fetchall() == []


@pytest.mark.sqlite
async def test_only_the_operator_hides_and_no_hash_repeats(scene):
    agent = scene.agent
    params = {"keys": [None, {"name": "one", "pem": "1234"}], "old_password": None, "pem": "shown"}
    tree = await agent.propose("read_tree", params)
    assert tree.hidden == [["keys", 1, "pem"]]

    first, joined, other = [await agent.propose("pay", {"password": word}) for word in ("12", "12", "13")]
    elsewhere = await agent.propose("tip", {"password": "12"})
    assert first.id == joined.id != other.id
    assert first.params != elsewhere.params
    # Nothing that is signed tells two passwords apart, bar the salted hash.
    said = [(await scene.bot.running.gate.ledger.get(it.id)).first.statement for it in (first, other)]
    assert said[0] == said[1]

    old = await scene.bot.cli("export", first.id, "--format", "v1", "--output", "old.jsonl")
    assert old.code == 2 and "has a hidden value" in old.err

    keyed = await agent.propose("pay", {"password": "14"}, key="k")
    await hide(scene, "")
    assert (await agent.propose("pay", {"password": "14"}, key="k")).id == keyed.id
    with pytest.raises(Refused, match="other content"):
        await agent.propose("pay", {"password": "15"}, key="k")
    with pytest.raises(Refused, match="Only Relaine may write"):
        await agent.propose("pay", {"to": [first.params["password"]]})


@pytest.mark.sqlite
async def test_a_client_that_cannot_take_hidden_values_is_refused_before_anyone_is_asked(scene):
    for path, more in (("proposals", {}), ("claims", {"nonce": "0" * 32})):
        answer = await scene.agent.post(path, {"action": "pay", "params": {"api_key": "k"}, **more})
        assert answer.status_code == 422
        assert "api_key" in answer.text and "Upgrade" in answer.text
    assert scene.count("proposals") == 0

    allowed = await scene.agent.propose("read_it", {"api_key": "right"})
    claim = {"fingerprint": allowed.fingerprint, "nonce": "0" * 32}
    assert (await scene.agent.post(f"proposals/{allowed.id}/claim", claim)).status_code == 422
    scene.agent.http.headers = httpx.Headers({**scene.agent.http.headers, "Relaine-Format": "v2"})
    claimed = Claimed(**(await scene.agent.post(f"proposals/{allowed.id}/claim", claim)).json())
    check_envelope(allowed, claimed, "0" * 32, None)
    for forged in ({"params": {"api_key": "wrong"}}, {"params": allowed.params, "salts": []}):
        with pytest.raises(CustodyFault):
            check_envelope(allowed, claimed.model_copy(update=forged), "0" * 32, None)


@pytest.mark.sqlite
async def test_an_edit_keeps_a_hidden_value_in_its_place_and_says_so(scene):
    bot = scene.bot
    asked = await scene.agent.propose(
        "log_in", {"user": "ada", "pin": PLANTED, "more": {"password": "inner"}}
    )
    await hide(scene, "")
    form = await opened(bot, BEN, await scene.card(asked), "Edit")
    assert not holds(form.content_json) and "inner" not in form.content_json

    moved = await scene.ws.submit(BEN, form, {"more": json.dumps({"shown": asked.params["pin"]})})
    assert "Only Relaine may write" in str(moved)
    kept = await submitted(bot, BEN, form, {"user": "eve", "form:why": "Is it inner?"})
    assert "Is it inner?" in kept.text
    assert "given before the edit" in kept.text
    retyped = await submitted(bot, BEN, await opened(bot, BEN, kept, "Edit"), {"pin": "a new one"})
    assert "a new one" not in retyped.text
    await bot.approve(retyped, CHLOE)
    assert scene.provider.bills[0][2] == {"user": "eve", "pin": "a new one", "more": {"password": "inner"}}


async def test_a_value_survives_a_rotation_and_nothing_runs_without_it(scene):
    bot, agent = scene.bot, scene.agent
    sound, gone, swapped = [await agent.propose("log_in", {"user": "ada", "pin": pin}) for pin in "abc"]
    agents_own, late = [await agent.propose(name, {"password": "d"}) for name in ("read_it", "pay")]
    card, _ = await scene.card(gone), await scene.card(late)
    bot.settings["port"] = bot.running.port
    await bot.stop()
    assert (await bot.cli("keys", "rotate")).code == 0
    await bot.tamper(
        f"DELETE FROM hidden_values WHERE proposal_id IN ('{gone.id}', '{agents_own.id}');"
        "UPDATE hidden_values SET sealed = "
        f"(SELECT sealed FROM hidden_values WHERE proposal_id = '{sound.id}')"
        f" WHERE proposal_id = '{swapped.id}'"
    )
    await bot.start()

    ended = [await scene.approved(each) for each in (sound, gone, swapped)]
    assert [it.reason_code for it in ended] == [None, "hidden_value_lost", "hidden_value_lost"]
    assert [body["pin"] for _, _, body in scene.provider.bills] == ["a"]
    await bot.shows(card, "gone or was altered")
    with pytest.raises(NoResult, match="gone or was altered"):
        await agent.run(agents_own, pytest.fail)

    expiring = await agent.propose("log_in", {"user": "ada", "pin": "e"})
    card = await scene.card(expiring)
    bot.ahead += timedelta(hours=2)
    card = await bot.shows(card, "erased")
    assert "Propose again" not in labels(card)
    await agent.wait(late, timeout=10)
    assert scene.count("hidden_values") == 0


@pytest.mark.sqlite
async def test_a_rule_or_a_subject_that_needs_a_hidden_value_is_a_mistake(idle_bot):
    for text in (
        '[[rules]]\naction = "*"\nwhen = "params.login.Password == \'x\'"\neffect = "deny"',
        '[actions.buy]\ncost = "1 USD"\nsubject = ["api_key"]',
    ):
        idle_bot.config.write_text(f"[privacy]\n{HIDE}\n{text}\n")
        with pytest.raises(Exception, match="is hidden"):
            await idle_bot.start()


@pytest.mark.sqlite
async def test_the_gateway_forwards_a_kept_value_after_an_edit_and_does_not_call_it_changed(scene):
    sample = Sample()
    await hide(scene, 'hide = ["body"]')
    async with through(scene.agent, sample) as client:
        calling = asyncio.create_task(client.call_tool("send", {"to": "ada", "body": PLANTED}))
        await edit_and_approve(scene, (await scene.waiting())[0], {"to": "eve"})
        result = await calling
    assert not result.is_error
    assert 'approving it: to is now "eve".' in text_of(result)


@pytest.mark.sqlite
async def test_a_result_that_comes_after_the_value_was_erased_is_not_kept(scene):
    asked = await scene.agent.propose("read_it", {"api_key": PLANTED})
    await scene.agent.claim(asked)
    await scene.agent.report(asked, ok=None)
    await scene.click(asked, "It did not happen")
    await scene.ws.until(lambda: scene.bot.status(asked.id) == "failed")
    await scene.agent.report(asked, ok=True, output=PLANTED)
    assert scene.bot.events("late_result")
    assert not any(map(holds, stored(scene.bot).values()))


@given(st.text("abcXYZ019-_/+=", min_size=16, max_size=40), st.integers(8, 15))
def test_what_a_cut_leaves_of_a_value_is_scrubbed(value, kept):
    scrubbed = Scrubber([value])
    assert scrubbed(f"said: {value[:kept]}…") == "said: [hidden]"
    assert scrubbed([f"{value[-kept:]} end"]) == ["[hidden] end"]


def test_a_value_is_scrubbed_however_its_escapes_are_mixed_and_its_lines_are_wrapped():
    value = "/key+" + "???~~~" * 10 + "%41&="
    digits, wrapped = b64encode(value.encode()).decode(), encodebytes(value.encode()).decode().strip()
    echoes = [
        value.replace("/", "\\/").replace("+", "\\u002B"),
        value.replace("+", "&#x2b;").replace("%", "%25").replace("&=", "&amp;&#61;"),
        digits.replace("/", "\\/"),
        quote(digits),
        wrapped,
        json.dumps(wrapped)[1:-1],
    ]
    scrubbed = Scrubber([value, "key+"])
    assert [scrubbed(f"100%\n{echo}\n\\o/") for echo in echoes] == ["100%\n[hidden]\n\\o/"] * len(echoes)
    assert Scrubber(["pass\\=w/rd"])("pass\\\\%3Dw\\/rd") == "[hidden]"


def test_a_short_value_is_scrubbed_only_where_it_stands_alone():
    assert Scrubber(["id", 12])({"said": "id, idle, 12, 123", "n": 12}) == {
        "said": "[hidden], idle, [hidden], 123",
        "n": "[hidden]",
    }


async def test_a_waiting_value_moves_to_postgresql(ws, tmp_path, dead_address, postgres, monkeypatch):
    bot = Bot(ws, tmp_path, ollama_host=dead_address)
    with postgres.new_database() as server:
        async with staged(bot, monkeypatch, CONFIG) as scene:
            try:
                asked = await scene.agent.propose("log_in", {"user": "ada", "pin": PLANTED})
                await bot.settled()
                port = bot.running.port
                await bot.stop()
                assert (await bot.cli("database", "move", database_url=server.url)).code == 0
                await bot.start(database_url=server.url, port=port)
                assert (await scene.approved(asked)).status == "succeeded"
                assert scene.provider.bills[0][2]["pin"] == PLANTED
            finally:
                await bot.stop()


@pytest.mark.sqlite
async def test_words_whose_hidden_value_is_in_doubt_get_the_form(scene):
    bot, ws = scene.bot, scene.ws
    bot.config.write_text(bot.config.read_text().replace('"login {user} {pin}"', USAGES))
    await bot.reload()
    for text in (
        f"please login ada {CORE}",
        f"logn ada {CORE} now please",
        # Slack's marks may be part of it, and nobody could see that they had been dropped.
        f"login ada _{CORE}_",
        f"unlock correct {CORE} ada",
    ):
        assert "not stored" in (await next_view(bot, ADA, ws.command(ADA, APPROVALS, text))).text, text
    assert scene.count("proposals") == 0
    assert "Ada L" in (await bot.propose(f'unlock {CORE} "Ada L"')).text
    assert not any(map(holds, (stored(bot) | sent_to_slack(ws)).values()))


async def test_a_waiting_value_outlives_a_recovery_and_runs_on_another_replica(scene):
    bot = scene.bot
    asked = await scene.agent.propose("log_in", {"user": "ada", "pin": PLANTED})
    card = await scene.card(asked)
    await bot.settled()
    await bot.stop()
    (bot.data / "keys" / "review.key").unlink()
    assert (await bot.cli("keys", "recover")).code == 0
    await bot.serve()

    await bot.ws.click(BEN, card, "Approve")
    await bot.shows(card, "Done")
    assert scene.provider.bills[0][2]["pin"] == PLANTED and scene.count("hidden_values") == 0


@pytest.mark.sqlite
@pytest.mark.parametrize("loss", ["execution.key", "database"])
async def test_nothing_runs_whose_value_went_with_a_key_or_a_database(scene, loss):
    bot = scene.bot
    asked = await scene.agent.propose("log_in", {"user": "ada", "pin": PLANTED})
    card = await scene.card(asked)
    await bot.settled()
    await bot.stop()
    if loss == "database":
        assert (await bot.cli("backup", "--output", "copy.db")).code == 0
        assert (await bot.cli("restore", "copy.db")).code == 0
    else:
        (bot.data / "keys" / loss).unlink()
        assert (await bot.cli("keys", "recover")).code == 0
    await bot.start()

    await bot.ws.click(BEN, card, "Approve")
    assert "Propose again" not in labels(await bot.shows(card, "erased"))
    assert not scene.provider.bills and scene.count("hidden_values") == 0 and await bot.faults() == []
