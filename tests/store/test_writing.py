"""The one writer, on a real database."""

import asyncio

import pytest

from relaine_bot.app import utc_now
from relaine_bot.errors import SettingsError
from relaine_bot.evidence.log import Event
from relaine_bot.installation import open_for_writing
from relaine_bot.store.connection import StoreError
from relaine_bot.store.events import Events
from tests.store.support import note


async def reasons(store):
    async with store.read() as tables:
        return [event.reason for event, _ in await tables.events.after(0, limit=100)]


async def test_a_failing_write_takes_nothing_with_it_from_a_shared_commit(opened):
    store, keyring = opened

    async def fail(tx):
        await note("lost")(tx)
        raise ValueError

    results = await asyncio.gather(*map(store.write, [note("a"), fail, note("b")]), return_exceptions=True)

    assert [type(result) for result in results] == [type(None), ValueError, type(None)]
    await store.write(note("c"))
    assert await reasons(store) == ["a", "b", "c"]
    assert store.log.fault is None and keyring.head_file.read().position == 3


async def test_a_cancelled_caller_leaks_no_lock_and_no_half_write(opened):
    store, _ = opened
    inside, release = asyncio.Event(), asyncio.Event()

    async def slow(tx):
        await note("first half")(tx)
        inside.set()
        await release.wait()
        await note("second half")(tx)

    caller = asyncio.create_task(store.write(slow))
    await inside.wait()
    assert await reasons(store) == []
    caller.cancel()
    release.set()

    await store.write(note("next"))
    assert await reasons(store) == ["first half", "second half", "next"]


async def test_two_processes_follow_each_others_events(opened, settings):
    store, _ = opened
    async with open_for_writing(settings, utc_now) as (other, _):
        await asyncio.gather(*(writer.write(note("x")) for _ in range(10) for writer in (store, other)))
        await store.write(note("last"))
        await other.check_log()
        assert store.log.fault is other.log.fault is None
    assert len(await reasons(store)) == 21


async def test_an_event_added_without_the_audit_key_breaks_the_log(opened):
    store, keyring = opened
    await store.write(note("honest"))
    forged = Event(2, keyring.head_file.read().hash, "2026-01-01T00:00:00.000Z", "review", "person:U1")
    await store.write(lambda tx: tx.events.add(forged, forged.digest()))

    await store.check_log()

    assert "at event 2: the signed head does not cover it" in str(store.log.fault)
    assert keyring.head_file.read().position == 1


async def test_a_connection_lost_while_following_does_not_let_a_forged_event_pass(opened, monkeypatch):
    store, keyring = opened
    await store.write(note("honest"))
    forged = Event(2, keyring.head_file.read().hash, "2026-01-01T00:00:00.000Z", "review", "person:U1")

    async def lost(self):
        raise StoreError("The connection was lost.")

    with monkeypatch.context() as patch:
        patch.setattr(Events, "head", lost)
        await store.write(lambda tx: tx.events.add(forged, forged.digest()))
        with pytest.raises(StoreError):
            await store.check_log()
    await store.check_log()

    assert "the signed head does not cover it" in str(store.log.fault)
    assert keyring.head_file.read().position == 1


async def test_the_head_beside_the_keys_never_moves_back(opened):
    store, keyring = opened
    earlier = keyring.head_file.read()
    await store.write(note("x"))
    keyring.head_file.advance(earlier)
    assert keyring.head_file.read().position == 1


async def test_a_database_from_a_newer_relaine_is_refused(opened, settings, database):
    database.rows("INSERT INTO migrations VALUES (9999)")
    with pytest.raises(SettingsError, match="Upgrade Relaine"):
        async with open_for_writing(settings, utc_now):
            pass
