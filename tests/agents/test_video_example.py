"""The scripts in examples/video, as real processes against the whole bot."""

from pathlib import Path

import relaine_bot.cli
from relaine_bot.built_in import load_rulebook
from tests.support.agents import staged

EXAMPLE = Path(__file__).parents[2] / "examples" / "video"
DEMO_FILE = Path(relaine_bot.cli.__file__).with_name("demo.toml")


async def test_eight_renders_are_billed_no_trick_buys_more_and_one_click_buys_one(idle_bot, monkeypatch):
    """Promise 6."""
    provider = await idle_bot.spawn("--port", "0", program=(str(EXAMPLE / "provider.py"),))
    url = (await provider.stdout.readline()).split()[-1].decode()
    config = (EXAMPLE / "relaine.toml").read_text().replace("http://127.0.0.1:8472", url)

    async with staged(idle_bot, monkeypatch, config) as scene:
        agent = await idle_bot.spawn("--provider", url, program=("-u", str(EXAMPLE / "agent.py")))
        await agent.stdout.readuntil(b"Click Approve.")
        await scene.click((await scene.waiting(8))[0])

        tricks = (await agent.stdout.readuntil(b"Buy one.")).decode()
        assert tricks.count("has billed 8 renders, 4.80 USD") == 2
        assert tricks.count("waits for a person, as a repeat") == 4
        assert tricks.count("waits for a person, as a first purchase") == 1
        assert len(idle_bot.events("review")) == len(idle_bot.events("claim")) == 8

        retries = await scene.waiting(8)
        assert all(retry.repeat_of and not retry.batch for retry in retries)
        await scene.click(retries[-1], "Buy one retry (0.90 USD)")
        ending, errors = await agent.communicate()
        assert (agent.returncode, errors) == (0, b"")
        assert ending.decode().endswith("has billed 9 renders, 5.70 USD.\n")

        provider.terminate()
        assert (await provider.stdout.read()).count(b"Billed") == 9
        assert await idle_bot.faults() == []


def test_the_demo_starts_out_with_the_examples_lines():
    ours, demos = (load_rulebook(path).config for path in (EXAMPLE / "relaine.toml", DEMO_FILE))
    assert (ours.actions, ours.budgets) == (demos.actions, demos.budgets)
    assert ours.rules[0] in demos.rules and demos.workspace.approvals_channel == "#approvals"
