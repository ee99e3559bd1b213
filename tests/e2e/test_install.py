"""The package works from outside the checkout. These download its dependencies, so they run apart."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.browser import page as page
from tests.support.demo import approve_a_first_task, running_demo

PROJECT = Path(__file__).parents[2]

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
