"""The two engines behave alike."""

import asyncio
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import pytest

from relaine_bot.app import utc_now
from relaine_bot.errors import SettingsError
from relaine_bot.installation import alone, among_peers, connector, open_for_writing
from relaine_bot.settings import Settings
from relaine_bot.store.connection import LOCK_WAIT_SECONDS, SqliteConnection, StoreError
from relaine_bot.store.copy import copy_database, is_empty
from relaine_bot.store.migrate import migrate, table_names
from relaine_bot.store.outbox import Letter, Place, Topic
from relaine_bot.store.reading import connected
from tests.store.support import note
from tests.support.databases import REFUSED


@pytest.mark.parametrize("text", ["a\0b", "\0", "\1\1", "\1\2\0\1", "\\0 ' ? $1 %", "😀\uffff"])
async def test_text_comes_back_as_it_went_in(store, text):
    await store.write(lambda tx: tx.cards.add(text, Place(text, "1")))
    await store.write(note(text))
    async with store.read() as tables:
        assert await tables.cards.places(text) == [Place(text, "1")]
        assert await tables.cards.places(text + "\0") == []
        [(event, stored_hash)] = await tables.events.after(0, limit=1)
    assert event.digest() == stored_hash


@pytest.mark.parametrize("value", ["\ud800", 2**63])
async def test_a_value_that_cannot_be_stored_is_refused(store, value):
    with pytest.raises(StoreError, match="does not fit"):
        async with store.read() as tables:
            await (
                tables.cards.places(value) if isinstance(value, str) else tables.events.after(value, limit=1)
            )
    await store.write(note("still works"))


async def test_text_is_ordered_by_its_bytes_whatever_the_locale(store):
    texts = ["b", "B", "a-b", "ab", "a.c", "é", "Z", "a\0", "a\1", "a"]
    for text in texts:
        await store.write(lambda tx, text=text: tx.cards.add("P", Place("C", text)))
    async with store.read() as tables:
        assert [place.ts for place in await tables.cards.places("P")] == sorted(texts)


async def test_a_reader_sees_one_moment(store):
    async with store.read() as tables:
        assert await tables.events.tip() is None
        await store.write(note("later"))
        assert await tables.events.tip() is None


async def test_processes_that_start_together_make_one_installation(settings, database):
    async def start():
        async with open_for_writing(settings, utc_now) as (store, keyring):
            await store.write(note("started"))
            return keyring.trust.installation, store.log.fault

    [(_, fault)] = set(await asyncio.gather(*(start() for _ in range(4))))
    assert fault is None and database.rows("SELECT version FROM migrations") == [
        {"version": 1},
        {"version": 2},
    ]


async def test_a_start_waits_for_a_slow_migration(settings, database):
    settings.data_dir.mkdir()
    async with connected(connector(settings)) as slow, connected(connector(settings)) as other:
        await slow.begin_write()
        migrating = asyncio.create_task(migrate(other))
        await asyncio.sleep(LOCK_WAIT_SECONDS + 0.3)
        await slow.rollback()
        await migrating
    assert database.rows("SELECT version FROM migrations") == [{"version": 1}, {"version": 2}]


async def test_maintenance_and_a_running_bot_exclude_each_other(settings):
    async with open_for_writing(settings, utc_now):
        with pytest.raises(SettingsError, match="Stop every"):
            async with alone(settings):
                pass
    async with alone(settings):
        with pytest.raises(SettingsError, match="being moved"):
            async with open_for_writing(settings, utc_now):
                pass


async def test_a_job_is_leased_to_one_process_at_a_time(store, settings):
    with ProcessPoolExecutor(1, get_context("fork")) as other_process:
        async with store.peers.lease("a") as first:
            second, unrelated = other_process.map(partial(can_lease, settings), "ab")
        assert (first, second, unrelated) == (True, False, True)
        assert other_process.submit(can_lease, settings, "a").result()


def can_lease(settings, job):
    async def lease():
        async with among_peers(settings) as peers, peers.lease(job) as is_held:
            return is_held

    return asyncio.run(lease())


async def test_a_card_is_drawn_again_after_a_late_drawing(store):
    """A replica that thaws may put an old drawing on top of the one that another has just sent."""
    card = Letter("P-1", Topic.CARD)

    async def queued():
        async with store.read() as tables:
            return await tables.outbox.revision(card)

    await store.write(lambda tx: tx.send(card))
    before_the_freeze = await queued()
    await store.write(lambda tx: tx.settle(card, before_the_freeze))
    assert await queued() is None

    await store.write(lambda tx: tx.settle(card, before_the_freeze))
    assert await queued() not in (None, before_the_freeze)


async def test_a_copy_is_one_moment_of_a_database_in_use(store, settings, tmp_path):
    await asyncio.gather(*(store.write(note("a\0")) for _ in range(1200)))

    async def keep_writing():
        while not copying.done():
            await store.write(note("meanwhile"))

    async with (
        connected(connector(settings)) as source,
        connected(lambda: SqliteConnection.open(tmp_path / "copy.db")) as target,
    ):
        copying = asyncio.create_task(copy_database(source, target))
        await asyncio.gather(copying, keep_writing())
        [[count, with_nul]] = await target.fetch("SELECT COUNT(*), SUM(reason = ?) FROM audit_events", "a\0")
        [[head]] = await target.fetch("SELECT head ->> 'position' FROM audit_head")
        assert (head, with_nul) == (count, 1200)

        with pytest.raises(SettingsError, match="not empty"):
            await copy_database(source, target)


async def test_a_copy_that_fails_leaves_no_row(postgres, tmp_path):
    with postgres.new_database() as database:
        async with (
            connected(lambda: SqliteConnection.open(tmp_path / "damaged.db")) as source,
            connected(connector(Settings(database_url=database.url))) as target,
        ):
            await migrate(source)
            await source.execute("INSERT INTO audit_head VALUES (1, 'copied first')")
            await source.execute("INSERT INTO outbox VALUES ('', '', '', 'not a number', '', '')")
            with pytest.raises(StoreError):
                await copy_database(source, target)
            assert await is_empty(target)


async def test_both_schemas_have_the_same_tables_columns_and_indexes(postgres, store, settings, tmp_path):
    async with (
        connected(lambda: SqliteConnection.open(tmp_path / "other.db")) as file,
        connected(connector(settings)) as server,
    ):
        await migrate(file)
        assert await file.tables() == await server.tables()
        assert set(await file.tables()) == {*table_names(), "migrations"}
        named = "SELECT name FROM sqlite_master WHERE type = 'index' AND sql IS NOT NULL ORDER BY 1"
        assert await file.fetch(named) == await server.fetch(
            """SELECT indexname FROM pg_indexes WHERE schemaname = 'public'
               AND indexname NOT IN (SELECT conname FROM pg_constraint) ORDER BY 1"""
        )


@pytest.mark.parametrize("table", ["audit_events", "links", "payloads", "receipts"])
async def test_postgres_refuses_to_truncate_history(postgres, store, database, table):
    """Promise 5."""
    await store.write(note("kept"))
    # The deletion of payloads is refused row by row, since an erased one may go.
    database.rows("INSERT INTO payloads VALUES ('P-1', 1, '{}')")
    key = {"audit_events": "position", "receipts": "proposal_id"}.get(table, "proposal_id, position")
    for sql in (
        f"TRUNCATE {table}",
        f"UPDATE {table} SET proposal_id = 'P-OTHER'",
        f"DELETE FROM {table}",
        f"INSERT INTO {table} SELECT * FROM {table} ON CONFLICT ({key}) DO UPDATE SET proposal_id = ''",
    ):
        with pytest.raises(REFUSED, match="append-only"):
            database.rows(sql)
    assert len(database.rows("SELECT * FROM audit_events")) == 1


def test_a_missing_driver_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "asyncpg", None)
    with pytest.raises(SettingsError, match=r"relaine\[postgres\]"):
        connector(Settings(database_url="postgresql://127.0.0.1/unused"))


@pytest.mark.parametrize("typed", ["postgres://h/d", " PostgreSQL://h/d\r"])
def test_the_url_may_be_spelled_as_providers_do(monkeypatch, typed):
    monkeypatch.setenv("RELAINE_DATABASE_URL", typed)
    assert Settings.load().database_url.get_secret_value() == "postgresql://h/d"
    assert "h/d" not in repr(Settings.load()) and Settings.load(demo=True).database_url is None


def test_another_kind_of_url_is_refused_unquoted(monkeypatch):
    monkeypatch.setenv("RELAINE_DATABASE_URL", "mysql://me:hunter2@h/d")
    with pytest.raises(SettingsError, match="must begin with postgresql://") as refused:
        Settings.load()
    assert "hunter2" not in str(refused.value)
