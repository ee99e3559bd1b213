"""A check that has its signatures verified on other cores says exactly what a check on one core says."""

import os
import re
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from functools import partial
from io import BytesIO

import pytest

from relaine_bot.built_in import KEEPERS
from relaine_bot.evidence.export_format import read_entry
from relaine_bot.evidence.faults import Defect
from relaine_bot.installation import open_for_reading
from relaine_bot.operations import export_check, log_reading, signatures
from relaine_bot.operations.export_check import check_export
from relaine_bot.operations.signatures import signers, workers_for
from relaine_bot.operations.verification import StoreCheck

pytestmark = pytest.mark.skipif(os.cpu_count() == 1, reason="One core gets no workers.")

LONG = 1_000_000


@pytest.fixture(scope="module")
def workers():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONSAFEPATH", "")
        with workers_for(LONG) as started:
            yield started


@pytest.fixture(autouse=True)
def short_pages(monkeypatch):
    monkeypatch.setattr(log_reading, "_EVENTS_PER_PAGE", 7)
    monkeypatch.setattr(export_check, "_BYTES_PER_PAGE", 8000)


def told(verdict):
    return vars(verdict) | {"faults": list(map(str, verdict.faults))}


def test_workers_name_the_key_of_each_sound_link_and_of_no_other(workers, exports, trust):
    lines = [line for line in exports["whole"].splitlines() if b'"link":' in line]
    links = [read_entry(line, 1).sealed for line in lines]
    forged = type(links[0])(links[0].body, links[1].signature, links[0].payload)

    named = [re.search(rb'"key_id":"(\w+)"', link.body)[1].decode() for link in links]
    found = signers([forged, None, *links], trust, workers)
    assert [next(found) for _ in range(len(links) + 2)] == [None, None, *named]


async def test_a_signature_and_a_row_deep_in_the_store_are_named_alike(workers, settings, trust):
    with closing(sqlite3.connect(settings.database_path)) as db, db:
        for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'").fetchall():
            db.execute(f"DROP TRIGGER {name}")
        [signed], [moved] = db.execute(
            "SELECT id FROM proposals WHERE status = 'succeeded' ORDER BY position DESC LIMIT 2"
        )
        db.execute(
            "UPDATE links SET signature = ? WHERE proposal_id = ? AND position = 3", ["0" * 128, signed]
        )
        db.execute("UPDATE proposals SET channel = 'C0OTHER' WHERE id = ?", [moved])

    async with open_for_reading(settings) as (database, _), database.read() as tables:
        alone = await StoreCheck(tables, trust, KEEPERS).everything()
        helped = await StoreCheck(tables, trust, KEEPERS).everything(workers=workers)

    assert told(helped) == told(alone)
    assert {(fault.proposal_id, fault.defect) for fault in helped.faults} == {
        (signed, Defect.BAD_SIGNATURE),
        (moved, Defect.ROW_CHANGED),
    }


def test_a_signature_deep_in_an_export_is_named_alike_and_before_a_later_bad_line(workers, exports, trust):
    lines = exports["whole"].splitlines()
    deep = max(index for index, line in enumerate(lines) if b'"status":"succeeded","step":"execute"' in line)
    lines[deep] = lines[deep][:-130] + b"0" * 128 + b'"}'
    file = b"\n".join([*lines[:-1], b"not an entry"])

    helped = check_export(BytesIO(file), trust, workers=workers)

    assert told(helped) == told(check_export(BytesIO(file), trust))
    signature, line = helped.faults
    assert (signature.defect, line.line) == (Defect.BAD_SIGNATURE, len(lines))


def test_a_worker_that_is_killed_is_an_error_and_no_verdict(settings, relaine, monkeypatch):
    monkeypatch.setenv("PYTHONSAFEPATH", "")
    monkeypatch.setattr(signatures, "_WORTH_WORKERS_FROM", 0)
    monkeypatch.setattr(signatures, "_end_with_parent", partial(signal.raise_signal, signal.SIGKILL))
    stopped = relaine("verify")
    assert (stopped.code, stopped.out) == (2, "") and "was killed" in stopped.err


def test_a_short_log_starts_no_workers():
    with workers_for(1000) as none:
        assert none is None


def test_workers_end_when_their_parent_is_killed():
    script = f"""
import os
from relaine_bot.operations.signatures import workers_for
with workers_for({LONG}) as workers:
    workers.submit(print, "working", flush=True).result()
    os.kill(os.getpid(), 9)"""
    # They share its output, which closes only when the last of them has gone.
    killed = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60, check=False)
    assert (killed.returncode, killed.stdout) == (-9, b"working\n")
