"""The workspace could share our own mistakes, so it is held against samples that Slack publishes."""

import json

from relaine_bot.workspace import ADA, GENERAL
from tests.support.public import public_data

# These hold the app's own content, which Slack only echoes.
ECHOED = {"blocks", "values"}


def paths(tree, prefix=""):
    if isinstance(tree, list):
        return {path for child in tree for path in paths(child, prefix)}
    if not isinstance(tree, dict):
        return set()
    inner = (paths(child, f"{prefix}{key}.") for key, child in tree.items() if key not in ECHOED)
    return {prefix + key for key in tree}.union(*inner)


def published(shape, fixtures=None):
    files = [public_data("slack/shapes") / f"{shape}.json"]
    if fixtures:
        files += public_data("slack/payloads").glob(f"{fixtures}*.json")
    return paths([json.loads(file.read_text()) for file in files])


async def test_payloads_hold_no_invented_field(ws, card, received):
    await ws.click(ADA, card, "Reject")
    await ws.shortcut(ADA, card, "make_task")
    await ws.submit(ADA, ws.modal(ADA))
    await ws.open_home(ADA)
    await ws.click(ADA, await ws.until(lambda: ws.home(ADA)), "Edit")
    await ws.close(ADA, ws.modal(ADA))

    expected = [
        published("SlashCommandPayload"),
        published("BlockActionPayload", "block_actions"),
        published("MessageShortcutPayload", "shortcut_message"),
        published("ViewSubmissionPayload", "view_submission"),
        published("AppHomeOpenedPayload"),
        published("BlockActionPayload", "block_actions"),
        published("ViewSubmissionPayload", "view_closed"),
    ]
    assert [paths(body) - known for body, known in zip(received, expected, strict=True)] == [set()] * 7


async def test_answers_hold_no_invented_field(ws, slack):
    answers = {
        "auth.test": await slack.auth_test(),
        "users.info": await slack.users_info(user=ADA),
        "usergroups.users.list": await slack.usergroups_users_list(usergroup=ws.groups["finance"].id),
        "apps.connections.open": await slack.apps_connections_open(app_token=ws.app_token),
    }
    for method, answer in answers.items():
        assert paths(answer.data) <= published(method), method


async def test_a_published_envelope_can_be_replayed(ws, received):
    envelope = json.loads((public_data("slack/socket_mode") / "slash_command.json").read_text())
    local = {
        "command": "/relaine",
        "text": "x",
        "channel_id": GENERAL,
        "response_url": ws.response_url(ADA, GENERAL),
    }
    assert (await ws.send(envelope["type"], envelope["payload"] | local)).text == "Reading your request."
    await ws.until(lambda: ws.messages(GENERAL))
