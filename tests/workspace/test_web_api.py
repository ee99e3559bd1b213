import aiohttp
import pytest
from slack_sdk.errors import SlackApiError

from relaine_bot import workspace as w
from tests.workspace.sample_app import MANIFEST, client_for, section


async def refusal(call):
    with pytest.raises(SlackApiError) as caught:
        await call
    return caught.value.response


async def test_tokens_are_checked_and_scopes_reported(ws, slack):
    assert "usergroups:read" in (await slack.auth_test()).headers["x-oauth-scopes"]
    assert (await refusal(client_for(ws, "xoxb-wrong").auth_test()))["error"] == "invalid_auth"
    swapped = await refusal(slack.apps_connections_open(app_token=ws.bot_token))
    assert swapped["error"] == "not_allowed_token_type"


async def test_a_scope_missing_from_the_manifest_is_refused():
    async with w.Workspace(MANIFEST | {"oauth_config": {"scopes": {"bot": ["channels:read"]}}}) as ws:
        slack = client_for(ws)
        assert (await refusal(slack.chat_postMessage(channel=w.GENERAL, text="x")))["needed"] == "chat:write"
        assert (await refusal(slack.conversations_info(channel=w.FINANCE_PRIVATE)))["needed"] == "groups:read"
        assert ws.messages(w.GENERAL) == []


@pytest.mark.parametrize(
    ("channel", "error"),
    [
        (w.RANDOM, "not_in_channel"),
        (w.NO_BOT, "channel_not_found"),
        (w.ADA_BEN_DM, "channel_not_found"),
        ("#nowhere", "channel_not_found"),
        (w.AUDIT, "is_archived"),
        (w.FORMER, "user_disabled"),
    ],
)
async def test_posting_where_the_bot_may_not(ws, slack, channel, error):
    ws.channels[w.AUDIT].archived = True
    assert (await refusal(slack.chat_postMessage(channel=channel, text="x")))["error"] == error
    assert ws.calls[-1].error == error


async def test_messages_reach_channels_threads_and_single_people(ws, slack):
    parent = await slack.chat_postMessage(channel="#approvals", text="parent")
    await slack.chat_postMessage(channel=w.APPROVALS, text="reply", thread_ts=parent["ts"])
    await slack.chat_postEphemeral(channel=w.APPROVALS, user=w.BEN, text="whisper")
    await slack.chat_postMessage(channel=w.BEN, text="direct")

    assert [(m.text, m.thread_ts) for m in ws.messages(w.APPROVALS)] == [
        ("parent", None),
        ("reply", parent["ts"]),
    ]
    assert [m.text for m in ws.private(w.BEN)] == ["whisper", "direct"]
    assert ws.private(w.ADA) == []
    to_guest = await refusal(slack.chat_postEphemeral(channel=w.APPROVALS, user=w.GUEST, text="x"))
    assert to_guest["error"] == "user_not_in_channel"


async def test_an_update_without_blocks_removes_them_but_keeps_metadata(ws, slack):
    metadata = {"event_type": "card", "event_payload": {"id": 1}}
    await slack.chat_postMessage(channel=w.GENERAL, text="a", blocks=[section("b")], metadata=metadata)
    [before] = ws.messages(w.GENERAL)
    too_long = await refusal(slack.chat_update(channel=w.GENERAL, ts=before.ts, text="x" * 4001))
    await slack.chat_update(channel=w.GENERAL, ts=before.ts, text="c")

    after = ws.current(before)
    assert too_long["error"] == "msg_too_long"
    assert (before.text, after.text, after.blocks, after.metadata) == ("b", "c", [], metadata)


async def test_only_the_bots_own_shared_messages_can_be_updated(ws, slack):
    theirs = ws.say(w.ADA, w.GENERAL, "mine").ts
    ephemeral = (await slack.chat_postEphemeral(channel=w.GENERAL, user=w.ADA, text="x"))["message_ts"]
    for ts, error in [(theirs, "cant_update_message"), (ephemeral, "message_not_found")]:
        assert (await refusal(slack.chat_update(channel=w.GENERAL, ts=ts, text="y")))["error"] == error


async def test_listing_pages_and_hides_private_channels_without_the_bot(slack):
    pages = await slack.users_conversations(user=w.BEN, types="public_channel,private_channel", limit=2)
    found = [[channel["id"] for channel in page["channels"]] async for page in pages]
    assert found == [[w.GENERAL, w.APPROVALS], [w.AUDIT, w.FINANCE_PRIVATE], [w.RANDOM]]
    assert (await refusal(slack.conversations_members(channel=w.NO_BOT)))["error"] == "channel_not_found"
    assert (await refusal(slack.users_list(cursor="?")))["error"] == "invalid_cursor"


async def test_people_and_groups_follow_the_directory(ws, slack):
    ws.users[w.BEN].deleted = True
    ws.groups["finance"].members.add(w.ADA)
    groups = {group["handle"]: group["id"] for group in (await slack.usergroups_list())["usergroups"]}

    assert (await slack.users_info(user=w.BEN))["user"]["deleted"]
    assert (await slack.users_info(user=w.OUTSIDER))["user"]["team_id"] != ws.team_id
    assert (await slack.usergroups_users_list(usergroup=groups["finance"]))["users"] == [
        w.ADA,
        w.BEN,
        w.CHLOE,
    ]
    assert (await refusal(slack.usergroups_users_list(usergroup="finance")))["error"] == "no_such_subteam"


@pytest.mark.parametrize(
    ("block", "pings"),
    [
        (section("<!channel>"), ["<!channel>"]),
        (section("@here and @finance", verbatim=False), ["@here", "@finance"]),
        (section("@here &lt;!channel&gt;"), []),
    ],
)
async def test_pings_are_noticed(ws, slack, block, pings):
    await slack.chat_postMessage(channel=w.GENERAL, text="@here", blocks=[block])
    assert ws.pings == pings


async def test_rate_limits_allow_a_burst_for_each_channel_then_recover():
    async with w.Workspace(MANIFEST, rate_limits=True) as ws:
        slack = client_for(ws)
        with pytest.raises(SlackApiError) as caught:
            for _ in range(100):
                await slack.chat_postMessage(channel=w.GENERAL, text="x")
        assert caught.value.response.status_code == 429
        assert len(ws.messages(w.GENERAL)) >= 10
        await slack.chat_postMessage(channel=w.APPROVALS, text="another channel")
        ws.advance(int(caught.value.response.headers["Retry-After"]))
        await slack.chat_postMessage(channel=w.GENERAL, text="after the wait")


async def test_a_failed_call_has_no_effect_and_a_dropped_one_has(ws, slack):
    ws.faults.fail("chat.postMessage", status=429, retry_after=7)
    assert (await refusal(slack.chat_postMessage(channel=w.GENERAL, text="a"))).headers["Retry-After"] == "7"
    ws.faults.drop_after_accepting("chat.postMessage")
    with pytest.raises(aiohttp.ClientError):
        await slack.chat_postMessage(channel=w.GENERAL, text="b")
    await slack.chat_postMessage(channel=w.GENERAL, text="c")
    assert [message.text for message in ws.messages(w.GENERAL)] == ["b", "c"]


async def test_a_delay_lasts_until_cleared(ws, slack):
    impatient = client_for(ws)
    impatient.timeout = 0.1
    ws.faults.delay("users.info", 600)
    with pytest.raises(TimeoutError):
        await impatient.users_info(user=w.ADA)
    ws.faults.clear()
    assert (await slack.users_info(user=w.ADA))["user"]["tz"] == "Europe/London"


async def test_blocks_are_validated_without_being_shown(ws, slack):
    assert (await slack.blocks_validate(view={"type": "home", "blocks": [section("Fine")]}))["ok"]
    refused = await refusal(slack.blocks_validate(message={"blocks": [section("")]}))
    assert refused["error"] == "invalid_message"
    assert [(error["pointer"], error["message"]) for error in refused["errors"]] == [
        ("/blocks/0/text/text", "must be more than 0 characters")
    ]
    assert (await refusal(slack.blocks_validate()))["error"] == "invalid_arguments"
