import stat

import aiohttp
import pytest
from yarl import URL

from relaine_bot import workspace as w
from tests.workspace.sample_app import MANIFEST


def address(ws, path, **query):
    return URL(ws.page_url).with_path(path, keep_query=True).update_query(query)


async def status(method, url, **options):
    async with aiohttp.request(method, url, **options) as response:
        return response.status


@pytest.mark.parametrize(
    ("query", "headers", "expected"),
    [
        ({}, {}, 200),
        ({}, {"Host": "localhost:9", "Origin": "http://localhost:9"}, 200),
        ({"token": "wröng"}, {}, 403),
        ({}, {"Host": "rebound.invalid"}, 403),
        ({}, {"Host": "localhost:9", "Origin": "http://localhost:10"}, 403),
        ({}, {"Origin": "null"}, 403),
    ],
)
async def test_the_page_and_its_actions_are_guarded(ws, query, headers, expected):
    action = {"do": "type", "channel": w.GENERAL, "text": "hello"}
    assert await status("GET", address(ws, "/", **query), headers=headers) == expected
    assert await status("POST", address(ws, "/act", **query), headers=headers, json=action) == expected
    assert len(ws.messages(w.GENERAL)) == (expected == 200)


async def test_the_live_feed_needs_the_token_and_holds_only_what_the_person_sees(ws, slack):
    ws.say(w.BEN, w.FINANCE_PRIVATE, "salaries")
    await slack.chat_postEphemeral(channel=w.GENERAL, user=w.BEN, text="whisper")
    assert await status("GET", address(ws, "/live", token="")) == 403
    async with aiohttp.ClientSession() as session:
        for user, visible in [(w.BEN, True), (w.ADA, False)]:
            async with session.ws_connect(address(ws, "/live", user=user)) as socket:
                world = await socket.receive_str()
            assert [word in world for word in ("salaries", "whisper", "finance-private")] == [visible] * 3


@pytest.mark.parametrize(
    "action",
    [
        [],
        {"do": "fly"},
        {"do": "type", "channel": w.FINANCE_PRIVATE, "text": "not a member"},
        {"do": "type", "channel": w.GENERAL, "text": "/relaine x", "thread": "1.0"},
        {"do": "click", "channel": w.GENERAL, "ts": "1.0", "label": "Approve", "nth": 0},
    ],
)
async def test_impossible_actions_are_refused(ws, action):
    assert await status("POST", address(ws, "/act", user=w.ADA), json=action) == 400


async def test_a_taken_port_raises(ws):
    with pytest.raises(OSError):
        await w.Workspace(MANIFEST).start(URL(ws.api_url).port)


async def test_messages_invitations_and_the_token_survive_a_restart(tmp_path):
    path = tmp_path / "demo" / "workspace.json"
    async with w.Workspace(MANIFEST, state_path=path) as first:
        first.invite_bot(w.ADA, w.RANDOM)
        said = first.say(w.ADA, w.GENERAL, "still here")
    async with w.Workspace(MANIFEST, state_path=path) as second:
        assert second.messages(w.GENERAL) == [said]
        assert second.bot_user_id in second.channels[w.RANDOM].members
        assert URL(second.page_url).query == URL(first.page_url).query
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


async def test_a_damaged_state_file_is_set_aside(tmp_path):
    path = tmp_path / "workspace.json"
    path.write_text('{"messages": [')
    async with w.Workspace(MANIFEST, state_path=path) as ws:
        assert ws.messages(w.GENERAL) == []
    assert (tmp_path / "workspace.json.damaged").read_text() == '{"messages": ['
