"""`guard` and `Client.run` on whatever can be called, and with whatever names a proposal."""

import asyncio
from datetime import date
from functools import partial, wraps

import pytest

from relaine_bot.client import RelaineError, guard

pytestmark = pytest.mark.sqlite


async def read_later(day: "date", times=1):
    await asyncio.sleep(0.001)
    return [day] * times


def handing_on(function):
    return wraps(function)(lambda *args: function(*args))


def running(function):
    return wraps(function)(lambda *args: asyncio.run(function(*args)))


class read_by_object:
    async def __call__(self, day: date):
        return await read_later(day)


async def test_an_async_function_is_awaited_and_reported_however_it_is_dressed(scene):
    day = date(2031, 5, 1)
    for function in (handing_on(read_later), read_by_object(), partial(read_later, times=1)):
        assert await guard(function)(day) == [day]

    # With no loop running, only what the call returns can tell.
    def outside_a_loop():
        unmarked = guard("read_later")(lambda: read_later(day))
        awaited = [asyncio.run(unmarked()), asyncio.run(guard(handing_on(read_later))(day))]
        return [*awaited, guard(running(read_later))(day), guard(partial(read_now, 1))(2)]

    def read_now(first, second):
        return first + second

    assert await asyncio.to_thread(outside_a_loop) == [[day]] * 3 + [3]
    proposals = await scene.agent.proposals()
    assert [proposal.status for proposal in proposals] == ["succeeded"] * 7
    assert {proposal.action for proposal in proposals} == {"read_later", "read_by_object", "read_now"}


async def test_a_proposal_is_run_or_claimed_by_its_id(scene, agent):
    first, second = [(await agent.propose("read_it", {"n": n})).id for n in range(2)]
    with agent.blocking() as client:
        with pytest.raises(RelaineError, match="needs AsyncClient"):
            await asyncio.to_thread(client.run, first, read_later)
        assert await asyncio.to_thread(client.run, first, lambda params: params) == {"n": 0}
    assert (await agent.claim(second)).status == "executing"
    for typed, cause in (("P-…", "is not a proposal id"), ("P-00000000", "P-00000000")):
        with pytest.raises(RelaineError, match=cause):
            await agent.run(typed)
