"""The package works from outside the checkout, and with its released version. These install, so run apart."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.agents import CONFIG, staged
from tests.support.browser import page as page
from tests.support.deciding import edit_and_approve
from tests.support.demo import approve_a_first_task, running_demo
from tests.support.released import PROJECT, released_cli
from tests.support.released import released as released

RELEASED_AGENT = PROJECT / "tests" / "support" / "released_agent.py"
NEW_KINDS = """
[actions.restart]
command = ["echo", "restarted"]

[actions.reship]
method = "PUT"
url = "PROVIDER/orders/{order}"
params = { required = ["order"] }
preview = { command = ["cat", "state.txt"] }
result = { Video = "video" }
"""

pytestmark = [pytest.mark.install, pytest.mark.timeout(600)]


def wheel(folder):
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, PROJECT], check=True)
    return next(folder.glob("*.whl"))


def git_url(folder):
    return f"git+{PROJECT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
async def test_the_demo_works_from_a_fresh_install(page, tmp_path, dead_address, source):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    programs = tmp_path / "venv" / "bin"
    pins = PROJECT / "constraints.txt"
    subprocess.run([programs / "pip", "install", "-q", "-c", pins, source(tmp_path / "dist")], check=True)

    async with running_demo(dead_address, command=[programs / "relaine"]) as demo:
        await page.goto(demo.url)
        await approve_a_first_task(page)


@pytest.fixture
async def scene(idle_bot, monkeypatch, tmp_path):
    async with staged(idle_bot, monkeypatch, CONFIG + NEW_KINDS) as scene:
        (tmp_path / "trust.json").write_text((await idle_bot.cli("keys", "show")).out)
        monkeypatch.setenv("RELAINE_TRUST", str(tmp_path / "trust.json"))
        yield scene


async def test_the_released_client_runs_an_approved_an_edited_and_an_allowed_call(
    scene, released, monkeypatch
):
    monkeypatch.setenv("PYTHONPATH", str(released))
    agent = await scene.bot.spawn("pay=1", "tip=2", "read_total=3", program=["-P", RELEASED_AGENT])

    [approved] = await scene.waiting()
    await scene.click(approved)
    [to_edit] = await scene.waiting()
    await edit_and_approve(scene, to_edit, {"amount": "20"})
    out, err = await agent.communicate()

    assert (agent.returncode, err) == (0, b"")
    told = json.loads(out)
    assert told["results"] == [2, 40, 6]
    assert all(Path(file).is_relative_to(released) for file in told["files"])
    done = await scene.agent.proposals("succeeded")
    assert {call.action: call.result for call in done} == {"pay": 2, "tip": 40, "read_total": 6}


async def test_the_released_client_takes_a_call_that_rfc_8785_would_change_bar_a_large_number(
    scene, released, monkeypatch
):
    monkeypatch.setenv("PYTHONPATH", str(released))
    agent = await scene.bot.spawn("pay=1", "tip=2", program=["-P", RELEASED_AGENT])

    paid = await edit_and_approve(scene, (await scene.waiting())[0], {"amount": "3.0"})
    tip = await edit_and_approve(scene, (await scene.waiting())[0], {"amount": str(2**53)})
    _, err = await agent.communicate()

    assert (repr(paid.params), (await scene.agent.get(paid)).result) == ("{'amount': 3.0}", 6)
    assert b"Upgrade Relaine's client" in err and scene.bot.status(tip.id) == "approved"


async def test_the_released_client_runs_the_call_that_gave_a_grant_and_those_it_covers(
    scene, released, monkeypatch
):
    rule = '[[rules]]\naction = "pay"\napprovers = ["@finance"]\ngrant = { max = "1h", calls = 2 }\n'
    scene.bot.config.write_text(rule + scene.bot.config.read_text())
    await scene.bot.reload()
    monkeypatch.setenv("PYTHONPATH", str(released))
    agent = await scene.bot.spawn("pay=1", "pay=2", "pay=3", program=["-P", RELEASED_AGENT])

    await scene.fill_in((await scene.waiting())[0], "Approve similar", {})
    out, err = await agent.communicate()

    assert (agent.returncode, err, json.loads(out)["results"]) == (0, b"", [2, 4, 6])


async def test_the_released_verifier_accepts_an_export_in_its_format(scene, released, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(released))
    agent = await scene.bot.spawn("pay=1", "read_total=3", program=["-P", RELEASED_AGENT])
    await scene.click((await scene.waiting())[0])
    await agent.communicate()
    exported = await scene.bot.cli("export", "--format", "v1", "--output", "old.jsonl")
    assert exported.code == 0, exported

    verified = await released_cli(scene.bot, released, "verify", "old.jsonl", "--json", data_dir="nowhere")

    assert verified.code == 0 and json.loads(verified.out)["proposals"] == 2, verified


async def test_the_released_client_follows_a_call_that_a_new_runner_makes(scene, released, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(released))
    agent = await scene.bot.spawn("restart", program=["-P", RELEASED_AGENT])

    await scene.click((await scene.waiting())[0])
    out, err = await agent.communicate()

    assert (agent.returncode, err) == (0, b"")
    assert json.loads(out)["results"] == [{"exit": 0, "lines": ["restarted"]}]


async def test_the_released_client_lists_a_question_among_its_proposals(scene, released, monkeypatch):
    await scene.agent.post("questions", {"question": "Which region?", "choices": ["eu"]})
    [question] = await scene.waiting()
    await scene.approved(question, "Answer")
    monkeypatch.setenv("PYTHONPATH", str(released))
    listing = "from relaine_bot.client import Client; print(Client().proposals()[0].result['answer'])"

    assert await (await scene.bot.spawn(program=["-P", "-c", listing])).communicate() == (b"eu\n", b"")


async def test_the_released_client_is_refused_a_call_with_a_hidden_value(scene, released, monkeypatch):
    scene.bot.config.write_text('[privacy]\nhide = ["amount"]\n')
    await scene.bot.reload()
    monkeypatch.setenv("PYTHONPATH", str(released))
    _, err = await (await scene.bot.spawn("pay=1", program=["-P", RELEASED_AGENT])).communicate()

    assert b"The operator hides amount" in err
    assert scene.count("proposals") == 0


async def test_the_released_client_spends_no_approval_that_it_could_not_read(scene, released, monkeypatch):
    named = await scene.agent.propose("read_total", on_behalf_of="U0SOMEONE")
    monkeypatch.setenv("PYTHONPATH", str(released))
    running = f"from relaine_bot.client import Client; it = Client(); it.run(it.get('{named.id}'), print)"

    out, err = await (await scene.bot.spawn(program=["-P", "-c", running])).communicate()

    assert (out, scene.bot.status(named.id)) == (b"", "approved")
    assert b"on someone's behalf" in err and b"Relaine-Format: v2" in err


async def test_the_released_client_gets_an_error_for_an_erased_result(scene, released, monkeypatch):
    call = await scene.agent.propose("read_total")
    await scene.agent.run(call, lambda _: 6)
    assert (await scene.bot.cli("erase", call.id, "--yes")).code == 0
    monkeypatch.setenv("PYTHONPATH", str(released))
    running = f"from relaine_bot.client import Client; it = Client(); print(it.run(it.get('{call.id}')))"

    out, err = await (await scene.bot.spawn(program=["-P", "-c", running])).communicate()

    assert out == b"" and f"NoResult: {call.id} has already run".encode() in err


async def test_an_export_as_v1_is_verified_by_the_released_verifier_or_refused_by_name(
    scene, released, tmp_path
):
    (tmp_path / "state.txt").write_text("packed")
    done = await scene.approved(await scene.agent.propose("reship", {"order": "A"}))
    stale = await scene.agent.propose("reship", {"order": "B"})
    (tmp_path / "state.txt").write_text("sent")
    assert (done.status, (await scene.approved(stale)).status) == ("succeeded", "stale")

    refused = await scene.bot.cli("export", "--format", "v1", "--output", "old.jsonl")
    assert refused.code == 2 and f"cannot hold {stale.id}, which went stale" in refused.err
    refused = await scene.bot.cli("export", done.id, "--format", "v1", "--output", "old.jsonl")
    assert refused.code == 2 and "which is salted" in refused.err
    plain = (await scene.agent.post("proposals", {"action": "read_total"})).json()["id"]
    assert (await scene.bot.cli("export", plain, "--format", "v1", "--output", "old.jsonl")).code == 0
    verified = await released_cli(scene.bot, released, "verify", "old.jsonl", "--json", data_dir="nowhere")
    assert verified.code == 0 and json.loads(verified.out)["proposals"] == 1, verified
