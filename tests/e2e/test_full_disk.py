"""A real process whose disk is full, or whose standard streams are full, closed or unread."""

import fcntl
import json
import os
import resource
import socket

import aiohttp
import pytest

from relaine_bot.workspace import BEN
from tests.support.streams import exit_code, started

pytestmark = pytest.mark.sqlite


@pytest.mark.parametrize("path", ["/dev/full", None], ids=["full", "closed"])
async def test_a_log_that_cannot_be_written_holds_nothing_up(idle_bot, ws, path):
    with started(idle_bot, "serve", stderr=path) as process:
        await ws.until(lambda: ws.connections or not process.is_alive(), timeout=60)
        await idle_bot.add_task()
        process.terminate()
        assert await exit_code(process) == 0


async def test_a_log_that_nobody_reads_holds_nothing_up_and_catches_up(idle_bot, ws, tmp_path):
    os.mkfifo(pipe := tmp_path / "log")
    with pipe.open("r+b", buffering=0) as log, started(idle_bot, "serve", stderr=pipe) as process:
        log.write(b"\n" * fcntl.fcntl(log, fcntl.F_GETPIPE_SZ))
        await ws.until(lambda: ws.connections or not process.is_alive(), timeout=60)
        await idle_bot.add_task()

        os.set_blocking(log.fileno(), False)
        read = bytearray()
        await ws.until(lambda: read.extend(log.read(65536) or b"") or b'"execute"' in read)
    assert "started" in [json.loads(line)["event"] for line in read.split(b"\n")[:-1] if line]


async def test_a_full_data_disk_is_told_and_loses_nothing(idle_bot, ws, tmp_path):
    async def database():
        async with aiohttp.request("GET", f"http://127.0.0.1:{bot.settings['port']}/readyz") as reply:
            return (await reply.json())["database"]

    def allow(size):
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    bot, log = idle_bot, tmp_path / "log"
    with socket.create_server(("127.0.0.1", 0)) as free:
        bot.settings["port"] = free.getsockname()[1]
    with started(bot, "serve", stderr=log) as process:
        await ws.until(lambda: log.exists() and "started" in log.read_text(), timeout=60)
        card = await bot.propose()
        await bot.settled()

        allow(1)
        assert "database" in (await bot.click(BEN, card, "Approve")).text
        assert await database() == "unavailable"

        allow(resource.RLIM_INFINITY)
        await bot.approve(card)
        assert await database() == "ok"
        process.terminate()
        assert await exit_code(process) == 0
    assert len(bot.tasks()) == 1 and (await bot.cli("verify")).code == 0
    assert [json.loads(line)["event"] for line in log.read_text().splitlines()].count("execute") == 1


async def test_a_command_copes_with_its_standard_output(bot, tmp_path):
    await bot.add_task("Payer 5 € à Zoë")
    listed, errors = tmp_path / "listed", tmp_path / "errors"
    with started(bot, "tasks", stdout=listed, encoding="ascii") as process:
        assert await exit_code(process) == 0
    assert r"Payer 5 \u20ac \xe0 Zo\xeb" in listed.read_text()

    with started(bot, "tasks", stdout="/dev/full", stderr=errors) as process:
        assert await exit_code(process) == 1
    assert errors.read_text() == "relaine: Input or output failed: No space left on device.\n"
