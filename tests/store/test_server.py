"""What only a database server brings: a URL, several machines, restarts and writers that fall silent."""

import asyncio
import shutil
import traceback
from contextlib import closing, suppress
from pathlib import Path

import pytest

from relaine_bot.app import utc_now
from relaine_bot.errors import RelaineError, SettingsError
from relaine_bot.gate.tokens import Tokens
from relaine_bot.installation import alone, open_for_writing
from relaine_bot.ledger import writer
from relaine_bot.settings import Settings
from relaine_bot.store.postgres import WRITE_LOCK, connect
from tests.store.support import note, until

pytestmark = pytest.mark.usefixtures("postgres")


@pytest.fixture
def elsewhere(settings, tmp_path):
    """The settings of another machine, with an empty data folder."""
    return settings.model_copy(update={"data_dir": tmp_path / "elsewhere"})


@pytest.fixture
async def replica(opened, settings, elsewhere, monkeypatch):
    """It never looks of its own accord, so whatever it learns, it was told."""
    monkeypatch.setattr(writer, "_FOLLOW_SECONDS", 3600)
    shutil.copytree(settings.keys_dir, elsewhere.keys_dir)
    async with open_for_writing(elsewhere, utc_now) as replica:
        yield replica


async def start(settings):
    async with open_for_writing(settings, utc_now):
        pass


async def test_of_replicas_that_start_together_without_keys_only_one_makes_any(settings, tmp_path):
    machines = [settings.model_copy(update={"data_dir": tmp_path / name}) for name in "abc"]
    results = await asyncio.gather(*map(start, machines), return_exceptions=True)
    assert sum("Copy the keys folder from another replica" in str(result) for result in results) == 2
    assert [machine.keys_dir.exists() for machine in machines] == [result is None for result in results]


async def test_another_installations_keys_are_refused(store, elsewhere, database):
    await start(elsewhere.model_copy(update={"database_url": None}))
    with pytest.raises(SettingsError, match="another installation"):
        await start(elsewhere)
    assert database.rows("SELECT * FROM audit_events") == []


async def test_maintenance_sees_a_replica_on_another_machine(store, elsewhere):
    with pytest.raises(SettingsError, match="Stop every"):
        async with alone(elsewhere):
            pass


async def test_an_idle_replica_keeps_its_own_head_and_notices_a_cut_log(store, replica, database):
    """Promise 5."""
    other, keyring = replica
    await store.write(note("x"))
    await until(lambda: keyring.head_file.read().position == 1)

    await asyncio.to_thread(database.tamper, "DELETE FROM audit_events")
    await other.check_log()
    assert "at event 1: it is missing" in str(other.log.fault)


async def test_a_token_revoked_on_one_replica_stays_revoked_on_another(store, replica, database):
    other, keyring = replica
    token = await Tokens(store).add("robot")
    assert (await Tokens(other).holder(token)).name == "robot"
    [row] = database.rows("SELECT record FROM agents")

    await Tokens(store).revoke("robot")
    assert await Tokens(other).holder(token) is None

    await until(lambda: keyring.head_file.read().position == 2)
    database.rows("UPDATE agents SET record = ?", row["record"])
    assert await Tokens(other).holder(token) is None


@pytest.mark.parametrize("mid_statement", [False, True])
async def test_a_writer_that_falls_silent_with_the_lock_is_cut_off(store, database, mid_statement):
    """It has no timeout of its own here, which is how a replica frozen in mid-statement stands."""
    silent = await connect(database.url)
    await silent.execute(f"BEGIN; {WRITE_LOCK}")
    if mid_statement:
        await silent.prepare("SELECT 1")
    async with asyncio.timeout(20):
        await store.insist(note("got through"))
    await until(silent.is_closed)


async def test_connections_ride_out_a_restart(postgres, store, replica):
    other, keyring = replica
    await asyncio.to_thread(postgres.stop)
    try:
        with pytest.raises(RelaineError, match="cannot be reached"):
            await store.write(note("refused"))
    finally:
        await asyncio.to_thread(postgres.start)

    await store.write(note("x"))
    for _ in range(5):
        async with store.read() as tables:
            assert (await tables.events.tip()).position == 1
    async with asyncio.timeout(10):
        while keyring.head_file.read().position == 0:
            await store.write(note("until the other listens again"))
            await asyncio.sleep(0.1)
    async with other.peers.lease("job") as is_held:
        assert is_held


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("hunter2:wrong@127.0.0.1:{port}/postgres", "refused the user or the password"),
        ("relaine:{password}@127.0.0.1:{port}/hunter2", "no database of that name"),
        ("relaine:hunter2@127.0.0.1:{dead}/postgres", "cannot be reached"),
        ("relaine:x@127.0.0.1:hunter2/postgres", "percent-encoded"),
        ("relaine:x@127.0.0.1:{port}/postgres?sslmode=hunter2", "percent-encoded"),
        ("relaine:x@127.0.0.1:{port}/postgres?sslmode=verify-full", "add &sslrootcert=FILE"),
        (
            "relaine:x@127.0.0.1:{port}/postgres?sslmode=verify-ca&sslrootcert=hunter2",
            "file cannot be opened",
        ),
        ("relaine:x@127.0.0.1:{port}/postgres?sslmode=verify-ca&sslrootcert=/dev/null", "name PEM files"),
        ("relaine:x@127.0.0.1:{port}/postgres?sslmode=require", "does not offer TLS"),
    ],
)
async def test_a_url_that_does_not_work_is_explained_and_never_quoted(
    postgres, dead_address, tmp_path, monkeypatch, url, cause
):
    monkeypatch.setenv("HOME", str(tmp_path))
    url = url.format(port=postgres.port, password=postgres.password, dead=dead_address.rpartition(":")[2])
    with pytest.raises(RelaineError, match=cause) as refused:
        await start(Settings(data_dir=tmp_path, database_url=f"postgresql://{url}"))
    shown = "".join(traceback.format_exception(refused.value))
    assert "hunter2" not in shown and postgres.password not in shown
    assert not (tmp_path / "keys").exists()


def test_the_unit_gives_the_driver_a_home_that_it_may_look_in():
    unit = (Path(__file__).parents[2] / "deploy" / "relaine.service").read_text().splitlines()
    assert {"ProtectHome=yes", "WorkingDirectory=/etc/relaine", "Environment=HOME=/etc/relaine"} <= set(unit)


async def test_a_pooler_that_loses_notifications_stops_the_start(postgres, database, tmp_path, monkeypatch):
    async def pass_on(source, sink):
        with closing(sink):
            while data := await source.read(65536):
                sink.write(data)

    async def relay(from_client, to_client):
        from_server, to_server = await asyncio.open_connection("127.0.0.1", postgres.port)
        asking = asyncio.create_task(pass_on(from_client, to_server))
        with closing(to_client), suppress(asyncio.IncompleteReadError, ConnectionError):
            while head := await from_server.readexactly(5):
                body = await from_server.readexactly(int.from_bytes(head[1:]) - 4)
                if not head.startswith(b"A"):
                    to_client.write(head + body)
        await asking

    monkeypatch.setattr("relaine_bot.store.postgres_peers._ECHO_SECONDS", 0.05, raising=False)
    async with await asyncio.start_server(relay, "127.0.0.1", 0) as pooler:
        url = database.url.replace(f":{postgres.port}/", f":{pooler.sockets[0].getsockname()[1]}/")
        with pytest.raises(SettingsError, match="transaction pooler"):
            await start(Settings(data_dir=tmp_path, database_url=f"{url}?sslmode=disable"))
    assert not (tmp_path / "keys").exists()
