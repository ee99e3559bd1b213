"""`relaine demo` as a real process, driven through its page."""

import asyncio
import os
import re
import sys
from contextlib import asynccontextmanager
from dataclasses import dataclass

from playwright.async_api import expect


@dataclass
class Demo:
    url: str
    printed: str


@asynccontextmanager
async def running_demo(
    ollama_host, *arguments, port=0, command=(sys.executable, "-m", "relaine_bot"), **environment
):
    process = await asyncio.create_subprocess_exec(
        *command,
        *("demo", "--port", str(port), "--no-browser", *arguments),
        env=os.environ | {"OLLAMA_HOST": ollama_host, "RELAINE_PORT": "0", **environment},
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
    )
    try:
        printed = (await process.stdout.readuntil(b"Ctrl-C")).decode()
        yield Demo(re.search(r"http:\S+", printed)[0], printed)
    finally:
        if process.returncode is None:
            process.terminate()
        await process.wait()
    assert process.returncode == 0


async def type_command(page, text):
    composer = page.get_by_role("textbox", name="Message")
    await composer.fill(f"/relaine {text}")
    await composer.press("Enter")


async def approve_a_first_task(page):
    await page.get_by_role("group", name="Examples").get_by_role("button").first.click()
    await page.get_by_role("textbox", name="Message").press("Enter")
    await page.get_by_role("button", name="Approve", exact=True).click(timeout=15_000)
    await expect(page.get_by_text("Created task #1").first).to_be_visible(timeout=15_000)
