import gc
import os
import socket
from contextlib import closing
from functools import cache, partial

import pytest
from hypothesis import settings

from relaine_bot.api.application import application
from relaine_bot.slack.manifest import manifest
from relaine_bot.workspace import Workspace
from tests.support.bot import Bot
from tests.support.databases import PostgresServer, SqliteDatabase

_FOR_TESTS = ("RELAINE_TEST_", "RELAINE_PUBLIC_DATA")

settings.register_profile("relaine", derandomize=True, deadline=None, database=None)
settings.load_profile("relaine")


def pytest_addoption(parser):
    parser.addoption(
        "--postgres", action="store_true", help="run the tests that have a database on PostgreSQL"
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "sqlite: is about SQLite's file, so --postgres leaves it out")


def pytest_collection_modifyitems(config, items):
    """A test that asks for `database` runs in both passes. One that asks for `postgres` runs in that one."""

    def is_wanted(item):
        needs_server = "postgres" in item.fixturenames
        if config.option.postgres:
            return needs_server or ("database" in item.fixturenames and not item.get_closest_marker("sqlite"))
        return not needs_server

    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
    # The model's test is by far the longest. Begun late, it would run on alone after the others.
    items[:] = sorted(filter(is_wanted, items), key=lambda item: item.path.name != "test_the_whole.py")


def pytest_collection_finish():
    """What has been imported lives for good, and to sweep it again and again would stall tests."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs every service, so there a skip means that something broke."""
    report = yield
    if report.skipped and os.environ.get("RELAINE_TEST_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"No test may be skipped here: {report.longrepr[2]}"
    return report


@pytest.fixture(autouse=True)
def no_outside_settings(monkeypatch, tmp_path):
    """A developer's own tokens, proxy, `.env` and `relaine.toml` never reach a test."""
    for name in list(os.environ):
        ours = name.startswith(("RELAINE_", "SLACK_", "OLLAMA_")) and not name.startswith(_FOR_TESTS)
        if ours or name.lower() in ("http_proxy", "https_proxy", "all_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def routes_built_when_needed(monkeypatch):
    """To build the HTTP routes is most of a start in this process, and many tests never call one."""

    def at_first_request(*parts):
        built = cache(partial(application, *parts))

        async def answer(scope, receive, send):
            await built()(scope, receive, send)

        return answer

    monkeypatch.setattr("relaine_bot.app.application", at_first_request)


@pytest.fixture
def dead_address():
    """A loopback port that this test holds and that refuses every connection."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture
def quick_polls(monkeypatch):
    """For tests that move the clock or edit the database, of which only a worker's next look can learn."""
    monkeypatch.setattr("relaine_bot.worker._POLL_SECONDS", 0.1)


@pytest.fixture
def quick_retries(monkeypatch):
    monkeypatch.setattr("relaine_bot.worker._FIRST_RETRY_SECONDS", 0.1)


@pytest.fixture(scope="session")
def postgres():
    with closing(PostgresServer()) as server:
        yield server


@pytest.fixture
def database(request, tmp_path):
    """Empty, and of the engine that this pass is for. Its `url` is the setting `database_url`."""
    if request.config.option.postgres:
        # These start a bot before the test can look, so it cannot tell who made the tables.
        has_tables = not {"bot", "scene"}.isdisjoint(request.fixturenames)
        with request.getfixturevalue("postgres").new_database(has_tables=has_tables) as database:
            yield database
    else:
        yield SqliteDatabase(tmp_path / "data" / "relaine.db")


@pytest.fixture
async def ws():
    async with Workspace(manifest()) as workspace:
        yield workspace


@pytest.fixture
async def idle_bot(ws, tmp_path, database, dead_address):
    """Not yet started, for tests that change its settings or run it as a process."""
    bot = Bot(ws, tmp_path, database, ollama_host=dead_address)
    yield bot
    await bot.stop()


@pytest.fixture
async def bot(idle_bot):
    await idle_bot.start()
    return idle_bot
