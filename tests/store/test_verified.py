"""What is remembered of verified proposals is bounded, and forgetting one changes no verdict."""

import asyncio

import pytest

from relaine_bot.evidence.faults import BrokenLink, Defect
from relaine_bot.ledger import verified
from tests.support.gate import started

BOUND = 20_000


@pytest.fixture
async def desk(settings, monkeypatch):
    monkeypatch.setattr(verified, "_REMEMBERED_BYTES", BOUND)
    async with started(settings) as desk:
        yield desk


def kept(desk):
    """The signed bytes of each proposal that is remembered."""
    return {
        name: sum(len(item.sealed.body) + len(item.payload) for item in proposal.envelope.hand_offs)
        for name, proposal in desk.writer.verified._proposals.items()
    }


async def crowd_out(desk, *proposals):
    for number in range(12):
        await desk.call(number=number, text="x" * 1000)
        assert 0 < sum(kept(desk).values()) <= BOUND
    assert kept(desk).keys().isdisjoint(proposal.id for proposal in proposals)


async def test_open_proposals_stay_within_the_bound_and_a_forgotten_one_still_runs(desk):
    first = await desk.call(to="Finance")
    assert first.id in kept(desk)
    await crowd_out(desk, first)

    assert (await desk.carry_out(first)).status == "succeeded"
    assert first.id in kept(desk) and sum(kept(desk).values()) <= BOUND


async def test_a_proposal_that_outgrows_the_bound_still_runs(desk):
    proposal = await desk.claim(await desk.vote(await desk.call()))
    await desk.gate.agent_runs.report(desk.agent, proposal.id, ok=True, output="x" * BOUND)

    assert (await desk.ledger.get(proposal.id)).result.output == "x" * BOUND
    assert sum(kept(desk).values()) <= BOUND


@pytest.mark.parametrize("is_forgotten", [False, True], ids=["remembered", "forgotten"])
async def test_tampering_is_found_whether_or_not_the_proposal_is_remembered(desk, database, is_forgotten):
    approved = await desk.vote(await desk.call(to="Finance"))
    if is_forgotten:
        await crowd_out(desk, approved)
    script = "UPDATE payloads SET body = replace(body, 'Finance', 'Press') WHERE position = 2"
    await asyncio.to_thread(database.tamper, script)

    with pytest.raises(BrokenLink) as raised:
        await desk.claim(approved)
    assert (raised.value.defect, raised.value.position) == (Defect.PAYLOAD_CHANGED, 2)
