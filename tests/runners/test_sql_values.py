"""A parameter stays a value, and reaches its column as what was meant."""

import asyncio
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from relaine_bot.domain import InvalidParams
from tests.support.customers import customers_on_the_engine, declared, sent

AWKWARD = [*"/\\.'\"`-;?%\n\r\0é", "..", "--", "/*", ":name", "$1", "$$", "${SHOP}", "' or ''='", "{name}"]


@pytest.fixture
def shop(request, tmp_path, database):
    with customers_on_the_engine(request, tmp_path) as shop:
        yield shop


@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(AWKWARD), max_size=6).map("".join))
@example("a\0b")
@example("'; delete from customers; --")
def test_any_text_is_stored_as_it_is_or_refused_under_its_field(shop, tmp_path, text):
    action = declared(tmp_path, shop.url, "update customers set name = :name where id = 1", "name")
    if "\0" in text:
        with pytest.raises(InvalidParams) as error:
            asyncio.run(action.normalise({"name": text}))
        assert list(error.value.problems) == ["name"]
    else:
        assert asyncio.run(sent(action, name=text)).kind == "succeeded"
        assert shop.column("name") == [text, "Una"]


async def test_a_name_is_not_found_in_a_string_a_comment_or_a_cast(shop, tmp_path):
    more = "|| $q$ :d; '$q$ || E'\\':e' || :id::text || (array['f'])[1:id]::text" if shop.is_postgres else ""
    sql = f"""update customers -- don't :a
              set name = 'it''s :b; ' || :text /* :c; */ {more} where id=:id returning name as ":g";"""
    outcome = await sent(
        declared(tmp_path, shop.url, sql, "id", "text", result="{ N = '\":g\"' }"), id=1, text="x"
    )
    assert outcome.output["result"] == {"N": "it's :b; x" + " :d; '':e1{f}" * shop.is_postgres}


async def test_json_reaches_postgresqls_types_and_comes_back_unrounded(postgres, shop, tmp_path):
    key = "0b0e7a52-5f0c-4b0e-9d55-0c6c2b7d8a11"
    # A column's type, what is sent, what is stored, and what a result shows.
    cases = [
        ("integer", 25.0, 25, 25),
        ("bigint", "9007199254740993", 2**53 + 1, "9007199254740993"),
        ("numeric", 0.1, Decimal("0.1"), "0.1"),
        ("numeric(10, 2)", 19.99, Decimal("19.99"), "19.99"),
        ("date", "2027-01-31", date(2027, 1, 31), "2027-01-31"),
        (
            "timestamptz",
            "2027-01-31T10:00+02:00",
            datetime(2027, 1, 31, 8, tzinfo=UTC),
            "2027-01-31T08:00:00+00:00",
        ),
        ("uuid", key, UUID(key), key),
        ("jsonb", {"a": [1, None]}, '{"a": [1, null]}', {"a": [1, None]}),
        ("jsonb", "text", '"text"', "text"),
        ("boolean", False, False, False),
        ("text[]", ['a"b', "c,\\", None], ['a"b', "c,\\", None], ['a"b', "c,\\", None]),
        ("char(3)", "abc", "abc", "abc"),
        ("text", 12, "12", "12"),
        ("integer", None, None, None),
    ]
    names = [f"c{number}" for number in range(len(cases))]
    types, values, stored, shown = (
        dict(zip(names, column, strict=True)) for column in zip(*cases, strict=True)
    )
    shop.rows(f"CREATE TABLE typed ({', '.join(f'{name} {kind}' for name, kind in types.items())})")
    sql = f"insert into typed values (:{', :'.join(names)}) returning *"
    action = declared(tmp_path, shop.url, sql, *names, result='{ Row = "rows[0]" }')

    assert (await sent(action, **values)).output["result"] == {"Row": shown}
    assert shop.rows("SELECT * FROM typed") == [stored]

    with pytest.raises(InvalidParams) as error:
        await action.normalise(values | {"c0": 2.5, "c4": "2027-02-30", "c6": "x"})
    assert list(error.value.problems) == ["c0", "c4", "c6"] and "type, date" in str(error.value)
    assert "too long" in (await sent(action, **values | {"c11": "abcd"})).output["error"]
