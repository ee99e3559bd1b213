import pytest
from slack_sdk.errors import SlackApiError
from slack_sdk.webhook.async_client import AsyncWebhookClient

from relaine_bot import workspace as w
from relaine_bot.workspace import ADA, BEN, GENERAL, OUTSIDER
from tests.workspace.sample_app import actions, button, modal


@pytest.fixture
async def unanswered_click(ws, slack, received):
    """The payload of a click whose trigger id and response URL the app has not used."""
    await slack.chat_postMessage(channel=GENERAL, text="card", blocks=[actions(button("Wait"))])
    await ws.click(ADA, ws.messages(GENERAL)[0], "Wait")
    return received[-1]


@pytest.fixture
async def form(ws, card):
    await ws.click(ADA, card, "Edit")
    return ws.modal(ADA)


async def test_command_card_click_update(ws, card, received):
    assert [(m.text, m.only_for) for m in ws.private(ADA)] == [("Reading your request.", ADA)]
    assert (await ws.click(BEN, card, "Approve")).acknowledged
    await ws.until(lambda: ws.current(card).text == f"Approved by <@{BEN}>")

    await ws.click(ADA, card, "Approve", value="forged")
    assert [body["actions"][0]["value"] for body in received[1:]] == ["7", "forged"]
    with pytest.raises(LookupError):
        await ws.click(ADA, ws.current(card), "Approve")


@pytest.mark.parametrize(
    ("typed", "sent"),
    [
        ("ask @ben, not @nobody", f"ask <@{BEN}|ben>, not @nobody"),
        ("#general #leadership #3", f"<#{GENERAL}|general> <#{w.NO_BOT}|> #3"),
        ("@finance-leads", "<!subteam^S0FINLEAD|@finance-leads>"),
        ("<!channel> &amp;", "&lt;!channel&gt; &amp;amp;"),
        ("see https://example.com/?a=1&b=2.", "see <https://example.com/?a=1&amp;b=2>."),
        ("ada@example.com", "<mailto:ada@example.com|ada@example.com>"),
    ],
)
async def test_command_text_is_escaped(ws, received, typed, sent):
    await ws.command(ADA, GENERAL, typed)
    assert received[0]["text"] == sent
    await ws.until(lambda: ws.messages(GENERAL))


async def test_an_outsider_can_click_and_submit_but_not_command(ws, card, received):
    assert not (await ws.command(OUTSIDER, GENERAL, "x")).acknowledged
    await ws.click(OUTSIDER, card, "Edit")
    await ws.submit(OUTSIDER, ws.modal(OUTSIDER))

    _, click, submission = received
    assert click["team"]["id"] == ws.team_id != click["user"]["team_id"]
    assert submission["team"]["id"] != ws.team_id == submission["view"]["app_installed_team_id"]


async def test_a_response_overwrites_the_clicked_message_unless_told_not_to(ws, unanswered_click):
    hook = AsyncWebhookClient(unanswered_click["response_url"])
    await hook.send(text="private", replace_original=False)
    assert [m.text for m in ws.messages(GENERAL) + ws.private(ADA)] == ["Wait", "private"]
    await hook.send(text="oops")
    assert [m.text for m in ws.messages(GENERAL)] == ["oops"]


async def test_a_response_url_takes_five_posts_in_thirty_minutes(ws):
    busy, idle = (AsyncWebhookClient(ws.response_url(ADA, w.NO_BOT)) for _ in range(2))
    assert [(await busy.send(text="x")).status_code for _ in range(6)] == [200] * 5 + [404]
    ws.advance(30 * 60 + 1)
    assert "expired_url" in (await idle.send(text="x")).body
    assert len(ws.private(ADA)) == 5


async def test_a_trigger_works_once(slack, unanswered_click):
    await slack.views_open(trigger_id=unanswered_click["trigger_id"], view=modal())
    with pytest.raises(SlackApiError, match="exchanged_trigger_id"):
        await slack.views_open(trigger_id=unanswered_click["trigger_id"], view=modal())


async def test_a_trigger_expires(ws, slack, unanswered_click):
    ws.advance(3.1)
    with pytest.raises(SlackApiError, match="expired_trigger_id"):
        await slack.views_open(trigger_id=unanswered_click["trigger_id"], view=modal())
    assert ws.modal(ADA) is None


async def test_a_submission_carries_entries_and_initial_values(ws, form, received):
    await ws.submit(ADA, form, {"hours": 3, "priority": "high", "tags": ["Legal"]})
    values = {name: inputs["value"] for name, inputs in received[-1]["view"]["state"]["values"].items()}

    assert (values["title"]["value"], values["hours"]["value"]) == ("Old", "3")
    assert (values["due"]["selected_date"], values["assignee"]["selected_user"]) == ("2030-01-31", None)
    assert [values[name]["selected_option"]["value"] for name in ("priority", "size")] == ["high", "big"]
    assert [tag["value"] for tag in values["tags"]["selected_options"]] == ["legal"]
    assert ws.modal(ADA) is None


@pytest.mark.parametrize("entry", [{"title": ""}, {"title": "x" * 21}, {"hours": "1.5"}, {"hours": 0}])
async def test_the_client_stops_a_bad_form_before_the_app_sees_it(ws, form, received, entry):
    assert not (await ws.submit(ADA, form, entry)).acknowledged
    assert ws.modal(ADA).errors.keys() == entry.keys()
    assert received[-1]["type"] == "block_actions"


async def test_response_actions(ws, slack, form):
    assert (await ws.submit(ADA, form, {"title": "errors"})).text == "Pick another title."
    assert ws.modal(ADA).errors == {"title": "Pick another title."}

    assert "invalid_arguments" in (await ws.submit(ADA, form, {"title": "broken"})).problem

    await ws.submit(ADA, form, {"title": "push"})
    assert ws.modal(ADA).id != form.id
    await ws.close(ADA, ws.modal(ADA))

    await ws.submit(ADA, form, {"title": "update"})
    assert (ws.modal(ADA).id, ws.modal(ADA).text) == (form.id, "Edit\nNext step")
    with pytest.raises(SlackApiError, match="hash_conflict"):
        await slack.views_update(view_id=form.id, hash=form.hash, view=modal())


async def test_a_click_on_the_home_tab_has_no_channel_or_response_url(ws, received):
    await ws.open_home(BEN)
    await ws.click(BEN, await ws.until(lambda: ws.home(BEN)), "Edit")
    assert not {"channel", "message", "response_url"} & received[-1].keys()
    assert ws.modal(BEN).submit_label == "Save"
    assert ws.home(ADA) is None
