"""Any action can be asked for in words, whatever its JSON Schema."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relaine_bot.domain.params import ActionSpec
from relaine_bot.domain.reading import Reader
from relaine_bot.reading import OllamaModel
from relaine_bot.reading.prompt import build_prompt
from relaine_bot.reading.text import Text
from relaine_bot.tasks import grammar
from relaine_bot.tasks.grammar.facts import search
from relaine_bot.tasks.grammar.settling import settlement
from relaine_bot.tasks.types import CREATE_TASK, UPDATE_TASK

# Each of these crashes Ollama's runner, or is refused by it, when sent as it is.
AWKWARD = {
    "type": "object",
    "required": ["code", 'say "a\\b"'],
    "properties": {
        "code": {"type": "string", "pattern": r"\d+", "maxLength": 5000},
        'say "a\\b"': {"enum": ['a\\b"', None, {"x": 1}]},
        "nothing": {"enum": []},
        "pair": {"type": "array", "prefixItems": [{"type": "integer"}, True], "maxItems": 100000},
        "anything": True,
        "never": False,
        "parent": {"$ref": "#/$defs/node"},
    },
    "$defs": {"node": {"properties": {"parent": {"$ref": "#/$defs/node"}}}},
}


def action(required=(), **properties):
    return ActionSpec("pay", "Pay", {"type": "object", "required": list(required), "properties": properties})


@pytest.fixture
def read(model, faulty_ollama, context):
    async def read(spec, text, **params):
        faulty_ollama.replies = [{"action": spec.name, "params": params, "rationale": "The model's reason."}]
        return await grammar.readers([CREATE_TASK, UPDATE_TASK, spec], model).ask_model(text, context)

    return read


@pytest.mark.parametrize(
    ("text", "amount", "is_stated"),
    [
        ("pay 2k", 2000, True),
        ("pay 2k", 2, False),
        ("pay twelve", 12, True),
        ("pay two hundred", 2, False),
        ("pay forty-five", 5, False),
        ("paie les deux cents", 2, False),
    ],
)
async def test_part_of_a_number_is_not_an_amount(read, text, amount, is_stated):
    reading = await read(action(["amount"], amount={"type": "number"}), text, amount=amount)
    assert reading.params == ({"amount": amount} if is_stated else {})


async def test_a_figure_in_a_reference_is_not_also_the_amount(read):
    spec = action(["amount"], order={"type": "string"}, amount={"type": "number"})
    reading = await read(spec, "pay order A-17", order="A-17", amount=17)
    assert (reading.outcome, reading.params) == ("needs_input", {"order": "A-17"})


@pytest.mark.parametrize(
    ("text", "choices", "chosen", "params"),
    [
        ("pay 20€", ["EUR", "USD"], "EUR", {"how": "EUR"}),
        ("pay 20", ["EUR", "USD"], "EUR", {}),
        (
            "pay by transfer from the bank",
            ["bank_transfers", "cash"],
            "bank_transfers",
            {"how": "bank_transfers"},
        ),
        ("pay class Aa", ["AA", "Aa"], "Aa", {"how": "Aa"}),
    ],
)
async def test_a_choice_is_stated_in_any_form_of_its_words(read, text, choices, chosen, params):
    assert (await read(action(how={"enum": choices}), text, how=chosen)).params == params


async def test_an_option_gives_way_when_one_number_is_used_twice(read):
    spec = action(["amount"], amount={"type": "number"}, tip={"type": "number"})
    reading = await read(spec, "pay -$1,200", amount=-1200, tip=-1200)
    assert (reading.outcome, reading.params) == ("draft", {"amount": -1200})


async def test_a_repeated_choice_counts_once(read):
    reading = await read(action(by={"items": {"enum": ["cash", "card"]}}), "pay by cash", by=["cash", "cash"])
    assert reading.params == {"by": ["cash"]}


async def test_invented_options_are_dropped(read):
    spec = action(payee={"type": "string"}, memo={"type": "string"}, force={"type": "boolean"})
    reading = await read(spec, "pay Acme", payee="Acme Ltd", memo="Consulting", force=True)
    assert (reading.outcome, reading.params) == ("draft", {"payee": "Acme"})


async def test_required_text_that_is_not_in_the_request_is_left_for_the_form(read):
    reading = await read(action(["payee"], payee={"type": "string"}), "pay them", payee="Globex")
    assert (reading.outcome, reading.params) == ("needs_input", {})


async def test_a_stated_day_may_be_rewritten_as_text(read):
    reading = await read(action(["on"], on={"type": "string"}), "pay on Friday", on="2026-03-13")
    assert (reading.outcome, reading.params, reading.message) == ("draft", {"on": "2026-03-13"}, "")


@pytest.mark.parametrize("reference", ["#/nowhere", "#/properties/to", "{address}/schema.json"])
async def test_a_reference_that_leads_nowhere_is_named(read, dead_address, reference):
    reading = await read(action(to={"$ref": reference.format(address=dead_address)}), "pay Acme", to="Acme")
    assert reading.outcome == "needs_input" and "$ref" in reading.message


def test_a_schema_that_multiplies_itself_makes_a_small_prompt():
    spec = action(**{f"part{number}": {"$ref": "#"} for number in range(40)})
    assert len(json.dumps(build_prompt([spec]))) < 5000


VALUES = st.recursive(
    st.none() | st.booleans() | st.sampled_from([0, 2, 2.5, "", "Acme", "Friday", "<@U1>"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=4,
)
TYPES = st.sampled_from(["string", "integer", "number", "boolean", "null", "array", "object"])
SCHEMAS = st.recursive(
    st.booleans()
    | st.fixed_dictionaries(
        {},
        optional={
            "type": TYPES | st.lists(TYPES, min_size=1, unique=True),
            "format": st.sampled_from(["date", "slack-user", "task-id", "email"]),
        },
    )
    | st.fixed_dictionaries({"enum": st.lists(VALUES, max_size=3)})
    | st.fixed_dictionaries({"const": VALUES})
    | st.just({"$ref": "#"}),
    lambda inner: (
        st.fixed_dictionaries({"items": inner})
        | st.fixed_dictionaries({"properties": st.dictionaries(st.sampled_from("ab"), inner)})
        | st.dictionaries(
            st.sampled_from(["anyOf", "oneOf", "allOf"]), st.lists(inner, min_size=1, max_size=2)
        )
    ),
    max_leaves=5,
)


@settings(max_examples=300)
@given(SCHEMAS, VALUES)
def test_any_schema_and_any_reply_give_a_reading(context, schema, value):
    spec = action(["a"], a=schema)
    request = search(Text("pay Acme 2 on Friday for #3 and tell <@U1>"), context)
    option = settlement(spec, request)
    assert '"enum": []' not in json.dumps([option.slots.schema(), build_prompt([spec])])
    reading = option.settle({"a": value}, certainty=1).finish(Reader(kind="model"), "A reason.")
    assert "a" in reading.params if reading.outcome == "draft" else reading.message


def test_a_schema_that_refers_to_itself_leaves_the_model_no_object_to_ramble_in(context):
    request = search(Text("Stamp a code: the code is 12"), context)
    offered = json.dumps(settlement(ActionSpec("stamp", "Stamp a code", AWKWARD), request).slots.schema())
    assert '"parent"' in offered and '{"type": "object"}' not in offered


@pytest.mark.ollama
async def test_ollama_accepts_what_is_sent_for_an_awkward_schema(real_model, context):
    model = OllamaModel(host=real_model.host, name=real_model.name)
    readers = grammar.readers([CREATE_TASK, UPDATE_TASK, ActionSpec("stamp", "Stamp a code", AWKWARD)], model)
    reading = await readers.read("Stamp a code: the code is 12", context)
    await model.close()
    # A schema that Ollama cannot turn into a grammar is an error, whichever action the model would choose.
    assert reading.read_by.digest and reading.outcome != "error"
