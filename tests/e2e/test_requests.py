"""No false success: whatever stops a request is told as what it is, recorded, and never a card."""

import asyncio
from datetime import timedelta

import pytest

from relaine_bot.gate.asking import drafting
from relaine_bot.workspace import ADA, APPROVALS, BEN, GENERAL, GUEST
from tests.support.bot import id_of
from tests.support.model import faulty_ollama as faulty_ollama

FOR_THE_MODEL = "The printer on the third floor keeps jamming, it seems"


async def declined(bot, text, user=ADA, channel=APPROVALS):
    """Returns the explanation and the reason in the audit log."""
    cards = len(bot.ws.messages(channel))
    proposal_id = id_of(await bot.ws.command(user, channel, text))
    await bot.settled()
    [answer] = [m for m in bot.ws.private(user) if proposal_id in m.text and "Nothing was proposed" in m.text]
    assert len(bot.ws.messages(channel)) == cards
    return answer.text, bot.events("decline")[-1]["reason"]


async def test_each_model_fault_has_its_own_answer(idle_bot, faulty_ollama):
    await idle_bot.start(ollama_host=faulty_ollama.host, model=faulty_ollama.name, model_timeout_seconds=1)
    told = set()
    for fault, expected in {
        "missing": "model_missing",
        None: "unsupported",
        "malformed": "reply_malformed",
        "cut": "reply_cut",
        "error": "model_error",
        "slow": "model_timeout",
    }.items():
        faulty_ollama.fault = fault
        answer, reason = await declined(idle_bot, FOR_THE_MODEL)
        assert reason == expected
        told.add(answer.splitlines()[0])
    assert len(told) == 6


@pytest.mark.parametrize(
    ("text", "told", "expected"),
    [
        (FOR_THE_MODEL, "Ollama", "model_unreachable"),
        ("add", "title", "missing_parameter"),
        ("done #7", "no task #7", "unknown_task"),
        (f'add "{"x" * 201}"', "200", "invalid_parameter"),
    ],
)
async def test_a_request_that_cannot_be_proposed_says_why(bot, text, told, expected):
    answer, reason = await declined(bot, text)
    assert told in answer and reason == expected


async def test_a_change_that_changes_nothing_wastes_no_card(bot):
    await bot.add_task("Same")
    assert (await declined(bot, 'rename #1 to "Same"'))[1] == "no_change"


async def test_a_guest_cannot_ask(bot):
    assert (await declined(bot, 'add "Let me in"', GUEST, GENERAL))[1] == "not_eligible"


async def test_a_request_is_not_read_for_someone_slack_cannot_vouch_for(bot):
    bot.ws.faults.fail("users.info", status=500, times=2)
    assert (await declined(bot, 'add "Anything"'))[1] == "directory_unavailable"


async def test_a_slow_model_delays_neither_slack_nor_the_quick_syntax(idle_bot, faulty_ollama, monkeypatch):
    monkeypatch.setattr(drafting, "MODEL_QUEUE_LENGTH", 3)
    bot, faulty_ollama.fault = idle_bot, "slow"
    await bot.start(ollama_host=faulty_ollama.host, model=faulty_ollama.name)

    acks = await asyncio.gather(*(bot.ws.command(ADA, APPROVALS, FOR_THE_MODEL) for _ in range(4)))

    assert all(ack.acknowledged for ack in acks)
    await bot.hears(ADA, "already waiting for the model")
    await bot.add_task(user=BEN)
    assert len(bot.rows("SELECT * FROM proposals WHERE status = 'received'")) == 3


async def test_a_request_survives_a_restart(idle_bot, faulty_ollama):
    bot, faulty_ollama.fault = idle_bot, "slow"
    await bot.start(ollama_host=faulty_ollama.host, model=faulty_ollama.name)
    proposal_id = id_of(await bot.ws.command(ADA, APPROVALS, FOR_THE_MODEL))
    await bot.stop()
    assert bot.status(proposal_id) == "received"

    faulty_ollama.fault = None
    await bot.restart()

    answer = await bot.hears(ADA, "Nothing was proposed")
    assert proposal_id in answer.text and answer.channel == bot.ws.dm(ADA)


async def test_the_length_limit_counts_what_was_typed(bot):
    assert "is stored" in (await bot.ws.command(ADA, APPROVALS, "&" * 4000)).text
    ack = await bot.ws.command(ADA, APPROVALS, "x" * 4001)
    assert "4,001 characters; the limit is 4,000" in ack.text
    assert bot.refusals() == ["too_long"]


async def test_the_rate_limit_is_per_person_and_per_minute(idle_bot):
    bot = idle_bot
    await bot.start(requests_per_minute=2)
    acks = await asyncio.gather(*(bot.ws.command(ADA, APPROVALS, 'add "More"') for _ in range(5)))
    assert sum("limit of 2 requests a minute" in ack.text for ack in acks) == 3
    assert bot.refusals() == ["too_many"] * 3

    await bot.propose(user=BEN)
    bot.ahead += timedelta(minutes=1)
    await bot.propose(user=ADA)


async def test_half_a_character_is_refused_by_name(bot):
    ack = await bot.ws.command(ADA, APPROVALS, 'add "broken \ud83d"')
    assert "lone surrogate" in ack.text
    assert bot.rows("SELECT * FROM proposals") == []


@pytest.mark.sqlite
async def test_a_locked_database_is_told_as_such_and_the_bot_recovers(bot):
    with bot.connect() as db:
        db.execute("BEGIN IMMEDIATE")
        answer = await bot.ask('add "Locked out"')
    assert "database failed" in answer.text
    await bot.ws.until(lambda: bot.refusals() == ["database_error"])
    assert bot.ws.messages(APPROVALS) == []
    await bot.add_task()


@pytest.mark.sqlite
async def test_a_database_error_while_reading_is_told_and_loses_nothing(bot):
    await bot.tamper("CREATE TRIGGER broken BEFORE INSERT ON timers BEGIN SELECT RAISE(ABORT, 'disk'); END")
    proposal_id = id_of(await bot.ws.command(ADA, APPROVALS, 'add "Held up"'))
    await bot.hears(ADA, "held up")
    assert bot.ws.messages(APPROVALS) == [] and bot.events("propose") == []

    await bot.tamper("SELECT 1")

    await bot.approve(await bot.ws.until(lambda: bot.card(proposal_id)))
