"""Quick syntax is exact, or it passes."""

from dataclasses import replace
from itertools import permutations
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relaine_bot.domain.params import parse_params
from relaine_bot.domain.reading import Setback
from relaine_bot.tasks import grammar
from relaine_bot.tasks.types import UPDATE_TASK, CreateTask, UpdateTask

FRIDAY = "2026-03-13"

NEW_TASKS = {
    'add "Title"': {"title": "Title"},
    "ADD\u00a0“Title”": {"title": "Title"},
    "add 'Ana's desk'": {"title": "Ana's desk"},
    "ajoute «\u202fÉcrire à Léa\u202f»": {"title": "Écrire à Léa"},
    'add "Is #3 not urgent for <@U1> on Friday?"': {"title": "Is #3 not urgent for <@U1> on Friday?"},
    "add buy flowers for reception": {"title": "buy flowers for reception"},
    "add pay invoice #123": {"title": "pay invoice #123"},
    "add fix login <@U1|ana> friday p2": {
        "title": "fix login",
        "assignee": "U1",
        "due": FRIDAY,
        "priority": "high",
    },
    'add "Plan" for me': {"title": "Plan", "assignee": "UME"},
    "ajoute tester pour moi": {"title": "tester", "assignee": "UME"},
    "todo: book a room (urgent)": {"title": "book a room", "priority": "urgent"},
    "please put mop the hall on my to do list": {"title": "mop the hall"},
    "remind me to call <@U1> on Friday.": {"title": "call <@U1>", "due": FRIDAY},
    "remind me to buy a gift for <@U1>": {"title": "buy a gift for <@U1>"},
    "remind me to turn the heating on tomorrow": {"title": "turn the heating on", "due": "2026-03-12"},
    "remind <@U1> to sign by Friday": {"title": "sign", "assignee": "U1", "due": FRIDAY},
    "rappelle-moi d’appeler Léa vendredi prochain": {"title": "appeler Léa", "due": FRIDAY},
    "cree une tache pour relire, priorite elevee": {"title": "relire", "priority": "high"},
    "add slides for Friday's review": {"title": "slides for Friday's review"},
    "ajoute préparer la réunion de lundi": {"title": "préparer la réunion de lundi"},
    "ajoute un cadeau pour Sam": {"title": "un cadeau pour Sam"},
    "notify me to sign on Friday": {"title": "sign", "due": FRIDAY},
    'create "Plan"': {"title": "Plan"},
    "rappelle-moi « Plan » vendredi": {"title": "Plan", "due": FRIDAY},
    "remind me Friday: pay the rent": {"title": "pay the rent", "due": FRIDAY},
    "remind me on Friday that the audit is on Monday": {"title": "the audit is on Monday", "due": FRIDAY},
    "remind me that Friday is payday": {"title": "Friday is payday"},
    "add answer the important email": {"title": "answer the important email"},
    "add an urgent task to sign": {"title": "sign", "priority": "urgent"},
    "add sign with high priority": {"title": "sign", "priority": "high"},
    "ajoute appeler Sam vendredi au plus tard": {"title": "appeler Sam", "due": FRIDAY},
    "add upgrade to 3.11": {"title": "upgrade to 3.11"},
    "ajoute passer au 3.11": {"title": "passer au 3.11"},
    "add raise prices by 2.5": {"title": "raise prices by 2.5"},
    "ajoute signer le 12 janvier, 2028": {"title": "signer", "due": "2028-01-12"},
    "add paint the 3rd floor": {"title": "paint the 3rd floor"},
    "add offer support 24/7": {"title": "offer support 24/7"},
    "add read https://a.example/?d=2026-05-01": {"title": "read https://a.example/?d=2026-05-01"},
}
CHANGES = {
    "done #3": {"status": "done"},
    "mark task 3 as done": {"status": "done"},
    "Close the certificates task": {"status": "done"},
    "termine la tâche 3": {"status": "done"},
    'close "TLS certificate"': {"status": "done"},
    "set the status of #3 to in progress": {"status": "in_progress"},
    "assign <@U1> to #3": {"assignee": "U1"},
    "take #3": {"assignee": "UME"},
    "change #3's due date to Friday": {"due": FRIDAY},
    "start #3": {"status": "in_progress"},
    "rouvre #3": {"status": "open"},
    "cancel #3": {"status": "cancelled"},
    'rename #3 to "Due Friday"': {"title": "Due Friday"},
    "renomme #3 en Nouveau titre": {"title": "Nouveau titre"},
    "assign #3 to <@U1>": {"assignee": "U1"},
    "assigne-moi #3": {"assignee": "UME"},
    "unassign #3": {"assignee": None},
    "remove the due date from #3": {"due": None},
    "move #3 to Friday and make it urgent": {"due": FRIDAY, "priority": "urgent"},
    "reporte #3 à vendredi": {"due": FRIDAY},
    "set the priority of #3 to high": {"priority": "high"},
    "mets #3 en priorité basse": {"priority": "low"},
}


@pytest.mark.parametrize(("text", "params"), NEW_TASKS.items())
def test_new_task(quickly, text, params):
    reading = quickly(text)
    assert (reading.outcome, reading.action, reading.params) == ("draft", "create_task", params)
    assert reading.read_by.kind == "quick"


@pytest.mark.parametrize(("text", "params"), CHANGES.items())
def test_change(quickly, text, params):
    reading = quickly(text)
    assert (reading.outcome, reading.action) == ("draft", "update_task")
    assert reading.params == {"task_id": 3, **params}


@pytest.mark.parametrize("command", ['add "Plan"', "add Plan", "ajoute Plan"])
def test_details_come_in_any_order(quickly, command):
    for details in permutations(["by Friday", "for <@U1>", "priorité haute"]):
        reading = quickly(" ".join([command, *details]))
        assert reading.params == {"title": "Plan", "due": FRIDAY, "assignee": "U1", "priority": "high"}


@pytest.mark.parametrize(
    "text",
    [
        "",
        "don't close #3",
        "ne ferme pas #3",
        "done #3?",
        "done #3 and #4",
        "close #3 by Friday",
        "close #3 at 5pm",
        "close task 3 when tests pass",
        "close the window",
        "cancel the certificate order task",
        'add "Plan" somehow',
        'add "Plan" "Build"',
        'add "Plan',
        'add "Plan" on Monday by Friday',
        'add "Plan" for <@U1> for <@U2>',
        "add a note to #3",
        "add urgent fix the door",
        "add answer Karen tomorrow about the car",
        "add salt to my shopping list",
        "rename #3 to Demo, Friday",
        "remind me what I wrote",
        "add 456 and 781",
        "i need my todo list read",
        "i need a ticket to Paris",
        "send a reminder to the client",
        "remind me to call mom. Remind me again at 6",
        "set a reminder for 5pm. I need to call Bob",
        "could you close #3?",
        "add milk\nadd eggs",
    ],
)
def test_passes_when_unsure(quickly, text):
    assert quickly(text) is None


@pytest.mark.parametrize(
    ("text", "setback", "understood", "asks"),
    [
        ("add", Setback.MISSING_PARAMETER, {}, "title"),
        ('add " "', Setback.MISSING_PARAMETER, {}, "title"),
        ("add a task for Friday", Setback.MISSING_PARAMETER, {"due": FRIDAY}, "title"),
        ("rename #3", Setback.MISSING_PARAMETER, {"task_id": 3}, "title"),
        ("done", Setback.MISSING_PARAMETER, {"status": "done"}, "Which task"),
        ("update #3", Setback.MISSING_PARAMETER, {"task_id": 3}, "what should change"),
        ("ajoute signer début avril", Setback.AMBIGUOUS, {"title": "signer"}, "Which day"),
        ("add sign due 4.22", Setback.AMBIGUOUS, {"title": "sign"}, "Which day"),
        ("assign #3 to Bob", Setback.AMBIGUOUS, {"task_id": 3}, "Type @"),
        ("close the banana task", Setback.UNKNOWN_TASK, {"status": "done"}, "No task"),
        ("done #0", Setback.INVALID_PARAMETER, {"task_id": 0, "status": "done"}, "1 or more"),
        (f'add "{"x" * 201}"', Setback.INVALID_PARAMETER, {"title": "x" * 201}, "the limit is 200"),
        (f'rename 3 "{"x" * 201}"', Setback.INVALID_PARAMETER, {"task_id": 3, "title": "x" * 201}, "200"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_asks_and_keeps_what_it_understood(quickly, text, setback, understood, asks):
    reading = quickly(text)
    assert (reading.outcome, reading.setback, reading.params) == ("needs_input", setback, understood)
    assert asks in reading.message


def test_offers_a_choice_between_tasks(quickly):
    reading = quickly("close the order task")
    assert (reading.setback, reading.task_choices) == (Setback.AMBIGUOUS, (5, 4))


def test_me_is_a_question_with_no_requester(quickly, context):
    assert quickly("assign #3 to me", replace(context, requester=None)).outcome == "needs_input"


@pytest.mark.parametrize(
    "when", ["at 3pm", "every Monday", "à 15h30", "tous les lundis", "tonight", "10 minutes before"]
)
def test_time_or_recurrence_is_kept_and_pointed_out(quickly, when):
    reading = quickly(f"add water the plants {when}")
    assert (reading.params["title"], reading.params["description"]) == ("water the plants", when)
    assert when in reading.message


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("remind Emma to sign by Friday", "Emma"),
        ("remind the design team on Friday to sign", "the design team"),
        ("rappelle à Léa de signer vendredi", "à Léa"),
    ],
)
def test_a_name_with_no_mention_is_kept_and_pointed_out(quickly, text, name):
    reading = quickly(text)
    assert (reading.params["title"][:4], reading.params["due"]) == ("sign", FRIDAY)
    assert "assignee" not in reading.params
    assert name in reading.params["description"] and name in reading.message


def test_time_does_not_overwrite_a_description(quickly):
    reading = quickly("move #3 to Friday at 3pm")
    assert reading.params == {"task_id": 3, "due": FRIDAY}
    assert "at 3pm" in reading.message


def test_only_registered_actions_are_drafted(context):
    assert grammar.readers([UPDATE_TASK], model=None).read_quickly('add "Plan"', context) is None


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.text(st.characters(codec="utf-8", exclude_characters='"“”«»„'), min_size=1, max_size=40))
def test_quoted_text_is_never_parsed(quickly, title):
    reading = quickly(f'add "x{title}x"')
    assert reading.outcome == "draft"
    assert list(reading.params) == ["title"]


WORDS = """add ajoute done move rename assign #3 #0 to à le the task " « » ' , . ( ) - <@U1> me
urgent priority high friday next 31 0 feb 3/4 0/0 2026-13-45 in 999 years days before after every
at 3pm İ ß milk"""


@settings(derandomize=True, deadline=None, max_examples=400)
@given(
    st.sampled_from(["add", 'add "x"', "move #3", ""]), st.lists(st.sampled_from(WORDS.split()), max_size=6)
)
def test_any_draft_is_valid_for_its_action(quickly, opening, words):
    reading = quickly(" ".join([opening, *words]))
    if reading and reading.outcome == "draft":
        parse_params(CreateTask if reading.action == "create_task" else UpdateTask, reading.params)
    elif reading:
        assert reading.setback and reading.message


def test_the_manuals_commands_are_drafts(quickly):
    manual = (Path(__file__).parents[2] / "docs/people/requests.md").read_text("utf-8")
    table = manual.partition("## Quick syntax")[2].partition("A day, a person")[0]
    outcomes = {command: quickly(command).outcome for command in table.split("`")[1::2]}
    assert set(outcomes.values()) == {"draft"}, outcomes


@pytest.mark.parametrize(
    "text",
    [
        "make a task for myself to water the plants",
        "set a reminder that I have to water the plants",
        "remind me later on to water the plants",
        "set a reminder for 40 minutes to water the plants",
        "remind me to water the plants after two hours",
        "I said remind me to water the plants",
    ],
)
def test_the_words_that_ask_or_say_when_stay_out_of_the_title(quickly, text):
    assert quickly(text).params["title"] == "water the plants"
