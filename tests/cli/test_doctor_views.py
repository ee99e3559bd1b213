"""`relaine doctor` has Slack check one of every kind of card, form and Home view."""

import inspect
import pkgutil
import sys
from importlib import import_module

import pytest

from relaine_bot.cli.doctor import examine
from relaine_bot.cli.doctor.samples import samples
from relaine_bot.settings import Settings
from relaine_bot.slack import views
from relaine_bot.workspace import ADA
from tests.support.validators import check_message, check_view

pytestmark = pytest.mark.sqlite

# These draw private answers and notices, from the same pieces as the cards.
ONLY_MESSAGES = {"deeds", "lookups", "notices", "pauses", "reach", "spend", "trail", "upkeep"}
DRAWINGS = ("Message", "dict[str, typing.Any]")


async def verdicts(bot):
    findings = await examine(Settings(**bot.settings))
    return [(item.status, item.message) for item in findings if item.check == "views"]


async def test_slack_checks_every_view_and_its_refusals_are_named_in_its_words(idle_bot, ws, monkeypatch):
    idle_bot.config.write_text('[actions.refund]\nparams = { type = "object" }')
    ws.faults.fail("blocks.validate", retry_after=0.01)
    [(status, message)] = await verdicts(idle_bot)
    sent = [call.args for call in ws.calls if call.method == "blocks.validate" and not call.error]
    assert status == "ok" and f"all {len(sent)} kinds" in message
    assert {args["view"]["type"] for args in sent if "view" in args} == {"home", "modal"}
    assert any("refund" in args.get("view", {}).get("private_metadata", "") for args in sent)
    for args in sent:
        check_view(args["view"]) if "view" in args else check_message("A card", args["blocks"])

    monkeypatch.setattr(views.blocks, "divider", lambda: {"type": "divider", "colour": "red"})
    refused = await verdicts(idle_bot)
    assert [(status, message.splitlines()[0]) for status, message in refused] == [
        ("failed", "Slack refuses the list of grants."),
        ("failed", "Slack refuses the list of actions."),
        ("failed", "Slack refuses Home."),
        ("failed", "Slack refuses Home with nothing on it."),
        ("failed", "Slack refuses Home without its content."),
    ]
    assert "invalid additional property: colour (at /view/blocks/2)" in refused[3][1]

    ws.faults.fail("blocks.validate", error="unknown_method")
    [(status, message)] = await verdicts(idle_bot)
    assert status == "warning" and "unknown_method" in message and "were not checked" in message


def drawing_functions(module):
    owners = [module, *(it for it in vars(module).values() if inspect.isclass(it))]
    for function in (it for owner in owners for it in vars(owner).values() if inspect.isfunction(it)):
        returned = str(function.__annotations__.get("return"))
        if function.__module__ == module.__name__ and any(kind in returned for kind in DRAWINGS):
            yield function


def test_whatever_draws_a_card_a_form_or_home_has_a_sample():
    ran, profiler = set(), sys.getprofile()
    sys.setprofile(lambda frame, event, argument: ran.add(frame.f_code))
    try:
        samples(ADA)
    finally:
        sys.setprofile(profiler)
    names = {module.name for module in pkgutil.iter_modules(views.__path__)} - ONLY_MESSAGES
    drawers = [it for name in names for it in drawing_functions(import_module(f"{views.__name__}.{name}"))]
    assert len(drawers) > 50
    # Reading a submission gives JSON too.
    assert {it.__qualname__ for it in drawers if it.__code__ not in ran} == {"Form.params"}
