"""Slack's text and Slack's own sample payloads."""

import json
from pathlib import Path

import jsonschema
import pytest
import yaml

from relaine_bot.slack.manifest import manifest
from relaine_bot.slack.payloads import unescape
from relaine_bot.workspace import ADA, APPROVALS, BEN
from tests.support.bot import id_of
from tests.support.public import public_data


@pytest.mark.parametrize(
    ("sent", "meant"),
    [
        ("a &lt;b&gt; &amp; &amp;lt;", "a <b> & &lt;"),
        ("for <@U123|ben> in <#C1|ops> or <#C2|>", "for <@U123> in #ops or #C2"),
        ("<!subteam^S1|@finance> <!here>", "@finance @here"),
        ("<https://a.example/?x=1&amp;y=2>", "https://a.example/?x=1&y=2"),
        ("<http://a.example|a.example> <mailto:a@b.example|a@b.example>", "a.example a@b.example"),
        ("<https://evil.example|bank.example>", "bank.example (https://evil.example)"),
        ("1 < 2 and 3 > 2", "1 < 2 and 3 > 2"),
    ],
)
def test_slacks_escaping_is_undone_once(sent, meant):
    assert unescape(sent) == meant


def test_the_manifest_file_is_the_one_that_the_tests_run_under():
    assert yaml.safe_load((Path(__file__).parents[2] / "manifest.yml").read_text()) == manifest()


def test_the_manifest_meets_slacks_schema():
    schema = json.loads(public_data("slack/manifest/manifest.schema.1.0.0.json").read_text())
    jsonschema.validate(manifest(), schema)


def sample(bot, name, user):
    payload = json.loads(public_data(f"slack/{name}.json").read_text())
    payload = payload.get("payload", payload)
    if "response_url" in payload:
        payload["response_url"] = bot.ws.response_url(user, APPROVALS)
    return payload


@pytest.mark.parametrize("name", ["message", "in_thread", "confirm"])
async def test_slacks_sample_command_and_clicks_run_the_loop(bot, name):
    command = sample(bot, "socket_mode/slash_command", ADA)
    command |= {"command": "/relaine", "text": 'add "From a sample"', "channel_id": APPROVALS}
    ack = await bot.ws.send("slash_commands", command | {"user_id": ADA, "team_id": bot.ws.team_id})
    card = await bot.ws.until(lambda: bot.card(id_of(ack)))

    click = sample(bot, f"payloads/block_actions_{name}", BEN)
    click["user"] |= {"id": BEN, "team_id": bot.ws.team_id}
    click["actions"][0] |= {"action_id": "approve", "value": card.buttons[0].value}
    assert (await bot.ws.send("interactive", click)).acknowledged

    await bot.shows(card, "Done")


async def test_slacks_sample_submission_from_another_organisation_is_refused(bot):
    card = await bot.propose()
    submission = sample(bot, "payloads/view_submission_slack_connect", BEN)
    # Only the team gives this one away.
    submission["user"]["id"] = BEN
    submission["view"] |= {"callback_id": "approve_view", "private_metadata": card.buttons[0].value}

    assert "another organisation" in (await bot.ws.send("interactive", submission)).text
    assert bot.refusals() == ["outsider"]
