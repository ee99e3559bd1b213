"""What a newcomer does first, in a real browser, with no Slack account and no model."""

import asyncio
import json
import subprocess
import sys
from urllib.parse import urlsplit

from playwright.async_api import expect

from relaine_bot.cli.demo import prepare_model
from relaine_bot.settings import Settings
from tests.support.browser import page as page
from tests.support.demo import approve_a_first_task, running_demo, type_command
from tests.support.model import faulty_ollama as faulty_ollama


async def test_the_demo_reaches_an_approved_task_and_keeps_it_across_a_restart(page, dead_address, tmp_path):
    async with running_demo(dead_address) as demo:
        assert "No model" in demo.printed and "ollama pull gpt-oss:20b" in demo.printed
        assert "Agents use port " in demo.printed and "port 0," not in demo.printed
        await page.goto(demo.url)
        await approve_a_first_task(page)
        await type_command(page, "done #1")
        await expect(page.get_by_role("button", name="Approve", exact=True)).to_be_visible()
        await page.get_by_role("radio", name="Ben").check()
        await page.get_by_role("navigation").get_by_text("Home").click()
        await expect(page.locator("#home")).to_contain_text("Waiting for you")

    # The page stays open on Home, which has to be drawn again with nobody asking.
    async with running_demo(dead_address, port=urlsplit(demo.url).port):
        await expect(page.get_by_role("status")).to_be_hidden(timeout=15_000)
        await page.get_by_role("button", name="Approve", exact=True).click()
        await expect(page.get_by_text("Updated task #1").first).to_be_visible()

    listed = subprocess.check_output([sys.executable, "-m", "relaine_bot", "tasks", "--demo", "--json"])
    assert [task["status"] for task in json.loads(listed)] == ["done"]
    assert [path.name for path in (tmp_path / "data").iterdir()] == ["demo"]


async def test_the_demo_downloads_a_missing_model_only_when_told_to(faulty_ollama, monkeypatch, capsys):
    faulty_ollama.fault, faulty_ollama.name = "missing", "gpt-oss:20b"
    layer = {"status": "pulling", "digest": "sha256:1", "total": 2_000_000}
    faulty_ollama.download = [
        layer | {"completed": 0},
        layer | {"completed": 2_000_000},
        {"status": "success"},
    ]
    settings = Settings(ollama_host=faulty_ollama.host)
    answers = iter(["n\n", "y\n"])

    class Terminal:
        isatty = staticmethod(lambda: True)
        readline = staticmethod(lambda: next(answers))

    monkeypatch.setattr(sys, "stdin", Terminal())

    assert "ollama pull" in await asyncio.to_thread(prepare_model, settings)
    assert faulty_ollama.fault == "missing" and "14 GB" in capsys.readouterr().out
    assert await asyncio.to_thread(prepare_model, settings) is None
    assert faulty_ollama.fault is None and "2.0/2.0 MB" in capsys.readouterr().out
