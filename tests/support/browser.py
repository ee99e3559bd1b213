"""A real browser for tests of the local workspace's page."""

import os
import shutil

import pytest
import pytest_asyncio

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
# The browser has no business with anything but the test's own server.
OFFLINE_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]


def find_browser():
    chosen = os.environ.get("RELAINE_TEST_BROWSER")
    if chosen:
        return shutil.which(chosen) or pytest.skip(f"needs the browser in RELAINE_TEST_BROWSER: {chosen}")
    found = next(filter(None, map(shutil.which, BROWSERS)), None)
    return found or pytest.skip(f"needs a browser: one of {', '.join(BROWSERS)}, or RELAINE_TEST_BROWSER")


@pytest_asyncio.fixture
async def page():
    """A Playwright page. An uncaught JavaScript error fails the test."""
    api = pytest.importorskip("playwright.async_api", reason="needs the playwright package")
    executable = find_browser()
    async with api.async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=executable, args=OFFLINE_FLAGS)
        tab = await browser.new_page(viewport={"width": 1280, "height": 800}, locale="en-GB")
        tab.set_default_timeout(15_000)
        errors = []
        tab.on("pageerror", lambda error: errors.append(error))
        yield tab
        await browser.close()
    assert not errors
