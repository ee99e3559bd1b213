"""HTTP mode: no app token, and Slack posts signed payloads to `/slack/events`."""

import hmac
import json
import time
from urllib.parse import urlencode

import aiohttp
import pytest

from relaine_bot.app import running
from relaine_bot.errors import SettingsError
from relaine_bot.settings import Settings
from relaine_bot.slack.transport.http_mode import BODY_MAX_BYTES
from relaine_bot.workspace import ADA, APPROVALS, BEN, CHLOE
from tests.support.forms import opened, submitted
from tests.support.operations import readiness


def http_settings(bot, **changes):
    return Settings(
        **bot.settings | {"slack_app_token": None, "slack_signing_secret": bot.ws.signing_secret} | changes
    )


@pytest.fixture
async def bot(idle_bot, ws):
    async with running(http_settings(idle_bot), cache_seconds=0) as idle_bot.running:
        ws.request_url = f"http://127.0.0.1:{idle_bot.running.port}/slack/events"
        yield idle_bot


def signed(secret, body, *, age=0):
    at = str(int(time.time()) - age)
    digest = hmac.new(secret.encode(), f"v0:{at}:".encode() + body, "sha256").hexdigest()
    return {"X-Slack-Request-Timestamp": at, "X-Slack-Signature": f"v0={digest}"}


async def post(ws, body, headers, content_type="application/x-www-form-urlencoded"):
    headers = {"Content-Type": content_type, **headers}
    async with aiohttp.request("POST", ws.request_url, data=body, headers=headers) as reply:
        return reply.status, await reply.text()


def command(ws, text='add "Renew"'):
    fields = {"command": "/relaine", "text": text, "user_id": ADA, "team_id": ws.team_id, "trigger_id": "1"}
    return urlencode(
        fields | {"channel_id": APPROVALS, "response_url": ws.response_url(ADA, APPROVALS)}
    ).encode()


async def test_a_request_is_approved_and_run_with_no_socket(bot, ws):
    await bot.add_task("Café + thé & 100%")

    assert [task["title"] for task in bot.tasks()] == ["Café + thé & 100%"]
    assert await readiness(bot) == {}
    assert not any(call.method == "apps.connections.open" for call in ws.calls)


async def test_a_click_and_its_submission_reach_different_processes(bot, ws):
    """Scenario 12."""
    card, here = await bot.propose('add "Pay 100"'), ws.request_url
    other = await bot.spawn("serve", slack_app_token=None, slack_signing_secret=ws.signing_secret)
    while (line := json.loads(await other.stderr.readline()))["event"] != "started":
        pass
    there = f"http://127.0.0.1:{line['port']}/slack/events"

    ws.request_url = there
    form = await opened(bot, BEN, card, "Edit")
    ws.request_url = here
    edited = await submitted(bot, BEN, form, {"title": "Pay 90"})
    ws.request_url = there
    await bot.approve(edited, CHLOE)

    assert [task["title"] for task in bot.tasks()] == ["Pay 90"]
    other.terminate()
    assert await other.wait() == 0 and await bot.faults() == []


async def test_only_a_fresh_signature_of_this_very_body_is_taken(bot, ws, capsys):
    """Promise 1."""
    body, secret = command(ws), ws.signing_secret
    good = signed(secret, body)
    wrong = {
        "none": {},
        "no timestamp": {"X-Slack-Signature": good["X-Slack-Signature"]},
        "no signature": {"X-Slack-Request-Timestamp": good["X-Slack-Request-Timestamp"]},
        "another secret": signed("another", body),
        "an empty secret": signed("", body),
        "another body": signed(secret, command(ws, "help")),
        "old": signed(secret, body, age=310),
        "from the future": signed(secret, body, age=-310),
        "old, with a new timestamp": good
        | {"X-Slack-Signature": signed(secret, body, age=310)["X-Slack-Signature"]},
        "a timestamp in words": good | {"X-Slack-Request-Timestamp": "now"},
        "a timestamp beyond any clock": good | {"X-Slack-Request-Timestamp": "9" * 400},
        "accents": good | {"X-Slack-Signature": "v0=é"},
    }
    for name, headers in wrong.items():
        assert (await post(ws, body, headers))[0] == 401, name
    assert (await post(ws, body + b"&ssl_check=1", {}))[0] == 401
    assert (await post(ws, b"\xff", good))[0] == 401
    assert "".join(capsys.readouterr()).count("slack_request_refused") == 1
    assert bot.rows("SELECT * FROM proposals") == []

    assert (await post(ws, body, signed(secret, body, age=280)))[0] == 200
    assert len(bot.rows("SELECT * FROM proposals")) == 1


async def test_slack_can_verify_the_url_and_nonsense_is_refused(bot, ws):
    async def send(body):
        return await post(ws, body, signed(ws.signing_secret, body), "application/json")

    status, text = await send(b'{"type": "url_verification", "challenge": "abc"}')
    assert (status, json.loads(text)) == (200, {"challenge": "abc"})
    assert [(await send(body))[0] for body in (b"{", b"[]")] == [400, 400]
    async with aiohttp.request("GET", ws.request_url) as reply:
        assert reply.status == 405


async def test_a_body_past_the_limit_is_refused_though_it_gives_no_length(bot, ws):
    async def chunks():
        for _ in range(33):
            yield b"x" * (BODY_MAX_BYTES // 32)

    assert (await post(ws, chunks(), {}))[0] == 413


async def test_socket_mode_has_no_such_route_even_with_a_signing_secret(idle_bot, ws):
    await idle_bot.start(slack_signing_secret=ws.signing_secret)
    ws.request_url = f"http://127.0.0.1:{idle_bot.running.port}/slack/events"
    assert (await post(ws, body := command(ws), signed(ws.signing_secret, body)))[0] == 404


@pytest.mark.parametrize("secret", [" ", "“abc”", "xapp-1"])
async def test_a_secret_that_cannot_be_one_stops_the_start(idle_bot, secret):
    with pytest.raises(SettingsError, match="SLACK_SIGNING_SECRET should be"):
        async with running(http_settings(idle_bot, slack_signing_secret=secret)):
            pass
