import pytest
from slack_sdk.errors import SlackApiError

from relaine_bot.workspace import ADA, GENERAL
from tests.workspace.sample_app import actions, button, field, modal, plain, section

# For each limit: blocks of a given size, and the largest size that Slack takes.
LIMITS = {
    "blocks": (lambda n: [{"type": "divider"}] * n, 50),
    "section text": (lambda n: [section("x" * n)], 3000),
    "emoji count twice": (lambda n: [section("😀" * n)], 1500),
    "field text": (lambda n: [{"type": "section", "fields": [plain("x" * n)]}], 2000),
    "fields": (lambda n: [{"type": "section", "fields": [plain("x")] * n}], 10),
    "header": (lambda n: [{"type": "header", "text": plain("x" * n)}], 150),
    "context elements": (lambda n: [{"type": "context", "elements": [plain("x")] * n}], 10),
    "buttons": (lambda n: [actions(*(button(f"b{i}") for i in range(n)))], 25),
    "button text": (lambda n: [actions(button("x" * n))], 75),
    "button value": (lambda n: [actions(button("b", value="x" * n))], 2000),
    "block id": (lambda n: [{"type": "divider", "block_id": "x" * n}], 255),
    "repeated block id": (lambda n: [{"type": "divider", "block_id": "same"}] * n, 1),
    "repeated action id": (lambda n: [actions(*[button("same")] * n)], 1),
}


@pytest.mark.parametrize("name", LIMITS)
async def test_a_limit_is_exact(ws, slack, name):
    blocks, largest = LIMITS[name]
    await slack.chat_postMessage(channel=GENERAL, text="x", blocks=blocks(largest))
    with pytest.raises(SlackApiError, match="invalid_blocks") as caught:
        await slack.chat_postMessage(channel=GENERAL, text="x", blocks=blocks(largest + 1))
    assert "json-pointer:/blocks" in caught.value.response["response_metadata"]["messages"][0]
    assert len(ws.messages(GENERAL)) == 1


@pytest.mark.parametrize(
    ("blocks", "complaint"),
    [
        ([section("")], "more than 0 characters"),
        ([{"type": "section"}], "either `text` or `fields`"),
        ([{"type": ["section"]}], "unsupported type"),
        ([{"type": "header", "text": plain("x") | {"verbatim": True}}], "additional property: verbatim"),
        ([actions(button("b", style="default"))], "must be one of"),
        ([section("x" * 3000)] * 4, "msg_blocks_too_long"),
    ],
)
async def test_malformed_blocks_are_explained(slack, blocks, complaint):
    with pytest.raises(SlackApiError, match=complaint):
        await slack.chat_postMessage(channel=GENERAL, text="x", blocks=blocks)


@pytest.mark.parametrize(
    ("view", "complaint"),
    [
        (modal(title=plain("x" * 25)), "/view/title/text"),
        (modal(private_metadata="x" * 3001), "/view/private_metadata"),
        (modal(*[{"type": "divider"}] * 101), "no more than 100"),
        (modal(field("title", "plain_text_input")), "must define `submit`"),
        (modal(*[section("x" * 3000)] * 90), "view_too_large"),
    ],
)
async def test_a_bad_view_leaves_the_open_one_alone(ws, slack, card, view, complaint):
    await ws.click(ADA, card, "Edit")
    opened = ws.modal(ADA)
    with pytest.raises(SlackApiError, match=complaint):
        await slack.views_update(view_id=opened.id, view=view)
    assert ws.modal(ADA) == opened
