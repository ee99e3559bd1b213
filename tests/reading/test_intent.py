"""The words narrow which action a request can be, and a model that hesitates asks instead of drafting."""

import pytest

from relaine_bot.domain.params import ActionSpec
from relaine_bot.reading.text import Text
from relaine_bot.tasks import grammar
from relaine_bot.tasks.grammar.facts import search
from relaine_bot.tasks.grammar.titles import title_wordings
from relaine_bot.tasks.types import CREATE_TASK, UPDATE_TASK

RESTART = ActionSpec("restart_server", "Restart the web server", {"type": "object"})


@pytest.fixture
def read(model, faulty_ollama, context):
    async def read(text, action, certainty=None, **params):
        faulty_ollama.certainty = certainty
        faulty_ollama.replies = [{"action": action, "params": params, "rationale": "The model's reason."}]
        return await grammar.readers([CREATE_TASK, UPDATE_TASK, RESTART], model).ask_model(text, context)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "the printer is jammed",
        "find a printer for me",
        "update the driver of my printer",
        "let's talk about the printer",
        "delete my reminder about the printer",
        "did I set a reminder about the printer",
        "the printer is away until Friday",
        "I need to understand my printer",
        "whether printer ink is toxic",
    ],
)
async def test_with_no_sign_of_work_even_a_sure_model_asks(read, text):
    reading = await read(text, "create_task", 0.99, title="printer")
    assert (reading.outcome, reading.params["title"]) == ("needs_input", "printer")


@pytest.mark.parametrize(("certainty", "outcome"), [(0.6, "needs_input"), (0.95, "draft"), (None, "draft")])
@pytest.mark.parametrize("text", ["buy a second printer", "I need to unjam the printer"])
async def test_with_a_weak_sign_of_work_the_model_must_be_sure(read, text, certainty, outcome):
    assert (await read(text, "create_task", certainty, title="printer")).outcome == outcome


@pytest.mark.parametrize(
    "text",
    [
        "someone should unjam the printer",
        "fix the printer",
        "unjam the printer by Friday",
        "unjam the printer, it's urgent",
        "could <@U1> unjam the printer?",
        "réparer printer 2",
        "call the printer people tomorrow",
        "the printer needs to be replaced",
    ],
)
async def test_a_sign_of_work_is_enough(read, text):
    assert (await read(text, "create_task", 0.3, title="printer")).outcome == "draft"


@pytest.mark.parametrize(
    ("text", "certainty"),
    [("I don't think we need to replace the printer", 0.99), ("lower the printer", 0.5)],
)
async def test_what_only_looks_like_work_is_asked_about(read, text, certainty):
    assert (await read(text, "create_task", certainty, title="the printer")).outcome == "needs_input"


@pytest.mark.parametrize(
    ("text", "certainty", "outcome"),
    [
        ("kick the box", 0.95, "needs_input"),
        ("the server hangs every time that anyone logs in", 0.95, "draft"),
        ("the server hangs every time that anyone logs in", 0.5, "needs_input"),
        ("wipe the server", 0.95, "needs_input"),
        ("restart it", 0.5, "draft"),
    ],
)
async def test_a_declared_action_needs_its_words_even_from_a_sure_model(read, text, certainty, outcome):
    assert (await read(text, "restart_server", certainty)).outcome == outcome


@pytest.mark.parametrize(
    ("text", "choices"),
    [
        ("please restart the server", {"restart_server", "none"}),
        ("#3 isn't urgent after all", {"update_task", "restart_server"}),
        ("can you push #8 back a bit?", {"update_task", "restart_server"}),
        ("we no longer need the chairs", {"update_task", "restart_server"}),
        ("the laptops task is urgent now", {"update_task", "restart_server"}),
        ("is the server up?", {"restart_server", "none"}),
        ("could you remind me to restart the server?", {"create_task", "restart_server"}),
        ("the restart guide is out of date", {"create_task", "update_task", "restart_server", "none"}),
    ],
)
async def test_actions_on_offer(read, faulty_ollama, text, choices):
    await read(text, "none")
    forms = faulty_ollama.chats[-1]["format"]["anyOf"]
    assert {form["properties"]["action"]["const"] for form in forms} == choices


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("Can you remind me on Friday at 5pm to call the bank?", "call the bank"),
        ("we should answer Karen tomorrow about the car", "answer Karen tomorrow about the car"),
        ("we need to fix the door and make it urgent", "fix the door"),
        ("the database needs to be upgraded by Friday", "the database needs to be upgraded"),
        ("have <@U1> write the report by Friday", "write the report"),
        ("I promised Acme a quote, don't let me forget", "I promised Acme a quote"),
        ("il faut relancer Acme avant jeudi, ce n'est pas urgent", "relancer Acme"),
        ('add "Plan" for Bob', "Plan"),
        ("could you remind me that the audit is on 3 April?", "the audit"),
        ("I said set a reminder to pack", "pack"),
        ("The client is waiting, remind me to send the quote tomorrow", "send the quote"),
        ("I need to call the bank. Can you remind me tomorrow?", "call the bank"),
        ("I have a demo tomorrow at 3, remind me at 2", "a demo tomorrow at 3"),
        ("Set a reminder for 5pm. I have to call Dr. Roy.", "call Dr. Roy"),
        ("remind me an hour before the demo on Friday", "the demo on Friday"),
        ("remind me to leave at 5 and remind me again at 6", "leave at 5"),
        ("remind me to tell Bob we need to talk, not shout, thanks", "tell Bob we need to talk, not shout"),
        ("remind Ana not to be late", "not to be late"),
        ("remind me to pack tonight for the trip next week", "pack tonight for the trip next week"),
        ("set a gentle reminder to stretch", "stretch"),
        ("Je dois relancer Acme. Rappelle-le-moi demain.", "relancer Acme"),
        ("<@U1> should sign the lease by Friday", "sign the lease"),
        ("il faudrait vraiment relancer Acme avant lundi, c'est urgent", "relancer Acme"),
    ],
)
def test_a_title_runs_from_its_lead_to_the_end_of_its_clause(context, text, title):
    assert title_wordings(search(Text(text), context)) == (title,)
