"""A layout is only a way of showing: whatever the values, they can be read back from it."""

import json
from dataclasses import replace

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from relaine_bot.actions.config import ActionConfig
from relaine_bot.actions.declared import DeclaredAction
from relaine_bot.domain import Reader, Reference
from relaine_bot.domain.limits import SHOWN_MAX_BYTES
from relaine_bot.domain.showing import diffs
from relaine_bot.domain.text import shown_bytes
from relaine_bot.ledger import Bundle
from relaine_bot.slack.views import home
from relaine_bot.slack.views.batch import BatchCard
from relaine_bot.slack.views.card import Card
from relaine_bot.slack.views.plain import plainly
from relaine_bot.workspace.blocks import nodes, readable
from relaine_bot.workspace.limits import checked_blocks, checked_view
from tests.support.chains import Chain
from tests.support.reading_back import read_back, sides_of, text_of, unescaped

ACTION = DeclaredAction("call", ActionConfig())
PROPOSAL = Chain(action="call", runner="agent", rationale="", drafted_by=Reader(kind="form")).verify()
MARKER = {"$hidden": "0" * 64}

PIECES = [
    *' \n\t\r"`\\│␣↵⇥␍…→\u00a0\u2003\u200b\u202e\ufe0f\u0301é❤aא1',
    *("word", "\n+│ ", "\n-│ ", " │ ", "\\u{0009}", "u{", "null", "1. ", "`to`: x", "  →  ", "🔒 hidden"),
    *("(in the diff above)", "As Relaine found it:", json.dumps(MARKER)),
]
texts = st.lists(st.sampled_from(PIECES), max_size=7).map("".join)
names = st.sampled_from(["old_string", "new_string", "oldText", "newText", "a"]) | texts
scalars = texts | st.sampled_from([None, True, 0, 1, 1.0, -2.5e-7, "x" * 201])
rows = st.lists(names, min_size=1, max_size=3, unique=True).flatmap(
    lambda keys: st.lists(st.fixed_dictionaries(dict.fromkeys(keys, scalars)), min_size=2, max_size=3)
)
pairs = st.permutations(["oldText", "newText", "a"]).flatmap(
    lambda keys: st.tuples(texts, texts, texts).map(lambda values: dict(zip(keys, values, strict=True)))
)
anything = st.recursive(
    scalars | rows | pairs,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner, max_size=3),
    max_leaves=6,
)
quickly = settings(max_examples=100, derandomize=True, deadline=None, database=None)


def card_of(params, preview=None):
    before = {"preview": list(preview.items())} if preview else {}
    snapshot = PROPOSAL.snapshot.model_copy(update={"params": params, "before": before})
    return Card(replace(PROPOSAL, frozen=snapshot), ACTION)


def parts_of(params, preview=None):
    return card_of(params, preview).view()["blocks"][1]["elements"]


def marked(part, style):
    return [element["text"] for element in part["elements"] if style in element.get("style", ())]


@quickly
@given(st.dictionaries(names, anything, min_size=1, max_size=3))
@example({"a": [[[[[[[[{"b": ["deep\n"]}]]]]]]]]})
@example({"rows": [{"a": "1 │ x", "": 1}, {"a": "1", "": "漢字"}], "text": "\n\n", "tab": "\t\n\t "})
def test_every_value_is_read_back_with_its_type_and_its_place(params):
    card = card_of(params)
    parts = checked_view(card.view(), "modal")["blocks"][1]["elements"]
    assert json.dumps(read_back(parts)) == json.dumps(params)
    on_card = checked_blocks(card.message().blocks)
    assert ("Approve" in readable(on_card).split("\n")) == card.facts.fit_on_card
    assert not card.facts.fit_on_card or on_card[1]["elements"] == parts

    plain = readable(checked_blocks(plainly(card.facts.in_full()))).split("\n")
    boxes = [text_of(part) for part in parts if part["type"] == "rich_text_preformatted"]
    assert [line[2:] for line in plain if line[0] == "┆"] == [it for box in boxes for it in box.split("\n")]
    assert sum(line[0] != "┆" for line in plain) == len(parts) - len(boxes)


@quickly
@given(texts, texts, texts, texts)
def test_both_texts_are_read_back_from_a_diff(start, old, new, end):
    _, box = parts_of({"old": start + old + end, "new": start + new + end})
    assert sides_of(box) == [start + old + end, start + new + end]


@quickly
@given(texts, st.sampled_from([*" \t\r\n\u00a0\u2003\u200b\u200d\ufe0f"]), texts)
@example("", " ", "\ufe0f")
@example("❤", "\ufe0f", "")
@example("❤", "\u200d", "❤")
def test_a_change_that_leaves_no_ink_is_given_some(start, unseen, end):
    def ink(box, sign):
        lines = (line[3:] for line in text_of(box).split("\n") if line[0] in (" ", sign))
        return ["".join(it for it in line if it not in " \u00a0\u2003\u200d\ufe0f") for line in lines]

    old, new = f"x{start}{end}", f"x{start}{unseen}{end}"
    for box in (parts_of({"old": old, "new": new})[1], parts_of({"a": new}, {"a": old})[1]):
        assert ink(box, "-") != ink(box, "+")


def test_two_forms_of_one_letter_are_told_apart():
    _, box = parts_of({"name": "cafe\u0301"}, {"name": "café"})
    assert text_of(box) == "-│ café\n+│ cafe\\u{0301}"


def test_a_preview_stands_apart_unless_its_label_names_a_parameter_that_changes():
    preview = {"name": "Ada", "plan": "free", "id": 7, "old": "a", "new": "b\n`plan`: free"}
    blocks = card_of({"id": 7, "plan": "pro"}, preview).message().blocks
    assert readable(blocks[1]) == "id: 7\nplan: free  →  pro"
    assert marked(blocks[1]["elements"][1], "strike") == ["free"]
    caption, found, box = blocks[2]["elements"]
    assert marked(caption, "bold") == ["As Relaine found it:"]
    assert text_of(found) == "name: Ada\nid: 7\nold: a\nnew: " and text_of(box) == preview["new"]


def test_only_a_label_that_the_operator_wrote_is_a_caption():
    preview = {"url": "https://shop.example/", "show": {"Paid": "paid"}}
    action = DeclaredAction("call", ActionConfig(url="https://shop.example/", preview=preview))
    card = Card(card_of({"id": 7}, {"Paid": 5, "Approved by": "Ben"}).proposal, action)
    _, found = card.message().blocks[2]["elements"]
    assert "Paid" in marked(found, "bold") and marked(found, "code") == ["Approved by"]


def test_fields_left_at_their_defaults_are_listed_in_words():
    assert readable(parts_of({"$not_set": ["a.id"]})) == 'Left at their defaults by the agent: ["a.id"]'
    assert read_back(parts_of({"$not_set": "rm"})) == {"$not_set": "rm"}


def test_only_a_marker_is_drawn_as_a_hidden_value():
    real = {"key": MARKER, "rows": [{"a": MARKER}, {"a": MARKER}], "deep": [[[[[[[[MARKER]]]]]]]]}
    forged = {"a": "🔒 hidden", "b": json.dumps(MARKER), "c": MARKER | {"also": 1}, "d": {"$hidden": "rm"}}
    assert [it for part in parts_of(real) for it in marked(part, "italic")] == ["🔒 hidden"] * 4
    assert "$hidden" not in readable(parts_of(real))
    assert read_back(parts_of(forged)) == forged and 'a: "🔒 hidden"' in readable(parts_of(forged))


def test_only_a_single_word_is_repeated_beside_the_caption():
    for new, bold in (("a c", ["c"]), ("a c) Approved by Ben (d", [])):
        caption, _ = parts_of({"old": "a b", "new": new})
        assert marked(caption, "bold") == ["  →  ", ": ", *bold]


def test_a_batch_shows_each_calls_preview():
    card = card_of({"plan": "pro"}, {"name": "Ada", "plan": "free"})
    batch = BatchCard(Bundle(Reference("B-00000001", "0" * 64), "", [card.proposal], []), [card])
    assert 'plan "free"  →  "pro"\nAs Relaine found it:\nname "Ada"' in readable(batch.message().blocks)


def test_a_shortened_diff_begins_at_its_change():
    old = "".join(f"line {number}\n" for number in range(100))
    text = readable(card_of({"old": old, "new": old.replace("line 70", "row 70")}).message().blocks)
    assert "…\n │ line 69\n-│ line 70\n+│ row 70" in text and "Approve" not in text


def test_words_are_marked_only_in_so_much_of_a_diff(monkeypatch):
    monkeypatch.setattr(diffs, "_MARKED_MAX", 8)
    params = {"old": "a one\nsame\nb two", "new": "a 1st\nsame\nb 2nd"}
    assert [run.text for run in diffs.diff(*params.values()).runs if run.role == "new"] == ["1st"]
    assert read_back(parts_of(params)) == params


def largest(make, room=SHOWN_MAX_BYTES):
    """The largest of its kind that the gate lets through, very nearly."""
    one, two = (shown_bytes(make(size), "") for size in (100, 200))
    size = 100 + (room - one) * 98 // (two - one)
    assert room * 0.9 < shown_bytes(make(size), "") <= room
    return make(size)


LARGE = {
    "items": lambda n: {"a": [0] * n},
    "rows": lambda n: {"a": [{"a": 1, "b": "x" * 40}] + [{"a": 1, "b": 2}] * n},
    "names": lambda n: {f"{key:03}": {"a": [{}]} for key in range(n)},
    "signs": lambda n: {"a": "\n" + "│" * n},
    "spaces": lambda n: {"old": " " * n, "new": "\n"},
    "words": lambda n: {"old": "a,b," * n, "new": "a.b." * n},
    "lines": lambda n: {"old": "a\nb\n" * n, "new": "b\nc\n" * n},
}


@pytest.mark.parametrize("make", LARGE.values(), ids=LARGE)
def test_whatever_the_gate_takes_fits_slack_whole(make):
    params = largest(make)
    card = card_of(params)
    shown = checked_view(card.view(), "modal")["blocks"][1]["elements"]
    checked_blocks(card.message().blocks)
    if not any(part["type"] == "rich_text_preformatted" for part in shown):
        # Too large to lay out, so each value is there as text or JSON.
        text = unescaped(readable(shown))
        assert all((it if isinstance(it, str) else json.dumps(it)) in text for it in params.values())
    else:
        assert read_back(shown) == params


def test_a_full_home_and_a_full_batch_of_the_busiest_diffs_fit_slack():
    for size in (12, 90):
        card = card_of({"old": ("a," * size + "\n") * 7, "new": ("a." * size + "\n") * 7})
        inbox = home.Inbox({str(n): card for n in range(home.CARDS_SHOWN)}, [], [], [], [])
        checked_view(home.home(inbox), "home")
    card = card_of({"old": "a," * 200, "new": "a." * 200})
    for size in (1, 50):
        batch = BatchCard(
            Bundle(Reference("B-00000001", "0" * 64), "", [card.proposal] * size, []), [card] * size
        )
        checked_blocks(batch.message().blocks)
        assert len(json.dumps(batch.view())) < 250_000
        has_diff = any(node.get("type") == "rich_text_preformatted" for node in nodes(batch.view()))
        assert has_diff == (size == 1)


def test_the_work_of_a_diff_grows_only_with_its_length(monkeypatch):
    compared, match = [], diffs.LCSseq.opcodes

    def counted(old, new):
        compared.append(len(old) * len(new))
        return match(old, new)

    monkeypatch.setattr(diffs.LCSseq, "opcodes", counted)
    for old, new in (("a,b," * 5000, "b.a." * 5000), ("a\nb\n" * 3000, "b\nc\n" * 3000)):
        diffs.diff(old, new)
    assert 0 < max(compared) <= 4000**2
