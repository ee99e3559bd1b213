"""Agents hand parcels on through `@step`, with no server."""

import json
import pickle
import re
from datetime import UTC, date, datetime
from decimal import Decimal
from hashlib import sha256
from pathlib import Path
from typing import TypedDict

import pytest
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph

from relaine_bot.client import CustodyFault, Parcel, step
from relaine_bot.errors import InvalidInput, SettingsError
from tests.evidence import independent_reader

pytestmark = pytest.mark.usefixtures("team")


@step("Add them up")
def add(*numbers, more=(), named=None):
    return sum(numbers) + sum(more) + sum((named or {}).values())


def sent(parcel):
    return Parcel.from_json(parcel.to_json())


async def test_functions_and_methods_see_payloads_and_each_hand_off_is_signed(team):
    class Calculator:
        rate = 2

        @step("Apply the rate")
        async def tax(self, totals, rounding):
            return {"tax": round(totals["wages"] * self.rate, rounding)}

    began = datetime.now(UTC).replace(microsecond=0)
    totals = step("Read the totals")(lambda text: {"wages": int(text)})(Parcel.of("21"))
    team.become("calculator")
    result = sent(await Calculator().tax(totals=sent(totals), rounding=0))

    assert result.value == {"tax": 42} and Calculator.tax.__name__ == "tax"
    first, second = result.links
    said = [(link.by, link.statement) for link in result.links]
    assert said == [("extractor", "Read the totals"), ("calculator", "Apply the rate")]
    assert second.inputs[0].hash == first.output_hash
    assert began <= datetime.fromisoformat(first.at) <= datetime.now(UTC)


def test_nothing_that_is_done_to_a_value_changes_its_parcel():
    given = {"lines": [1]}
    parcel = Parcel.of(given)
    given["lines"].append(2)
    parcel.value["lines"].append(3)
    result = step("Spoil it")(lambda value: value["lines"].append(4) or value)(parcel)

    assert (parcel.value, result.value) == ({"lines": [1]}, {"lines": [1, 4]})
    assert "lines" not in repr(parcel)
    with pytest.raises(AttributeError):
        parcel.wire = result.wire


def test_a_join_holds_each_link_once_and_tells_equal_values_apart(team):
    parcel = add(Parcel.of(1))
    for _ in range(12):
        left, right = add(parcel), add(parcel)
        parcel = add(sent(left), more=[sent(right)], named={"again": left})

    assert (sent(parcel).value, len(sent(parcel).links)) == (3**12, 1 + 12 * 3)
    assert left != right and len({taken.link for taken in parcel.links[-1].inputs}) == 2
    assert len(sent(add(Parcel.of(1), Parcel.of(1), parcel)).links) == 38


def test_numbers_and_the_order_of_keys_survive_a_carrier_that_rewrites_json(team):
    value = {"z": 2.0, "id": 2**70 + 1, "a": [True, 1, -0.0, 1e-7, 0.1 + 0.2], "é": "\u2028😀", "n": None}
    wire = team.through(Parcel.of(value), "extractor").to_json()
    rewritten = json.dumps(json.loads(wire, parse_int=float), sort_keys=True, indent=2)

    assert wire.isascii()
    for arrived in (rewritten, rewritten.encode("utf-16"), "\ufeff" + wire + "\r\n"):
        assert repr(Parcel.from_json(arrived).value) == repr(value)
    assert Parcel.of((1, (2,))).value == [1, [2]]


def test_no_hash_gives_away_a_value_that_was_left_behind():
    first = step("Decide")(lambda _: True)(Parcel.of(True))
    second = step("Forget it")(lambda _: None)(first)

    assert json.loads(first.to_json())["salt"] not in second.to_json()
    hashes = [second.links[0].inputs[0].hash, second.links[0].output_hash]
    guesses = [f"relaine/parcel/v1\n{salt}true" for salt in ("", json.loads(second.to_json())["salt"])]
    assert len({*hashes, *(sha256(guess.encode()).hexdigest() for guess in guesses)}) == 4


@pytest.mark.parametrize(
    ("value", "told"),
    [
        ({"tax": [Decimal("1.10")]}, r"\['tax'\]\[0\] is of type Decimal"),
        ({1: "one"}, "key of type int"),
        ([float("inf")], "not a finite number"),
        (float("nan"), "not a finite number"),
        ({"on": date(2026, 1, 1)}, "of type date"),
        ({1}, "of type set"),
        (b"\xff", "of type bytes"),
        (object(), "of type object"),
        ("\ud800", "half of a character"),
        (json.loads("[" * 202 + "]" * 202), "nested over 200"),
        ("é" * 500_000, "at most 1,000,000 bytes"),
    ],
    ids=range(11),
)
def test_a_value_that_would_not_arrive_as_it_left_is_refused(value, told):
    for make in (Parcel.of, lambda value: step("Make it")(lambda _: value)(Parcel.of(0))):
        with pytest.raises(InvalidInput, match=told):
            make(value)


def test_a_step_that_fails_hands_nothing_on_and_can_be_tried_again():
    parcel, divisors = add(Parcel.of(6)), [2, 0]
    divide = step("Divide")(lambda value: value // divisors.pop())
    with pytest.raises(ZeroDivisionError):
        divide(parcel)
    assert [link.statement for link in sent(divide(parcel)).links] == ["Add them up", "Divide"]


def test_misuse_and_limits_stop_a_step_before_it_runs(team, monkeypatch):
    never = step("Never")(lambda *_: pytest.fail("It ran"))
    parcel = add(Parcel.of(1))
    with pytest.raises(InvalidInput, match="got no parcel"):
        never(parcel.to_json())
    with pytest.raises(InvalidInput, match="at most 32 parcels"):
        never(*[parcel] * 33)
    for statement in (add, " ", "two\nlines", "x" * 201):
        with pytest.raises(InvalidInput, match="Say what a step does"):
            step(statement)
    with pytest.raises(InvalidInput, match="yields"):
        step("Stream")(lambda value: (yield value))

    for _ in range(999):
        parcel = add(parcel)
    assert len(sent(parcel).links) == 1000
    with pytest.raises(InvalidInput, match="at most 1000 links"):
        never(parcel)

    for setting in ("RELAINE_TRUST", "RELAINE_KEY"):
        monkeypatch.setenv(setting, "nowhere")
        with pytest.raises(SettingsError, match=f"{setting} names nowhere"):
            never(parcel)
        monkeypatch.delenv(setting)
        with pytest.raises(SettingsError, match=f"{setting} is not set"):
            never(parcel)


def test_a_step_makes_no_parcel_that_its_receiver_would_find_too_large():
    widest, parcel = step('"' * 200)(max), add(Parcel.of(1))
    for _ in range(170):
        parcel = widest(*[parcel] * 32)
    assert sent(step("Fill it")(lambda _: "x" * 999_998)(parcel)).links[-2].inputs[31]
    with pytest.raises(InvalidInput, match="at most 4,000,000 characters"):
        step("Fill it")(lambda _: "é" * 499_999)(parcel)


class State(TypedDict):
    parcel: Parcel


def test_a_parcel_comes_out_of_a_checkpointer_and_is_verified_again(team, tmp_path):
    graph = StateGraph(State).add_sequence(
        [(name, lambda state: {"parcel": add(state["parcel"], 1)}) for name in ("extract", "compute")]
    )
    graph.add_edge(START, "extract")

    def run(state, thread, spoil=""):
        with SqliteSaver.from_conn_string(str(tmp_path / "graph.db")) as saver:
            saver.serde = JsonPlusSerializer(allowed_msgpack_modules=[Parcel])
            saver.conn.executescript(spoil)
            compiled = graph.compile(saver, interrupt_before=["extract", "compute"])
            return compiled.invoke(state, {"configurable": {"thread_id": thread}})["parcel"]

    for thread in ("sound", "spoilt"):
        run({"parcel": Parcel.of(70706)}, thread)
        run(None, thread)
    team.become("calculator")
    result = run(None, "sound")
    assert (result.value, [link.by for link in result.links]) == (70708, ["extractor", "calculator"])
    assert pickle.loads(pickle.dumps(result)) == result

    spoil = "UPDATE checkpoints SET checkpoint = CAST(replace(checkpoint, '\"70707\"', '\"10707\"') AS BLOB)"
    with pytest.raises(CustodyFault, match=r"link 1 \(extractor\): its payload is not"):
        run(None, "spoilt", spoil)


def test_the_manuals_example_runs(capsys):
    manual = (Path(__file__).parents[2] / "docs/developers/parcels.md").read_text("utf-8")
    exec(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)[0], {})
    assert capsys.readouterr().out == "{'tax': 10400}\n"


def test_a_reader_that_shares_no_code_checks_a_parcel_by_the_manual(team):
    start = add(Parcel.of(20))
    wire = team.reviewed(add(team.through(start, "calculator"), team.through(start, "filer"))).to_json()

    path = independent_reader.verify_parcel(json.loads(wire), team.trust.to_json())
    assert [link["by"] for link in path] == ["extractor", "calculator", "filer", "filer", "U024BE7LH"]
    with pytest.raises(AssertionError):
        independent_reader.verify_parcel(json.loads(wire) | {"payload": "41"}, team.trust.to_json())
