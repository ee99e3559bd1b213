"""examples/tax_return, as real processes against the whole bot."""

import json
from pathlib import Path

import pytest

from relaine_bot.cli.agent_keys import change_key
from relaine_bot.workspace import APPROVALS, AUDIT, BEN

EXAMPLE = Path(__file__).parents[2] / "examples" / "tax_return"

pytestmark = pytest.mark.sqlite


async def test_it_files_a_reviewed_return_and_nothing_once_a_figure_has_changed(idle_bot, ws, monkeypatch):
    bot, filed = idle_bot, Path("data/tax_return.json")
    await bot.start(config=EXAMPLE / "relaine.toml")
    # The example's commands look in the demo's folder. Each takes a second, so two keys are made from here.
    (bot.data / "demo").symlink_to(bot.data)
    (keys := bot.data / "tax_return").mkdir()
    monkeypatch.setenv("RELAINE_DATA_DIR", str(bot.data))
    for name in ("extractor", "calculator"):
        await change_key(name, keys / f"{name}.key", None, replace=False, revoke=False, demo=False)

    async def run(*switches):
        return await bot.spawn(*switches, program=(str(EXAMPLE / "run.py"),), port=bot.running.port)

    out, err = await (tampered := await run("--tamper")).communicate()
    assert b"link 2 (calculator): its payload is not the one that was signed" in err
    assert tampered.returncode == 1 and out.endswith(b"Nothing was filed.\n")
    await ws.until(lambda: any("Link 2 (calculator)" in told.text for told in ws.messages(AUDIT)))
    assert not filed.exists() and ws.messages(APPROVALS) == []

    honest = await run()
    [card] = await ws.until(lambda: ws.messages(APPROVALS), timeout=60)
    assert all(words in card.text for words in ("extractor", "Work out the tax", "Penny Placeholder"))
    await bot.click(BEN, card, "Approve")
    out, err = await honest.communicate()

    assert (honest.returncode, err) == (0, b"")
    assert json.loads(filed.read_text())["to_pay"] == 1000
    assert (
        out.decode().splitlines()[-5:] == (EXAMPLE / "README.md").read_text().split("```")[3].splitlines()[1:]
    )
    assert await bot.faults() == []
