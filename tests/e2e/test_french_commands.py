"""Commands typed in French, and the French of help, Home, forms and lookups."""

import re
import unicodedata

import pytest

from relaine_bot.slack.manifest import manifest
from relaine_bot.workspace import ADA, APPROVALS, BEN, CHLOE, DEV, Workspace
from tests.support.bot import CONFIG, id_of, labels
from tests.support.forms import next_view

pytestmark = pytest.mark.sqlite

SAME = {
    "AIDE": "help",
    "En attente": "pending",
    "taches": "tasks",
    "voir les TÂCHES": "tasks",
    "voir la tâche 1": "show #1",
    "Tache 1": "show #1",
    "depenses": "spend",
    "verifier #1": "verify #1",
    "historique": "audit",
    "historique de la tâche 1": "audit #1",
    "journal d'audit approuvées depuis hier": "audit approved since yesterday",
    f"historique par <@{BEN}> cette semaine": f"audit by <@{BEN}> this week",
    "audit rejetees aujourd’hui": "audit rejected today",
    "historique le mois dernier": "audit last month",
}
OWN_WORDS = """
[actions.look]
usage = "voir {order}"
command = ["true"]
params.properties.order = { type = "string" }

[actions.depenses]
description = "Declare expenses"
command = ["true"]

[[rules]]
action = "*"
approvers = ["@finance"]
"""


@pytest.fixture
async def ws():
    """Its people read French, and the workspace's own language stays English."""
    async with Workspace(manifest(), language="fr") as workspace:
        yield workspace


async def test_a_french_command_is_answered_as_its_english_however_it_is_typed(bot):
    await bot.add_task()
    await bot.propose('add "Another"')
    for french, english in SAME.items():
        expected = (await bot.ask(english)).text
        for typed in {french, unicodedata.normalize("NFD", french)}:
            assert (await bot.ask(typed)).text == expected, typed


async def test_a_request_or_a_declared_action_keeps_a_word_that_is_also_a_command(bot):
    for text in ("vérifier les sauvegardes", "voir Ben demain", "historique #1 à compléter", "aide Ben"):
        assert "est enregistrée" in (await bot.ws.command(ADA, APPROVALS, text)).text, text

    bot.config.write_text(CONFIG + OWN_WORDS)
    await bot.reload()

    assert "look" in (await bot.propose("voir 12")).text
    form = await next_view(bot, ADA, bot.ws.command(ADA, APPROVALS, "dépenses"))
    assert "Declare expenses" in form.text


async def test_every_example_in_the_french_help_works(bot):
    for number in range(3):
        card = await bot.propose(f'ajoute "Numéro {number}"')
        await bot.ws.click(BEN, card, "Approve")
    await bot.settled()
    shown = (await bot.ask("aide", CHLOE)).text
    shown = shown.replace("P-7K3QX9AB", id_of(card)).replace("@quelqu’un", f"<@{BEN}>")
    asking, looking = (
        re.findall(r"`(?:/relaine )?([^/`][^`]*)`", part) for part in shown.split("*Consulter")
    )

    cards = [(await bot.propose(example, CHLOE)).text for example in asking]
    answers = [await bot.ws.command(DEV, APPROVALS, example) for example in looking]
    await bot.settled()

    assert len(cards) >= 4 and len(answers) >= 11
    assert f"<@{BEN}>" in cards[0] and "Friday" in cards[0] and "vendredi" not in cards[0]
    assert "done" in cards[1] and "Monday" in cards[2] and "Nouveau titre" in cards[3]
    # An example that was no command would have been stored as a request.
    assert len(bot.events("request")) == 3 + len(cards)
    assert set(bot.refusals()) <= {"not_an_operator"}


async def test_a_form_home_and_the_audit_are_in_french_and_what_is_stored_is_not(bot):
    form = await next_view(bot, CHLOE, bot.ws.command(CHLOE, APPROVALS, ""))
    assert all(said in form.text for said in ("Créer une tâche", "Échéance", "Qui s’en charge"))
    ack = await bot.ws.submit(CHLOE, form, {"title": "{Bail}", "priority": "high", "assignee": CHLOE})
    card = await bot.ws.until(lambda: bot.card(id_of(ack)))
    await bot.ws.click(CHLOE, card, "Approve")
    await bot.settled()
    await bot.ws.open_home(CHLOE)
    home = await bot.ws.until(lambda: bot.ws.home(CHLOE))

    assert "{Bail}  ·  priorité haute" in home.text and "Terminer" in labels(home)
    assert bot.rows("SELECT priority FROM tasks")[0]["priority"] == "high"
    audit = (await bot.ask("historique", CHLOE)).text
    assert f"<@{CHLOE}> *a approuvé*. Sans autre approbateur, sur sa propre demande, selon la règle" in audit
    assert "signé avec la clé de revue" in (await bot.ask(f"voir {id_of(card)}", CHLOE)).text


async def test_a_lookup_that_goes_wrong_says_so_in_french(bot):
    assert "`/relaine exporter P-7K3QX9AB`" in (await bot.ask("exporter")).text
    assert "tâche #9" in (await bot.ask("voir #9")).text
