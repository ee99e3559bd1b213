"""Actions and previews on the operator's database."""

import asyncio
import sys

import pytest

from relaine_bot.actions.protocol import Outcome, PreviewFailed
from relaine_bot.actions.sql.action import SqlAction
from relaine_bot.built_in import parse_rulebook
from relaine_bot.client import Refused
from relaine_bot.errors import SettingsError
from tests.support.agents import staged
from tests.support.customers import CONFIG, TOM, customers_on_the_engine, declared, frozen, sent

UPGRADE = "update customers set plan = 'pro' where id = :id"
PLAN = '{ sql = "select plan from customers where id = :id" }'


@pytest.fixture
def shop(request, tmp_path, database, monkeypatch):
    with customers_on_the_engine(request, tmp_path) as shop:
        monkeypatch.setenv("SHOP", shop.url)
        shop.action = lambda *given, **keys: declared(tmp_path, shop.url, *given, **keys)
        yield shop


async def test_an_approved_statement_runs_once_unless_its_preview_has_moved(shop, idle_bot, monkeypatch):
    async with staged(idle_bot, monkeypatch, CONFIG) as scene:
        first, second = [await scene.agent.propose("credit", TOM | {"amount": sum}) for sum in (5, 7)]
        assert "Tom" in (await scene.card(first)).text
        done = await scene.approved(first)
        assert (done.status, done.result) == ("succeeded", {"rows": 1, "result": {"Balance": 5}})

        shop.rows("UPDATE customers SET plan = 'pro'")
        assert (await scene.approved(second)).status == "stale"
        with pytest.raises(Refused, match="The amount cannot hold a NUL"):
            await scene.agent.propose("credit", TOM | {"amount": "1\0"})
        assert (shop.column("balance"), await idle_bot.faults()) == ([5, 0], [])


async def test_a_list_is_one_transaction_and_each_statement_must_match_enough_and_no_more(shop):
    for second, reason, words in [
        ("update customers set plan = 'x'", "too_many_rows", "Statement 2 matched more rows"),
        ("update customers set plan = 'x' returning id", "too_many_rows", "which is 1"),
        ("with a as (select 1) delete from customers", "too_many_rows", "Statement 2"),
        ("delete from customers where id = 9", "no_rows", "Statement 2 matched no row"),
        ("select 1 from customers where balance > 0", "no_rows", "Statement 2"),
        ("update customers set id = 2 where id = 1", "database_refused", "unique"),
    ]:
        outcome = await sent(shop.action([UPGRADE, second], "id", receipts="true"), id=1)
        assert (outcome.kind, outcome.reason) == ("failed", reason)
        assert words.lower() in outcome.output["error"].lower() and shop.column("plan") == ["free", "free"]

    both = [UPGRADE, "update customers set balance = 3 returning name"]
    outcome = await sent(shop.action(both, "id", max_rows=2, result='{ Who = "sort(rows[].name)" }'), id=1)
    assert outcome == Outcome("succeeded", {"rows": 3, "result": {"Who": ["Tom", "Una"]}})


async def test_rows_past_those_that_a_result_sees_still_count(shop):
    many = """with recursive n(i) as (select 3 union all select i + 1 from n where i < 1202)
              insert into customers (id) select i from n returning id"""
    assert (await sent(shop.action(many, max_rows=1199))).reason == "too_many_rows"
    outcome = await sent(shop.action(many, max_rows=1200, result='{ Seen = "length(rows)" }'))
    assert outcome.output == {"rows": 1200, "result": {"Seen": 1000}}


async def test_a_preview_is_one_row_or_what_show_picks_and_never_writes(shop):
    async def previewed(sql, show=""):
        return await shop.action("select 1", preview=f'{{ sql = "{sql}" {show} }}').preview({})

    everyone = "select name, id from customers order by id"
    assert list((await previewed(f"{everyone} limit 1")).items()) == [("name", "Tom"), ("id", 1)]
    assert await previewed(f"{everyone} limit 1", ', show = { Who = "name" }') == {"Who": "Tom"}
    assert await previewed(everyone, ', show = { All = "rows[].name" }') == {"All": ["Tom", "Una"]}
    writing = "with a as (select 1) update customers set plan = 'x' where id = 1 returning id"
    for sql, words in [
        (everyone, "more than 1 record"),
        (f"{everyone} limit 0", "could not find that"),
        ("select 1 as a, 2 as a", 'named "a"'),
        (writing, "read-?only"),
    ]:
        with pytest.raises(PreviewFailed, match=words):
            await previewed(sql)
    assert shop.column("plan") == ["free", "free"]


async def test_a_row_that_moves_while_the_change_waits_for_it_is_stale(shop):
    action = shop.action("insert into customers (id) values (3)", "id", preview=PLAN)
    call = await frozen(action, id=1)
    with shop.held("UPDATE customers SET plan = 'team' WHERE id = 1"):
        sending = asyncio.create_task(action.send(call))
        await asyncio.wait([sending], timeout=0.3)
    assert await sending == Outcome("stale", {"plan": "team"})

    shop.rows("DELETE FROM customers WHERE id = 1")
    assert (await action.send(call), shop.column("id")) == (Outcome("stale", {}), [2])


async def test_of_two_changes_that_rest_on_one_total_only_one_is_made(shop):
    total = '{ sql = "select count(*) as customers from customers" }'
    action = shop.action("insert into customers (id) values (:id)", "id", preview=total)
    calls = [await frozen(action, id=number) for number in (3, 4)]
    outcomes = await asyncio.gather(*map(action.send, calls))
    assert sorted(outcome.kind for outcome in outcomes) == ["stale", "succeeded"]


async def test_replicas_that_send_one_call_together_change_it_once(shop):
    credit = "update customers set balance = balance + 1 where id = 1"
    action = shop.action(credit, receipts="true")
    call = await frozen(action)
    outcomes = await asyncio.gather(*(action.for_attempt(number).send(call) for number in (1, 2, 3, 3)))
    assert ("succeeded" in [it.kind for it in outcomes], shop.column("balance")) == (True, [1, 0])


async def test_a_locked_database_is_not_sent_and_a_slow_statement_is_rolled_back(shop):
    action = shop.action(UPGRADE, "id")
    call = await frozen(action, id=1)
    call.timeout_seconds = 0.4
    with shop.held():
        assert (await action.send(call)).kind == "not_sent"

    endless = "with recursive n(i) as (select 1 union all select i + 1 from n) select max(i) from n"
    assert await shop.action([UPGRADE, endless], "id").send(call) == Outcome("failed", reason="too_slow")
    assert shop.column("plan") == ["free", "free"]
    call.timeout_seconds = 20
    assert (await action.send(call)).kind == "succeeded"


async def test_a_commit_whose_answer_is_lost_is_unknown_until_its_receipt_is_read(
    postgres, shop, monkeypatch
):
    change = SqlAction._change

    async def change_and_hang_up(self, session, snapshot):
        async def commit(real=session.commit):
            await real()
            session.close()
            await real()

        session.commit = commit
        return await change(self, session, snapshot)

    monkeypatch.setattr(SqlAction, "_change", change_and_hang_up)
    action = shop.action(UPGRADE, "id", receipts="true")
    call = await frozen(action, id=1)
    assert (await action.send(call)).kind == "unknown"
    assert await action.look_up(call) == Outcome("succeeded", {"rows": 1})


async def test_a_check_prepares_each_statement_and_changes_nothing(shop):
    await shop.action(UPGRADE, "id", receipts="true", preview=PLAN).check()
    assert shop.column("plan") == ["free", "free"]
    with pytest.raises(Exception, match="relaine_receipts"):
        shop.rows("SELECT * FROM relaine_receipts")
    with pytest.raises(SettingsError, match=r"actions\.it\.database: .*nowhere"):
        await shop.action([UPGRADE, "delete from nowhere"], "id").check()
    with pytest.raises(SettingsError, match="nothing"):
        await shop.action(UPGRADE, "id", preview='{ sql = "select nothing from customers" }').check()


async def test_relaines_own_database_is_refused_however_it_is_spelt(bot, tmp_path):
    if url := bot.database.url:
        spellings = [url.replace("127.0.0.1", "127.1"), url.replace("postgresql:", "postgres:")]
    else:
        (tmp_path / "soft.db").symlink_to(bot.database.path)
        with pytest.raises(SettingsError, match="Relaine's own"):
            declared(tmp_path, "sqlite:///soft.db", "select 1")
        (tmp_path / "elsewhere").mkdir()
        spellings = [
            f"sqlite:///{bot.database.path}",
            f"sqlite:///{tmp_path}/soft.db",
            "sqlite:///../hard.db",
        ]

    with pytest.MonkeyPatch.context() as patch:
        # From another folder, where the start cannot tell by the name.
        patch.chdir(tmp_path / "data")
        for spelling in spellings:
            if "hard" in spelling:
                (tmp_path / "hard.db").hardlink_to(bot.database.path)
            action = declared(tmp_path / "elsewhere", spelling, "delete from timers", max_rows=99)
            outcome = await sent(action)
            assert outcome.kind == "failed"
            assert ("hard link" if "hard" in spelling else "Relaine's own") in outcome.output["error"]
    assert bot.rows("SELECT * FROM timers")


async def test_a_missing_file_is_not_created(tmp_path):
    action = declared(tmp_path, "sqlite:///shop?mode=rwc#.db", "select 1")
    assert (await sent(action)).kind == "not_sent"
    with pytest.raises(SettingsError, match="No such file"):
        await action.check()
    assert list(tmp_path.iterdir()) == []


async def test_a_password_is_told_nowhere_and_can_be_renewed(tmp_path, dead_address):
    place = dead_address.removeprefix("http://")

    def rulebook(database, **environment):
        return parse_rulebook(f'[actions.it]\ndatabase = "{database}"\nsql = "select 1"', None, environment)

    for database, given in [
        ("${SHOP}", f"postgresql://shop:hunter-NEW@{place}/shop"),
        ("${SHOP}", f"postgresql://shop@{place}/shop?password=hunter-NEW"),
        (f"postgresql://shop:${{SHOP}}@{place}/shop", "hunter-NEW@/#?"),
    ]:
        new, old = rulebook(database, SHOP=given), rulebook(database, SHOP=given.replace("NEW", "OLD"))
        action = new.action("it")
        outcome = await sent(action)
        told = [new.meaning, action.terms({}), action.outgoing({}), outcome]
        with pytest.raises(SettingsError, match="cannot be reached") as error:
            await action.check()
        assert (outcome.kind, new.hash) == ("not_sent", old.hash) and "hunter" not in str(
            [*told, error.value]
        )
    assert rulebook("${SHOP}", SHOP=f"postgresql://{place}/a").hash != new.hash

    for database, given in [
        (f"postgresql://shop:hunter2@{place}/shop", ""),
        (f"mysql://shop:hunter2@{place}/shop", ""),
        ("${SHOP}", f"postgresql://shop:hunter/2@{place}/shop"),
    ]:
        with pytest.raises(SettingsError) as error:
            rulebook(database, SHOP=given)
        assert "hunter" not in str(error.value)


def test_postgresql_without_its_driver_says_what_to_install(tmp_path, monkeypatch, dead_address):
    monkeypatch.setitem(sys.modules, "asyncpg", None)
    with pytest.raises(SettingsError, match=r"Install relaine\[postgres\]"):
        declared(tmp_path, dead_address.replace("http", "postgresql"), "select 1")


@pytest.mark.parametrize(
    ("sql", "words"),
    [
        ("commit", "Remove COMMIT"),
        (["select 1", "/* a /* b */ */ -- c\n End"], "Remove END"),
        ("prepare transaction 'x'", "Remove PREPARE"),
        ("select 1; commit", "one statement"),
        ("attach 'data/relaine.db' as ours", "ATTACH reaches outside"),
        ("select 'open", "never closed"),
        ("select {id}", "Write a parameter as :name"),
        ("select :other", ":other is not a required parameter"),
        ("-- nothing", "not a statement"),
        ([], "empty"),
    ],
)
def test_a_mistake_in_a_statement_stops_the_start(tmp_path, sql, words):
    with pytest.raises(SettingsError, match=words):
        declared(tmp_path, "sqlite:///shop.db", sql, "id")
