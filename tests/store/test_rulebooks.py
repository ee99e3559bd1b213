"""Promise 5, for the rules: what a rulebook meant is kept, and cannot be changed unnoticed."""

import pytest

from relaine_bot.evidence.faults import BrokenRulebook
from relaine_bot.workspace import ADA, BEN
from tests.support.databases import REFUSED
from tests.support.gate import started
from tests.support.history import faults_in


@pytest.fixture(autouse=True)
async def a_decision(settings):
    async with started(settings) as desk:
        await desk.vote(await desk.call())


def test_the_database_refuses_to_rewrite_a_rulebook(database):
    before = database.rows("SELECT * FROM rulebooks")
    other = "INTO rulebooks SELECT hash, '{}' FROM rulebooks WHERE TRUE"
    for sql in (
        "UPDATE rulebooks SET body = '{}'",
        "DELETE FROM rulebooks",
        f"INSERT {other} ON CONFLICT (hash) DO UPDATE SET body = excluded.body",
        "TRUNCATE rulebooks" if database.url else f"INSERT OR REPLACE {other}",
    ):
        with pytest.raises(REFUSED, match="append-only"):
            database.rows(sql)
    assert database.rows("SELECT * FROM rulebooks") == before and BEN in before[0]["body"]


@pytest.mark.parametrize(
    "script",
    [f"UPDATE rulebooks SET body = replace(body, '{BEN}', '{ADA}')", "DELETE FROM rulebooks"],
    ids=["changed", "removed"],
)
async def test_verification_reports_a_rulebook_that_was_tampered_with(settings, database, script):
    assert await faults_in(settings) == []
    database.tamper(script)

    [fault] = await faults_in(settings)
    assert isinstance(fault, BrokenRulebook)
