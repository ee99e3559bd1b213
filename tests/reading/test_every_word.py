"""Every word of a request ends up in the title, in a value, or in a note to the requester."""

import json
import random
from dataclasses import replace

import pytest

from relaine_bot.domain.reading import Reader
from relaine_bot.reading.text import Text
from relaine_bot.tasks.grammar.facts import search
from relaine_bot.tasks.grammar.settling import settlement
from relaine_bot.tasks.types import CREATE_TASK, UPDATE_TASK

MONDAY = "2026-03-16"

# Each `~` becomes a word that no table knows.
OPENINGS = """add ~ ~|remind me to ~ the ~|we should ~ ~|~ ~, remind me|todo: ~|set a ~ reminder
ajoute ~ la ~|il faut ~ le ~|rappelle-moi de ~|add "~ ~"|done #3|move #3|rename #3 to ~|close the ~ task
termine #3|<@U1> has to ~|remind ~ to ~|~ ~. Someone should ~ the ~"""
ADDITIONS = """ by Friday| pour lundi| urgent| for <@U2>| for ~| at 3pm| created before March 1| d'urgence| ~
, ~ ~| and ~ the ~|. ~ ~ ~| because ~ ~| (~)| not ~| please| every Monday| sans ~|?| tomorrow about ~"""
# What shows that a detail was not lost, where its own words do not.
VALUES = {"Friday": "-03-13", "lundi": "-03-16", "March": "-03-01", "tomorrow": "-03-12", "urgence": "urgent"}


def requests(count):
    chance = random.Random(17)
    openings, additions = (parts.replace("\n", "|").split("|") for parts in (OPENINGS, ADDITIONS))
    for _ in range(count):
        text = chance.choice(openings) + "".join(chance.sample(additions, chance.randrange(4)))
        words = [f"zq{letter}ox" for letter in "abcdefghijklmnop"[: text.count("~")]]
        details = [word for word in (*VALUES, "urgent", "U2", "3pm", "Monday") if word in text]
        yield text.replace("~", "{}").format(*words), [*words, *details], chance


def by_a_careless_model(text, context, chance):
    """It takes any action, and any of the values on offer or none, and writes a title of a word or two."""
    option = settlement(chance.choice([CREATE_TASK, UPDATE_TASK]), search(Text(text), context))
    params = {
        name: chance.choice([*(slot.offers or slot.wordings or ()), " ".join(text.split()[1:3]), None])
        for name, slot in option.slots.members.items()
    }
    return option.settle(params, 1.0).finish(Reader(kind="model"), "Its reason.")


@pytest.mark.parametrize(
    ("text", "title", "has_day"),
    [
        ("add Never deploy on Friday", "Never deploy on Friday", False),
        ("ajoute Ne pas déployer vendredi", "Ne pas déployer vendredi", False),
        ("add Call Dell and remind me on Friday", "Call Dell", True),
    ],
)
def test_a_model_is_offered_the_title_that_follows_add(context, text, title, has_day):
    slots = settlement(CREATE_TASK, search(Text(text), context)).slots.members
    assert (title in slots["title"].wordings, "due" in slots) == (True, has_day)


def test_no_word_is_lost_by_either_reader(quickly, context):
    drafted_by = set()
    for text, words, chance in requests(150):
        for reading in (quickly(text), by_a_careless_model(text, context, chance)):
            if reading and reading.outcome == "draft":
                drafted_by.add((reading.read_by.kind, reading.action))
                shown = json.dumps(reading.params, ensure_ascii=False) + reading.message
                lost = [word for word in words if word not in shown and VALUES.get(word, word) not in shown]
                assert not lost, (text, reading)
    assert len(drafted_by) == 4


@pytest.mark.parametrize(
    "command",
    [
        "add Delete the logs created before March 1",
        "add Count the letters sent on Friday at 5pm",
        "add Close the accounts that expire on Friday",
        "add Cancel the visit scheduled for Friday",
        "add List the invoices due before April 1",
        "add Archive tickets older than March 1",
        "add Move the demo to Friday",
        "add Prepare Friday report",
        "add Plan Monday morning standup",
        "add Type the minutes of Monday's meeting",
        "add Cancel the 3pm meeting",
        "add Pay urgent care bill",
        "add Review the high priority tickets",
        "add Sort the bugs marked urgent",
        "add Buy a gift for <@U1>",
        "add Find out why the build failed on Tuesday",
        "add Purge the logs from before March 1",
        "add Explain why backups are important",
        "add Write the report for the P1",
        "add Mark the ticket as high priority",
        "add Offboard <@U1>",
        "add <@U1> as a reviewer",
        "ajoute Féliciter <@U1>",
        "ajoute Vérifier la sortie d'urgence",
        "ajoute Supprimer les journaux créés avant le 1er mars",
        "ajoute Fermer les comptes qui expirent le 3 avril",
        "ajoute Annuler la réunion prévue vendredi",
        "ajoute Reporter la démo à vendredi",
        "ajoute Payer la facture urgente",
        "ajoute Corriger le bug critique",
        "ajoute Choisir un cadeau pour <@U1>",
    ],
)
def test_what_describes_the_object_stays_in_the_title(quickly, command):
    title = command.partition(" ")[2]
    assert quickly(command).params == {"title": title}
    deadline = "due Monday" if command.startswith("add") else "d'ici lundi"
    assert quickly(f"{command} {deadline}").params == {"title": title, "due": MONDAY}


@pytest.mark.parametrize(
    ("text", "params"),
    [
        ("add Get the lease signed before Monday", {"title": "Get the lease signed", "due": MONDAY}),
        ("add Call Jared on Monday", {"title": "Call Jared", "due": MONDAY}),
        ("add Return what we borrowed tomorrow", {"title": "Return what we borrowed", "due": "2026-03-12"}),
        ("remind me that the rent is due on Monday", {"title": "the rent is due", "due": MONDAY}),
        ("ajoute Réparer la porte en urgence", {"title": "Réparer la porte", "priority": "urgent"}),
        ("add Do what Ana asked by Monday", {"title": "Do what Ana asked", "due": MONDAY}),
        ("add Call Dell if possible on Monday", {"title": "Call Dell if possible", "due": MONDAY}),
        ("add Book a room for Monday", {"title": "Book a room for Monday", "due": MONDAY}),
        ("remind me to see if it rained on Monday", {"title": "see if it rained on Monday", "due": MONDAY}),
        ("add Send the plan to the board on Monday", {"title": "Send the plan to the board", "due": MONDAY}),
        ("add urgent: fix the door", {"title": "fix the door", "priority": "urgent"}),
        ("add <@U1> to review the lease", {"title": "review the lease", "assignee": "U1"}),
        ("ajoute Payer la facture, urgent", {"title": "Payer la facture", "priority": "urgent"}),
    ],
)
def test_what_only_looks_like_it_is_the_tasks_own(quickly, text, params):
    assert quickly(text).params == params


@pytest.mark.parametrize(
    "text",
    [
        "add Count the orders shipped by Friday",
        "add Review the tickets assigned to <@U1>",
        "ajoute Vérifier les factures reçues pour lundi",
        "ajoute Traiter le courrier urgent",
        "add Ask Ben if he is free on Thursday",
        "add Clear the logs before 1 March",
        "ajoute Demander à Paul s'il est libre jeudi",
        "ajoute Envoyer le devis signé avant lundi",
    ],
)
def test_what_could_be_either_is_asked_about(quickly, text):
    reading = quickly(text)
    assert (reading.outcome, reading.params["title"]) == ("needs_input", text.partition(" ")[2])
    assert "could be part of the title" in reading.message


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("rename #4 from Order laptops to Order desks", "Order desks"),
        ("rename #4 back to Order desks", "Order desks"),
        ("rename #4 to Urgent desks for Friday", "Urgent desks for Friday"),
        ("rename #4 to Order desks, due Friday", None),
        ("rename #4 -> Order desks", "Order desks"),
        ("renomme #6 par Voter le budget", "Voter le budget"),
        ("rename #4 from Go to Lyon to Go to Nice", None),
        ("rename #4 to Order desks and close it", None),
        ("renomme #6 en Voter le budget et ferme-la", None),
    ],
)
def test_a_new_title_holds_no_words_of_the_command(quickly, text, title):
    reading = quickly(text)
    assert (reading and reading.params["title"]) == title


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        ("add Renew it by Friday for Ben", "needs_input"),
        ('add "Renew it" for Ben Roy by Friday', "needs_input"),
        ("ajoute Renouveler le bail vendredi pour ben", "needs_input"),
        ("give #3 to Ben", "needs_input"),
        ("donne #3 à Ben", "needs_input"),
        ("add Renew it for Ben by Friday", "draft"),
        ("ajoute Renouveler le bail pour Ben", "draft"),
    ],
)
def test_a_typed_name_is_told_to_be_a_mention(quickly, text, outcome):
    reading = quickly(text)
    assert (reading.outcome, "assignee" in reading.params) == (outcome, False)
    assert "ype @" in reading.message


@pytest.mark.parametrize(
    ("text", "task"),
    [
        ("done Pay the rent by Friday", 1),
        ("cancel pay the rent by friday", 1),
        ("termine Ne pas fermer « Acme » ?", 2),
        ("done the rent", 1),
        ("close the printer task", 4),
        ("assign the printer task to me", 4),
        ("reopen the printer task", 3),
        ("rouvre la tâche printer", 3),
    ],
)
def test_a_task_is_named_by_its_title_and_its_state(quickly, context, text, task):
    titles = ["Pay the rent by Friday", "Ne pas fermer « Acme » ?", "Fix the printer", "Sell the printer"]
    reading = quickly(text, replace(context, tasks=dict(enumerate(titles, 1)), closed=frozenset({3})))
    assert (reading.outcome, reading.params["task_id"]) == ("draft", task)
    assert reading.params.keys() <= {"task_id", "status", "assignee"}


@pytest.mark.parametrize(
    ("text", "when"),
    [
        ("Could you remind me to feed the cat at half past five?", "at half past five"),
        ("remind me when I get home to feed the cat", "when I get home"),
        ("After the demo, remind me to feed the cat", "After the demo"),
        ("remind me 10 minutes before my train to feed the cat", "10 minutes before my train"),
        ("set an alarm to remind me to feed the cat in an hour and a half", "in an hour and a half"),
        ("don't let me forget to feed the cat between 5 and 6 pm", "between 5 and 6 pm"),
        ("can I get a reminder around 530pm to feed the cat", "around 530pm"),
        ("help me remember to feed the cat later", "later"),
        ("set a reminder for my son to feed the cat", "for my son"),
    ],
)
def test_a_reminders_occasion_is_kept_beside_its_title(quickly, text, when):
    assert quickly(text).params == {"title": "feed the cat", "description": when}


@pytest.mark.parametrize(
    "text",
    ["remind me to prune in August", "remind me next spring to prune", "rappelle-moi de prune cet été"],
)
def test_a_reminder_for_a_whole_season_asks_for_its_day(quickly, text):
    reading = quickly(text)
    assert (reading.params, "Which day" in reading.message) == ({"title": "prune"}, True)
