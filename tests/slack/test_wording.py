"""Whatever a person reads in Slack is in the catalogue, and every language has all of it."""

import ast
import json
import re
from bisect import bisect
from collections import Counter
from datetime import date
from pathlib import Path

import pytest

import relaine_bot
from relaine_bot import wording
from relaine_bot.cli.doctor.samples import samples
from relaine_bot.slack.views import outcome
from relaine_bot.slack.views.blocks import Message
from relaine_bot.slack.views.card import Card
from relaine_bot.tasks.actions import CreateTaskAction
from relaine_bot.wording import ENGLISH, languages, speaking
from relaine_bot.wording.__main__ import MARKERS, template
from relaine_bot.wording.formats import day_and_month, full_date
from relaine_bot.wording.retelling import CONTEXT
from relaine_bot.workspace import ADA
from tests.support.chains import Chain
from tests.support.validators import check_message, check_view

SOURCE = Path(relaine_bot.__file__).parent
TRANSLATED = [code for code in languages() if code != ENGLISH]
DRAWN_FOR_SLACK = ("slack/**/*.py", "tasks/views.py", "tasks/in_slack.py", "domain/showing/*.py")
# What is in these is for Slack's settings, the log or the terminal.
NOT_READ_IN_SLACK = {
    "__init__.py",
    "manifest.py",
    "connection.py",
    "socket_mode.py",
    "http_mode.py",
    "web_api.py",
}
NOT_PROSE = {"Relaine", "public channels", "Old", "New"}
PROSE = re.compile(r"[A-Za-z]{2}[,.:*]* [*_]?[a-z]+\b|^\W*[A-Z][a-z]+\W*$|^\W* [a-z]{2,} \W*$")
COMMAND = re.compile(r"`[^`]*`|/relaine \w+")
COUNT = re.compile(r"\{count\b[^}]*\}")
MARKUP = re.compile(r"\{[^}]*\}|[*`~\n]|(?<!\w)_|_(?!\w)|<[@#!]|^\s|\s$")


@pytest.fixture(scope="module")
def wanted():
    return {(it.context, it.id) for it in template() if it.id}


def messages(code):
    return [message for file in wording._files(code) for message in file if message.id]


def forms(text):
    return [text] if isinstance(text, str) else list(text)


@pytest.mark.parametrize("code", TRANSLATED)
def test_a_language_has_every_message_and_no_other(code, wanted):
    has = {(it.context, it.id) for it in messages(code) if all(forms(it.string)) and not it.fuzzy}
    lacking, unused = list(wanted - has), list(has - wanted)
    assert not lacking, f"Run `python -m relaine_bot.wording {code}`, and translate: {lacking}"
    assert not unused, f"Not in the source: {unused}"


@pytest.mark.parametrize("code", TRANSLATED)
def test_a_translation_keeps_the_placeholders_and_the_markup(code):
    def marks(text):
        # French puts a no-break space before a colon.
        found = MARKUP.findall(text.lstrip("\u00a0"))
        return Counter(mark for mark in found if not mark.startswith("{")), {it for it in found if "{" in it}

    def allowed(message, told):
        """A singular may spell out its number."""
        is_singular = message.pluralizable and told == message.string[0]
        return [*forms(message.id), *([COUNT.sub("one", message.id[0])] if is_singular else [])]

    differing = [
        (message.id, told)
        for message in messages(code)
        for told in forms(message.string)
        if told and not any(marks(told) == marks(it) for it in allowed(message, told))
    ]
    assert not differing


def prose_in(node):
    """The strings that look like words for people, and go neither through the catalogue nor to the log."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        if PROSE.search(COMMAND.sub("", node.value)) and node.value not in NOT_PROSE:
            yield node
        return
    children = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.Call):
        called = ast.unparse(node.func)
        if called.startswith(("log.", "re.", "regex.", "TypeVar")):
            return
        keys = node.args[: MARKERS.get(called, 0)]
        # A key that is put together is in no catalogue.
        yield from (key for key in keys if isinstance(key, ast.JoinedStr | ast.BinOp))
        children = [child for child in children if child not in keys or not isinstance(child, ast.Constant)]
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    # An error is made in English, and retold where it is shown.
    if not (is_docstring or isinstance(node, ast.Raise)):
        for child in children:
            yield from prose_in(child)


def test_no_words_for_slack_go_around_the_catalogue(wanted):
    retold = "\n".join(english for context, english in wanted if context == CONTEXT)
    paths = {path for glob in DRAWN_FOR_SLACK for path in SOURCE.glob(glob)}
    stray = [
        f"{path.relative_to(SOURCE)}:{node.lineno}: {ast.unparse(node)}"
        for path in sorted(paths)
        if path.name not in NOT_READ_IN_SLACK
        for node in prose_in(ast.parse(path.read_text()))
        if not (isinstance(node, ast.Constant) and len(node.value) > 20 and node.value in retold)
    ]
    assert not stray, "\n".join(stray)


@pytest.mark.parametrize(
    "line", ['button("Approve")', 'f"{a} and {b}"', 'f"Asked by {a}"', '_(f"{a}")', '_("{a}", a="an agent")']
)
def test_the_scan_sees_each_way_around_the_catalogue(line):
    assert list(prose_in(ast.parse(f"shown = {line}")))


def test_whether_a_card_shows_everything_is_judged_in_the_language_drawn():
    def offered(code, length):
        chain = Chain(action="create_task", params={"title": "T", "description": "x" * length})
        with speaking(code):
            blocks = Card(chain.verify(), CreateTaskAction()).message().blocks
        return next(block for block in blocks if block["type"] == "actions")["elements"][0]["action_id"]

    longest = bisect(range(2000), False, key=lambda length: offered("en", length) != "approve") - 1
    assert (offered("en", longest), offered("fr", longest)) == ("approve", "open")


@pytest.mark.parametrize("code", TRANSLATED)
def test_every_view_is_translated_and_within_slacks_limits(code):
    with speaking(code):
        drawn = samples(ADA)
    # A constant that is marked, and then shown without `_`, gets past the scan of the source.
    shown = json.dumps(drawn, ensure_ascii=False)
    phrases = (it.id for it in messages(code) if isinstance(it.id, str) and it.id not in it.string)
    assert not [phrase for phrase in phrases if len(phrase.split()) > 2 and phrase in shown]
    for sample in drawn.values():
        check_message(*sample) if isinstance(sample, Message) else check_view(sample)


def test_a_cards_result_keeps_its_no_break_spaces_and_stays_on_one_line(monkeypatch):
    monkeypatch.setattr(outcome, "_result", lambda *_: "Motif\u00a0: 1\u202f000 \n appels ")
    assert outcome.result(Chain().vote().verify()).endswith("Motif\u00a0: 1\u202f000 appels")


def test_french_writes_the_first_of_a_month_as_an_ordinal():
    with speaking("fr"):
        assert full_date(date(2027, 1, 1)) == "vendredi 1er janvier 2027"
        assert [day_and_month(date(2027, 5, day)) for day in (1, 21)] == ["1er mai", "21 mai"]
    assert full_date(date(2027, 1, 1)) == "Friday 1 January 2027"
