"""The released version, installed beside this one. Its dependencies are this environment's."""

import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.bot import Finished

PROJECT = Path(__file__).parents[2]
RELEASED = "af49b5a"


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """A folder with the released package alone."""
    folder = tmp_path_factory.mktemp("released")
    archive, target = folder / "source.tar.gz", folder / "installed"
    subprocess.run(["git", "-C", PROJECT, "archive", "--prefix=source/", "-o", archive, RELEASED], check=True)
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", target, archive]
    subprocess.run(install, check=True)
    return target


def released_manifest():
    return yaml.safe_load(subprocess.check_output(["git", "-C", PROJECT, "show", f"{RELEASED}:manifest.yml"]))


async def spawn_released(bot, released, *arguments, **changes):
    """`bot.cli` will not do: it forks a process that has already imported this version."""
    start = f"import sys; sys.path.insert(0, {str(released)!r}); from relaine_bot.cli import main; main()"
    return await bot.spawn(*arguments, program=["-P", "-c", start], **changes)


async def released_cli(bot, released, *arguments, **changes):
    process = await spawn_released(bot, released, *arguments, **changes)
    out, err = await process.communicate()
    return Finished(process.returncode, out.decode(), err.decode())
