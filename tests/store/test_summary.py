"""Promises 4 and 5 hold when a start takes the log on the word of its summary."""

import asyncio

import pytest

from relaine_bot.evidence.faults import BrokenLink, BrokenLog, Defect
from relaine_bot.ledger import rechecking, writer
from relaine_bot.settings import Settings
from tests.store.support import until
from tests.support.gate import started

EVER = ("", "9999")


@pytest.fixture
def summary(settings):
    return settings.keys_dir / "summary"


@pytest.fixture
async def past(settings):
    """The bot has stopped, with one purchase made and one approved."""
    async with started(settings) as desk:
        bought = await desk.carry_out(await desk.call("render_clip", clip="intro"))
        approved = await desk.vote(await desk.call("render_clip", clip="outro"))
        return Past(bought, approved, desk.writer.log.memory.tip, remembered(desk, bought, approved))


class Past:
    def __init__(self, bought, approved, tip, memory):
        self.bought, self.approved, self.tip, self.memory = bought, approved, tip, memory

    def is_remembered_by(self, desk):
        return not desk.writer.log.fault and remembered(desk, self.bought, self.approved) == self.memory


def remembered(desk, *proposals):
    memory = desk.writer.log.memory
    links = [memory.latest_link(proposal.id) for proposal in proposals]
    return memory.tip, memory.settings, links, memory.purchases_after("", limit=10), memory.spending(EVER)


def statuses(database):
    return {row["id"]: row["status"] for row in database.rows("SELECT id, status FROM proposals")}


def cut_after(proposal, link, status):
    last = f"proposal_id = '{proposal.id}' AND position > {link}"
    return f"""DELETE FROM links WHERE {last}; DELETE FROM payloads WHERE {last};
               UPDATE proposals SET status = '{status}' WHERE id = '{proposal.id}'"""


async def test_a_start_resumes_from_the_summary_and_knows_what_it_knew(settings, past):
    async with started(settings) as desk:
        assert desk.writer.resumed_at == past.tip and past.is_remembered_by(desk)
        assert (await desk.call("render_clip", clip="intro")).snapshot.repeat_of == past.bought.id

        # What an open proposal costs is not in any row yet, so only the summary can have brought it.
        await desk.claim(past.approved)
        assert sum(item.money.millionths for item in desk.writer.log.memory.spending(EVER)) == 2_000_000


async def test_a_start_after_a_crash_follows_the_log_on_from_an_older_summary(settings, summary, past):
    older = summary.read_bytes()
    async with started(settings) as desk:
        await desk.claim(past.approved)
        before = remembered(desk, past.approved)
    summary.write_bytes(older)

    async with started(settings) as desk:
        assert desk.writer.resumed_at == past.tip and not desk.writer.log.fault
        assert remembered(desk, past.approved) == before


async def test_a_running_bot_keeps_its_summary_near_the_end_of_the_log(settings, summary, monkeypatch):
    monkeypatch.setattr(writer, "_EVENTS_PER_SUMMARY", 3)
    monkeypatch.setattr(writer, "_FOLLOW_SECONDS", 0.01)
    async with started(settings) as desk:
        await desk.call()
        await until(summary.exists)
        tip, at_the_crash = desk.writer.log.memory.tip, summary.read_bytes()
    summary.write_bytes(at_the_crash)

    async with started(settings) as desk:
        assert desk.writer.resumed_at == tip


@pytest.mark.parametrize("with_its_event", [False, True], ids=["alone", "with its event"])
async def test_a_link_removed_from_an_open_proposal_is_noticed_after_a_resumed_start(
    settings, database, past, monkeypatch, with_its_event
):
    """With the claim gone, the approval would serve again. The recheck is held back, as a long log's lags."""
    async with started(settings) as desk:
        await desk.claim(past.approved)
        await desk.call()
        tip = desk.writer.log.memory.tip
    of_it = f"proposal_id = '{past.approved.id}'"
    database.tamper(
        f"""{cut_after(past.approved, 3, "approved")}; DELETE FROM purchases WHERE {of_it};
            DELETE FROM audit_events WHERE {with_its_event} AND {of_it} AND kind = 'claim'"""
    )
    for check in ("_check_history", "_check_purchases"):
        monkeypatch.setattr(rechecking, check, lambda *_, **__: asyncio.sleep(0))

    async with started(settings) as desk:
        assert desk.writer.resumed_at == tip and not desk.writer.log.fault
        with pytest.raises(BrokenLink) as raised:
            await desk.claim(past.approved)

    assert (raised.value.defect, raised.value.position) == (Defect.MISSING, 4)
    assert statuses(database)[past.approved.id] == "quarantined"


async def test_a_summary_that_cannot_be_believed_costs_only_a_replay(settings, summary, past, tmp_path):
    other = Settings(data_dir=tmp_path / "other", database_url=None)
    async with started(other):
        pass
    sound, foreign = summary.read_bytes(), (other.keys_dir / "summary").read_bytes()
    spoilt = {
        "missing": None,
        "empty": b"",
        "not text": b"\xff\x00\n\xff\n\xff",
        "cut short": sound[: len(sound) // 2],
        "altered": sound.replace(b"USD", b"EUR"),
        "another installation's": foreign,
    }
    for how, content in spoilt.items():
        assert content != sound
        summary.unlink() if content is None else summary.write_bytes(content)
        async with started(settings) as desk:
            assert desk.writer.resumed_at.position == 0 and past.is_remembered_by(desk), how

    async with started(settings) as desk:
        assert desk.writer.resumed_at == past.tip and past.is_remembered_by(desk)


async def roll_back_a_claim(settings, database, past):
    """Leaves the database, signed head and all, as it was before the claim."""
    [head] = database.rows("SELECT head FROM audit_head")
    async with started(settings) as desk:
        await desk.claim(past.approved)
    database.tamper(
        f"""{cut_after(past.approved, 3, "approved")};
            DELETE FROM purchases WHERE proposal_id = '{past.approved.id}';
            DELETE FROM audit_events WHERE position > {past.tip.position};
            UPDATE audit_head SET head = '{head["head"]}'"""
    )


async def assert_halted(desk, database, past, fault):
    assert isinstance(desk.writer.log.fault, BrokenLog) and fault in str(desk.writer.log.fault)
    with pytest.raises(BrokenLink):
        await desk.claim(past.approved)
    assert statuses(database)[past.approved.id] == "quarantined"
    assert not database.rows(
        "SELECT 1 FROM audit_events WHERE kind = 'claim' AND proposal_id = ?", past.approved.id
    )


async def test_a_database_rolled_back_behind_the_summary_halts_the_bot(settings, database, summary, past):
    await roll_back_a_claim(settings, database, past)

    async with started(settings) as desk:
        await assert_halted(desk, database, past, f"at event {past.tip.position + 1}: it is missing")
    assert not summary.exists()


DAMAGE = {
    "changed": ("UPDATE audit_events SET actor = 'person:U0OTHER' WHERE position = 5", "at event 5"),
    "removed": ("DELETE FROM audit_events WHERE position = 5", "at event 5"),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("is_long", [False, True], ids=["short log", "long log"])
async def test_damage_behind_the_summary_is_found_by_the_recheck(
    settings, database, summary, past, monkeypatch, damage, is_long
):
    """In a short log before anything runs, and in a long one beside the bot's work."""
    script, fault = DAMAGE[damage]
    database.tamper(script)
    monkeypatch.setattr(rechecking, "_ROWS_PER_TURN", 2)
    monkeypatch.setattr(rechecking, "_SHORT_HISTORY", past.tip.position - is_long)
    check, may_check = rechecking._check_history, asyncio.Event()

    async def held(*arguments, **options):
        await may_check.wait()
        await check(*arguments, **options)

    if is_long:
        monkeypatch.setattr(rechecking, "_check_history", held)

    async with started(settings) as desk:
        assert desk.writer.resumed_at == past.tip
        if is_long:
            assert (await desk.call()).status == "pending"
            may_check.set()
            await until(lambda: desk.writer.log.fault)
        await assert_halted(desk, database, past, fault)
    assert not summary.exists()

    async with started(settings) as desk:
        assert desk.writer.resumed_at.position == 0 and fault in str(desk.writer.log.fault)


async def test_a_history_rewritten_to_hash_soundly_up_to_the_summary_is_found(settings, database, past):
    """Anyone can work the hashes out again, but not so that they end in the one that was signed."""
    async with started(settings) as desk, desk.ledger.read() as tables:
        *events, _ = await tables.events.after(4, limit=100)
    previous, script = events[0][0].previous, []
    for event, _ in events:
        forged = event._replace(actor="person:U0OTHER", previous=previous)
        values = f"actor = '{forged.actor}', previous = '{previous}', hash = '{forged.digest()}'"
        script.append(f"UPDATE audit_events SET {values} WHERE position = {event.position}")
        previous = forged.digest()
    database.tamper(";".join(script))

    async with started(settings) as desk:
        assert desk.writer.resumed_at == past.tip
        await assert_halted(desk, database, past, f"at event {past.tip.position}")
