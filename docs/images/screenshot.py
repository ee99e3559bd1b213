"""Makes demo.png, the README's picture. From the project's folder: python -m docs.images.screenshot"""

import asyncio
import shutil
import socket
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.async_api import async_playwright, expect

from tests.support.browser import OFFLINE_FLAGS, find_browser
from tests.support.demo import running_demo, type_command

SHOP = Path(__file__).parents[2] / "examples" / "shop"


async def photograph(url: str) -> None:
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=find_browser(), args=OFFLINE_FLAGS)
        page = await browser.new_page(viewport={"width": 1180, "height": 780}, locale="en-GB")
        await page.goto(url)
        await type_command(page, "refund A-1042 25")
        await expect(page.get_by_role("button", name="Approve", exact=True)).to_be_visible(timeout=30_000)
        await page.get_by_role("radio", name="Ben").check()
        await expect(page.get_by_text("You are Ben")).to_be_visible()
        await page.screenshot(path=Path(__file__).with_name("demo.png"), animations="disabled")


async def main() -> None:
    with TemporaryDirectory() as folder, socket.socket() as no_model:
        no_model.bind(("127.0.0.1", 0))
        ollama = f"http://127.0.0.1:{no_model.getsockname()[1]}"
        shop = shutil.copytree(SHOP, f"{folder}/shop", ignore=shutil.ignore_patterns("*.db*", "*.sock"))
        arguments = ("--config", f"{shop}/relaine.toml", "--", sys.executable, f"{shop}/services.py", "up")
        async with running_demo(ollama, *arguments, RELAINE_DATA_DIR=folder) as demo:
            await photograph(demo.url)


if __name__ == "__main__":
    asyncio.run(main())
