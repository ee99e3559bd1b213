"""`relaine export` and `relaine verify FILE`, as an operator and an auditor use them."""

import csv
import json
import shutil
from io import BytesIO
from itertools import pairwise
from pathlib import Path

import pytest

from relaine_bot.cli.exporting import scope_of
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence.export_format import Scope
from relaine_bot.evidence.parcels import Packed
from relaine_bot.operations.export_check import check_export
from relaine_bot.operations.reports.table import _cell
from relaine_bot.workspace import BEN
from tests.support.browser import page  # noqa: F401
from tests.support.databases import SqliteDatabase
from tests.support.history import exported


def tamper(settings, script):
    SqliteDatabase(settings.database_path).tamper(script)


def test_an_auditor_needs_only_the_file_and_the_public_keys(settings, relaine):
    Path("trust.json").write_text(relaine("keys", "show").out)
    for key in settings.keys_dir.glob("*.key"):
        key.unlink()
    assert relaine("export", "--output", "all.jsonl").code == 0
    live = json.loads(relaine("verify", "--json").out)
    shutil.rmtree(settings.data_dir)

    report = json.loads(relaine("verify", "all.jsonl", "--trust", "trust.json", "--json").out)

    assert (
        report["ok"] and report["proposals"] == Path("all.jsonl").read_text().count('"kind":"request"') > 14
    )
    assert [report[name] for name in ("events", "links")] == [live[name] for name in ("events", "links")]
    assert any("rolled back" in sentence for sentence in report["unchecked"])
    alone = relaine("verify", "all.jsonl")
    assert alone.code == 1 and "nothing but the file itself says whose keys" in alone.out
    assert "operator run `relaine keys show > trust.json`" in alone.out


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_that_went_through_windows_still_verify(exports, trust, relaine, encoding):
    Path("trust.json").write_text(trust.model_dump_json(indent=4), encoding, newline="\r\n")
    Path("one.jsonl").write_text(exports["proposal"].decode() + "\n", "utf-8-sig", newline="\r\n")
    assert relaine("verify", "one.jsonl", "--trust", "trust.json").code == 0


def test_what_is_wrong_with_a_file_is_named(settings, exports, history, relaine):
    one, bought = exports["proposal"], history.ids["bought"]
    lines = one.splitlines()
    cases = {
        f"{bought} at link 1 (request): its payload is not": one.replace(b"slow", b"fast"),
        "Last verified state: executing": one.replace(b"24.5", b"2.5"),
        "ends without its checkpoint": b"\n".join(lines[:-1]),
        "line 2: it is not as Relaine wrote it": b"\n".join(
            [lines[0], json.dumps(json.loads(lines[1])).encode()]
        ),
        "reformatted no longer verifies": one.replace(b"slow", b"sl\\u006fw"),
        "comes after the checkpoint": one + lines[1],
        "not the header": b"\n".join(lines[1:]),
        "not the trusted": one.replace(history.first_trust.installation.encode(), b"0" * 32),
    }
    for said, content in cases.items():
        Path("spoilt").write_bytes(content)
        verified = relaine("verify", "spoilt")
        assert verified.code == 1 and said in verified.out


def test_a_file_that_is_not_evidence_is_bad_usage_and_no_custody_fault(settings, exports, history, relaine):
    for name in ("one.html", "one.csv"):
        relaine("export", history.ids["bought"], "--output", name)
    Path("trust.json").write_text(relaine("keys", "show").out)
    Path("wide.jsonl").write_text(exports["proposal"].decode(), "utf-16")
    Path("notes.txt").write_text("Call the auditor")
    Path("parcel.json").write_text(Packed.new("{}").as_text())
    kinds = {"one.html": "a page", "one.csv": "a table", settings.database_path: "a database"}
    kinds |= {"trust.json": "after --trust", "wide.jsonl": "UTF-8", "notes.txt": "not an export"}
    kinds |= {"parcel.json": "a parcel"}
    for file, kind in kinds.items():
        refused = relaine("verify", file)
        assert (refused.code, refused.out) == (2, "") and "wrong file" in refused.err and kind in refused.err


def test_a_period_in_which_nothing_happened_is_sealed_as_empty(settings, exports, relaine):
    for name in ("none.html", "none.csv", "none.jsonl"):
        exported = relaine("export", "--since", "2001-01-01", "--until", "2001-03-31", "-o", name)
        assert exported.code == 0 and "(events: 0)" in exported.out
    verified = relaine("verify", "none.jsonl")
    assert verified.code == 0 and "the whole period rests on the audit key's seal" in verified.out

    empty, busy = Path("none.jsonl").read_bytes(), exports["period"].splitlines()
    for forged in (empty.replace(b'"until":"2001', b'"until":"2101'), b"\n".join([busy[0], busy[-1]])):
        Path("forged.jsonl").write_bytes(forged)
        assert "its seal does not cover" in relaine("verify", "forged.jsonl").out


def test_one_proposals_file_holds_nothing_of_any_other(exports, history):
    events = [json.loads(line)["event"] for line in exports["proposal"].splitlines()[1:-1]]
    assert {event["proposal_id"] for event in events} == {history.ids["bought"]}
    assert [event["kind"] for event in events].count("refusal") == 1


async def test_a_period_that_a_restore_cut_into_says_what_was_lost(settings, exports, trust):
    events = [json.loads(line)["event"] for line in exports["whole"].splitlines()[1:-1]]
    [(before, restored)] = [pair for pair in pairwise(events) if pair[1]["kind"] == "restoration"]
    at, later = restored["at"], events[-1]["at"]
    cases = [({"until": at}, 2), ({"since": at}, 2), ({"since": at, "until": at}, 2)]
    for bounds, lost in (*cases, ({"until": before["at"]}, 0), ({"since": later}, 0)):
        verdict = check_export(BytesIO(await exported(settings, Scope(**bounds))), trust)
        assert (verdict.faults, verdict.lost) == ([], lost), bounds


def test_the_live_check_says_that_only_a_checkpoint_shows_a_rollback(settings, relaine):
    assert "Only a checkpoint" in relaine("verify").out


def test_a_log_that_was_cut_is_exported_whole_but_never_sealed(settings, history, relaine):
    """Scenario 23."""
    tamper(settings, f"DELETE FROM audit_events WHERE position = {history.heads['last'].position}")
    Path("one.jsonl").write_text("An earlier export")

    part, whole = (
        relaine("export", history.ids["open"], "-o", "one.jsonl"),
        relaine("export", "-o", "all.jsonl"),
    )

    assert (
        part.code == 1
        and "it is missing" in part.err
        and Path("one.jsonl").read_text() == "An earlier export"
    )
    assert whole.code == 1 and "it is missing" in relaine("verify", "all.jsonl").out
    assert not list(Path().glob(".draft-*"))


def test_a_damaged_row_spoils_its_own_proposal_only_in_every_form(settings, history, relaine):
    bought = history.ids["bought"]
    tamper(settings, f"UPDATE links SET body = x'ff0a22' WHERE proposal_id = '{bought}' AND position = 4")
    relaine("export", "-o", "all.jsonl")

    [fault] = json.loads(relaine("verify", "all.jsonl", "--json").out)["faults"]

    assert (fault["proposal_id"], fault["link"], fault["last_verified_status"]) == (bought, 4, "pending")
    for name in ("all.html", "all.csv"):
        assert relaine("export", "-o", name).code == 1
        text = Path(name).read_text("utf-8")
        assert fault["message"] in text and "The last second flickers" not in text


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["P-00000000", "-o", "x"], "no proposal P-00000000"),
        (["--format", "pdf", "-o", "x"], "Choose jsonl, html, csv or v1"),
        (["-o", "data/relaine.db"], "Relaine's own data"),
        (["-o", "data/keys/audit.key"], "Relaine's own data"),
        (["-o", "nowhere/x"], "a folder that exists"),
    ],
)
def test_bad_usage_writes_nothing(settings, relaine, arguments, said):
    refused = relaine("export", *arguments)
    assert refused.code == 2 and said in refused.err and not Path("x").exists()
    assert relaine("verify").code == 0


def test_a_period_is_read_as_people_write_it():
    march = Scope(since="2026-03-01T00:00:00.000Z", until="2026-04-01T00:00:00.000Z")
    for since, until in [("2026-03-01", "2026/3/31"), (" 2026-03-01 01:00+01:00", "2026-04-01t00:00 utc")]:
        assert scope_of(None, since, until) == march
    for since in ("01/03/2026", "2026-02-30", "yesterday", "", "0001-01-01T00:00+01:00"):
        with pytest.raises(InvalidInput, match="year first"):
            scope_of(None, since, None)
    assert scope_of("`p-7k3qx9ab`", None, None) == Scope(proposal_id="P-7K3QX9AB")


def test_the_table_names_the_demos_people_and_holds_no_formula(settings, relaine):
    shutil.copytree(settings.data_dir, "copy")
    Path("copy").rename(settings.data_dir / "demo")
    assert relaine("export", "--demo", "--format", "CSV", "-o", "table").code == 0
    with Path("table").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    voters = {row["actor_name"] for row in rows if row["kind"] == "review"}
    assert voters == {"Ada Example", "Ben Sample", "Chloé Exemple"}
    assert any("certificat d’été" in row["payload"] for row in rows)
    hostile = ("=1+1", " +1", "-1", "@SUM(A1)", "＝1", "\t=1", "\r=1")
    assert list(map(_cell, hostile)) == [
        "'=1+1",
        "' +1",
        "'-1",
        "'@SUM(A1)",
        "'＝1",
        r"\u{0009}=1",
        r"\u{000D}=1",
    ]
    assert _cell('a;=1+1; @b;"-1";c-d') == "a;'=1+1;' @b;'\"-1\";c-d"


async def test_the_page_shows_text_as_text_and_fetches_nothing(settings, history, page, tmp_path):  # noqa: F811
    (tmp_path / "all.html").write_bytes(await exported(settings, form="html"))
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))

    await page.goto((tmp_path / "all.html").as_uri())

    assert len(fetched) == 1 and await page.locator("script, dd b:text('it')").count() == 0
    assert "signed and unaltered, but a restore lost 2 events" in await page.inner_text(".verdict")
    assert "=Renew <b>it</b>" in await page.text_content(f"#{history.ids['updated']} dl")
    steps = await page.locator(f"#{history.ids['bought']} li > b").all_text_contents()
    assert steps[3:] == [
        "Turned away",
        "Approved by",
        "Approved by",
        "Approval used up by",
        "Done by",
        "Inspected by",
    ]


async def test_names_come_from_slack_and_an_outage_does_not_fail_the_export(bot):
    await bot.approve(await bot.propose(), BEN)

    assert (await bot.cli("export", "-o", "named.html")).code == 0
    bot.ws.faults.fail("users.info", status=500, times=None)
    unnamed = await bot.cli("export", "-o", "unnamed.html")

    assert "Ben Sample" in Path("named.html").read_text("utf-8")
    assert (
        unnamed.code == 0 and "by id alone" in unnamed.err and BEN in Path("unnamed.html").read_text("utf-8")
    )
