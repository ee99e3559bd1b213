"""A database of either engine, as someone with direct access sees it, and a real PostgreSQL server."""

import asyncio
import itertools
import os
import re
import secrets
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext
from functools import cached_property
from pathlib import Path

import asyncpg
import pytest

from relaine_bot.store.migrate import migrate
from relaine_bot.store.postgres import WRITE_LOCK, PostgresConnection

# What either engine raises when a trigger refuses a statement.
REFUSED = (sqlite3.IntegrityError, asyncpg.IntegrityConstraintViolationError)


class SqliteDatabase:
    url = None

    def __init__(self, path):
        self.path = path
        self._kept = threading.local()

    @contextmanager
    def kept_open(self):
        """A new connection parses the whole schema, which is most of what a poll with `rows` costs."""
        with self.connect() as self._kept.db:
            try:
                yield
            finally:
                self._kept.db = None

    def connect(self):
        connection = sqlite3.connect(self.path, isolation_level=None, timeout=10)
        connection.row_factory = lambda cursor, row: {
            d[0]: v for d, v in zip(cursor.description, row, strict=True)
        }
        return closing(connection)

    def rows(self, sql, *values):
        kept = getattr(self._kept, "db", None)
        with nullcontext(kept) if kept else self.connect() as db:
            return db.execute(sql, values).fetchall()

    def tamper(self, script):
        with self.connect() as db:
            triggers = db.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'").fetchall()
            drops = "".join(f"DROP TRIGGER {trigger['name']};" for trigger in triggers)
            db.executescript(f"BEGIN IMMEDIATE; {drops} {script}; COMMIT")

    def close(self):
        pass


class PostgresDatabase:
    """Its connection has a thread and a loop of its own, so that tests can look without awaiting."""

    def __init__(self, url):
        self.url = url
        self._thread, self._runner, self._driver = ThreadPoolExecutor(1), asyncio.Runner(), None

    def rows(self, sql, *values):
        numbers = itertools.count(1)
        sql = re.sub(r"\?", lambda _: f"${next(numbers)}", sql)
        return [dict(row) for row in self._run(lambda db: db.fetch(sql, *values))]

    def tamper(self, script):
        # A connection of its own, which waits for the lock without holding up `rows`.
        with closing(PostgresDatabase(self.url)) as intruder:
            unguarded = "SET LOCAL session_replication_role = replica"
            intruder._run(lambda db: db.execute(f"BEGIN; {WRITE_LOCK}; {unguarded}; {script}; COMMIT"))

    def close(self):
        if self._driver:
            self._thread.submit(self._driver.terminate).result()
        self._thread.submit(self._runner.close).result()
        self._thread.shutdown()

    def _run(self, use):
        async def run():
            if self._driver is None or self._driver.is_closed():
                self._driver = await asyncpg.connect(self.url, statement_cache_size=0)
            return await use(self._driver)

        return self._thread.submit(self._runner.run, run()).result()


class PostgresServer:
    """A cluster in a temporary folder, on a free loopback port. Its locale sorts unlike bytes."""

    def __init__(self):
        debian = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")))
        pg_ctl = shutil.which("pg_ctl", path=os.pathsep.join([os.environ["PATH"], *debian]))
        if not pg_ctl:
            pytest.skip("PostgreSQL's server is not installed: pg_ctl was not found")
        self._programs, self._folder = Path(pg_ctl).parent, Path(tempfile.mkdtemp(prefix="relaine-pg-"))
        # The server refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        self.password = secrets.token_hex(8)
        (self._folder / "password").write_text(self.password)
        if self._user:
            for path in (self._folder, self._folder / "password"):
                shutil.chown(path, self._user)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        options = "--no-sync -U relaine --pwfile=password -A md5 -E UTF8 --locale=C"
        self._program("initdb", *options.split(), "--locale-provider=icu", "--icu-locale=en-US")
        self.start()

    def start(self):
        # Tests crash the server but never the machine, so what it has written is safe without a sync.
        options = f"-h 127.0.0.1 -p {self.port} -k '' -c fsync=off"
        self._program("pg_ctl", "start", "--wait", "--log=log", "-o", options)

    def stop(self, mode="fast"):
        self._program("pg_ctl", "stop", "--wait", f"--mode={mode}")

    def url(self, name):
        return f"postgresql://relaine:{self.password}@127.0.0.1:{self.port}/{name}"

    @contextmanager
    def new_database(self, *, has_tables=False):
        name = f"test_{secrets.token_hex(6)}"
        template = self._migrated if has_tables else "template1"
        self._administer(f"CREATE DATABASE {name} TEMPLATE {template} STRATEGY FILE_COPY")
        try:
            with closing(PostgresDatabase(self.url(name))) as database:
                yield database
        finally:
            self._administer(f"DROP DATABASE {name} WITH (FORCE)")

    def close(self):
        self.stop("immediate")
        shutil.rmtree(self._folder)

    @cached_property
    def _migrated(self):
        async def make_tables():
            connection = await PostgresConnection.open(self.url("migrated"))
            await migrate(connection)
            await connection.close()

        self._administer("CREATE DATABASE migrated")
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, make_tables()).result()
        return "migrated"

    def _administer(self, sql):
        with closing(PostgresDatabase(self.url("postgres"))) as admin:
            admin.rows(sql)

    def _program(self, name, *arguments):
        command = [self._programs / name, "-D", "cluster", *arguments]
        subprocess.run(command, cwd=self._folder, user=self._user, check=True, stdout=subprocess.DEVNULL)
