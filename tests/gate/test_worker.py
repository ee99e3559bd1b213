import asyncio
import time

import pytest

from relaine_bot import worker


@pytest.mark.parametrize(
    ("gives_way", "patience", "order"),
    [(True, 60, ["burst", "job"]), (True, 0, ["job", "burst"]), (False, 60, ["job", "burst"])],
)
async def test_a_job_gives_way_to_a_burst_but_not_for_ever(monkeypatch, gives_way, patience, order):
    monkeypatch.setattr(worker, "_GIVE_WAY_SECONDS", patience)
    ended, done = [], asyncio.Event()

    async def find(limit):
        return [] if done.is_set() else ["job"]

    async def do(job):
        ended.append(job)
        done.set()

    background = worker.Worker("test", find, do, at_once=1, gives_way=gives_way)
    background.start()
    for _ in range(20):
        began = time.thread_time()
        while time.thread_time() - began < 0.002:
            pass
        await asyncio.sleep(0)
    ended.append("burst")
    await done.wait()
    await background.stop()
    assert ended == order
