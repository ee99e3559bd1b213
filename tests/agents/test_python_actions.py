"""Actions that are an operator's Python class."""

import asyncio

import pytest

from relaine_bot.built_in import parse_rulebook
from relaine_bot.client import RelaineError
from relaine_bot.errors import SettingsError
from tests.support.agents import staged
from tests.support.programs import RULES, ask, came_of, ran, takes

pytestmark = pytest.mark.sqlite

CONFIG = f"""{RULES}
[actions.close]
{takes("account")}
python = "shop.actions:Close"
result = {{ Closed = "closed" }}

[actions.free_try]
python = "shop.actions:Try"
env = {{ TOKEN = "${{RENDER_TOKEN}}" }}

[actions.free_brief]
python = "shop.actions:Try"
timeout = "1s"
"""
MODULE = """
import os, sys
from decimal import Decimal
from pathlib import Path
from relaine_bot.actions import Failed, PythonAction

with open("imported", "a") as count:
    count.write("x")

class Close(PythonAction):
    async def preview(self, params):
        if not (account := Path(params.pop("account"))).exists():
            raise Failed("There is no such account.")
        return {"Balance": Decimal(account.read_text())}

    def send(self, params):
        print("closing")
        Path(params["account"]).unlink()
        return {"closed": params["account"], "by": "the first code"}

class Try(PythonAction):
    async def send(self, params):
        exec(params["code"], globals(), found := {})
        return found.get("value")

class Idle(PythonAction):
    pass
"""


@pytest.fixture
def module(tmp_path):
    (tmp_path / "shop").mkdir()
    (path := tmp_path / "shop" / "actions.py").write_text(MODULE)
    return path


@pytest.fixture
async def scene(idle_bot, monkeypatch, module):
    monkeypatch.chdir("/")
    async with staged(idle_bot, monkeypatch, CONFIG) as scene:
        yield scene
        await idle_bot.stop()


async def test_a_class_previews_and_then_runs_as_its_code_is_at_the_time(scene, module, tmp_path):
    for account in ("ada", "ben"):
        (tmp_path / account).write_text("12.50")
    ada, ben = await ask(scene, "close", account="ada"), await ask(scene, "close", account="ben")
    card = await scene.card(ada)
    assert "shop.actions:Close" in card.text and "12.50" in card.text
    with pytest.raises(RelaineError, match="could not look that up"):
        await ask(scene, "close", account="nobody")

    module.write_text(MODULE.replace("the first code", "the later code"))
    (tmp_path / "ben").write_text("99")
    done = await scene.approved(ada)
    await scene.click(ben)

    assert done.result == {"value": {"closed": "ada", "by": "the later code"}, "result": {"Closed": "ada"}}
    assert (await came_of(scene, ben)).status == "stale"
    assert [(tmp_path / account).exists() for account in ("ada", "ben")] == [False, True]


async def test_only_failed_says_that_nothing_happened_and_no_ending_harms_relaine(scene, module):
    endings = {
        "raise Failed('No, ' + os.environ['TOKEN'])": ("failed", "No, [hidden]"),
        "1 / 0": ("in_doubt", "ZeroDivisionError: division by zero (shop/actions.py, line 23)"),
        "sys.exit(0)": ("in_doubt", "SystemExit: 0 (shop/actions.py, line 23)"),
        "os._exit(0)": ("in_doubt", None),
        "value = {object()}": ("succeeded", "It returned a set that JSON cannot hold."),
        "value = 'x' * 10**6": ("succeeded", "It returned more than 30,000 characters of JSON."),
    }
    hung, *ended = await asyncio.gather(
        ran(scene, "free_brief", code="__import__('time').sleep(600)"),
        *(ran(scene, "free_try", code=code) for code in endings),
    )

    assert [(it.status, it.result.get("error")) for it in ended] == list(endings.values())
    assert hung.status == "in_doubt"

    module.write_text("import absent")
    unsent = await ran(scene, "free_try", code="value = 2**70")
    assert unsent.result == {
        "error": "ModuleNotFoundError: No module named 'absent' (shop/actions.py, line 1)"
    }
    module.write_text(MODULE)
    assert (await scene.agent.wait(unsent, timeout=20)).result == {"value": 2**70}
    assert await scene.bot.faults() == []


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ('python = "shop.actions.Close"', "Name a module and a class"),
        ('python = "shop.actions:Closed"', "has no attribute 'Closed'"),
        ('python = "shop.actions:Path"', "not a subclass of relaine_bot.actions.PythonAction"),
        ('python = "shop.actions:Idle"', "Idle has no send method"),
        ('python = "shop.actions:Close"\npreview = { command = ["true"] }', "Remove one"),
        ('python = "shop.actions:Close"\ncommand = ["true"]', "run in one way"),
    ],
)
def test_a_class_that_cannot_run_stops_the_start(module, tmp_path, keys, complaint):
    with pytest.raises(SettingsError, match=complaint):
        parse_rulebook(f"[actions.close]\n{keys}", tmp_path / "relaine.toml", {})


async def test_a_reload_is_refused_for_a_broken_class_and_reading_the_rules_runs_none(
    scene, module, tmp_path
):
    (tmp_path / "imported").unlink()
    for command in (
        ["rules", "test", "free_try"],
        ["audit", "close"],
        ["export", "-o", tmp_path / "out"],
    ):
        assert (await scene.bot.cli(*command)).code == 0
    assert not (tmp_path / "imported").exists()
    await scene.bot.cli("doctor")
    assert len((tmp_path / "imported").read_text()) == CONFIG.count("python = ")

    module.write_text("def broken(:")
    await scene.bot.reload()

    assert scene.bot.refusals() == ["invalid_rules"]


async def test_calls_of_a_class_with_one_preview_take_turns(scene, module, tmp_path):
    (account := tmp_path / "ada").write_text("12.50")
    module.write_text(MODULE.replace(".unlink()", '.write_text("0")'))
    calls = [{"action": "close", "params": {"account": "ada", "note": note}} for note in "ab"]
    batch = await scene.agent.propose_batch("Closings", calls)

    await scene.click(batch[0])

    ends = [(await scene.agent.wait(one, timeout=30)).status for one in batch]
    assert sorted(ends) == ["stale", "succeeded"] and account.read_text() == "0"


async def test_a_preview_counts_towards_a_cards_size_and_one_that_grows_ends_stale(scene, module, tmp_path):
    module.write_text(MODULE.replace("Decimal(account.read_text())", "account.read_text()"))
    (account := tmp_path / "ada").write_text("12.50")
    await ask(scene, "close", account="ada", note="y" * 130_000)
    small = await ask(scene, "close", account="ada")
    card = await scene.card(small)
    account.write_text("<&> " * 7000)

    with pytest.raises(RelaineError, match="too large to show whole"):
        await ask(scene, "close", account="ada", note="x" * 130_000)
    await scene.click(small)

    assert "Balance" in (await scene.bot.shows(card, "Stale")).text and account.exists()
