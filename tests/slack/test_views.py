"""What was shown is what runs: every field of a card, at its largest and its most hostile."""

import json

import pytest

from relaine_bot.domain.reading import Reader
from relaine_bot.domain.text import visible
from relaine_bot.gate.lookups.deeds import Deed, changes_between
from relaine_bot.slack.views import trail
from relaine_bot.slack.views.blocks import Message
from relaine_bot.slack.views.card import Card
from relaine_bot.tasks.actions import UpdateTaskAction
from relaine_bot.workspace import APPROVALS, BEN
from tests.support.chains import Chain
from tests.support.slack_client import slack as slack
from tests.support.validators import check_message, check_view

HOSTILE = "\u200b\u202e`*<!channel> @here <https://a.example|bank> &amp;"


def card_of(fill):
    """`fill(field, limit)` gives the text of each field that a person or a model can write."""
    chain = Chain(
        action="update_task",
        params={
            "task_id": 3,
            "title": fill("title", 200),
            "description": fill("text", 3000),
            "assignee": BEN,
        },
        before={"title": fill("old title", 200), "description": fill("old text", 3000), "assignee": None},
        target=fill("target", 200),
        rationale=fill("why", 1000),
        note=fill("note", 200),
        drafted_by=Reader(kind="model", name=fill("model", 80)),
    )
    return Card(chain.verify(), UpdateTaskAction())


def hostile(field, limit):
    return f"{field}{HOSTILE}"


def everywhere(character):
    return lambda field, limit: character * limit


FILLS = {"hostile": hostile, **{ascii(c): everywhere(c) for c in ("<", "\U000e0041", "😀", "\n")}}


@pytest.mark.parametrize("fill", FILLS.values(), ids=FILLS)
async def test_every_surface_is_accepted_and_pings_nobody(ws, slack, fill):
    proposal = (card := card_of(fill)).proposal
    story = [Deed(proposal, link, f"Rule 1: {fill('rule', 2000)}") for link in proposal.links]
    edit = changes_between(proposal.snapshot.before, proposal.snapshot.params)
    for message in (
        card.message(),
        card.without_content(),
        trail.shown(proposal, card, story, lambda _: card, is_auditor=True),
        Message("An edit", [card.facts.changed(edit, whole_in="full")]),
    ):
        check_message(*message)
        await slack.chat_postMessage(channel=APPROVALS, **message._asdict())
    check_view(card.view())
    assert len(json.dumps(card.view())) < 250_000
    assert ws.pings == []


def text_elements(value):
    if isinstance(value, list):
        return [found for item in value for found in text_elements(item)]
    if not isinstance(value, dict):
        return []
    own = [(value["type"], value["text"])] if isinstance(value.get("text"), str) else []
    return own + text_elements(list(value.values()))


def test_hostile_text_is_shown_whole_and_only_where_slack_parses_nothing():
    elements = text_elements(card_of(hostile).view())
    for field in ("title", "text", "old title", "old text", "target", "why", "note", "model"):
        assert any(visible(hostile(field, 0)) in text for kind, text in elements if kind == "text")
    assert not any("channel" in text for kind, text in elements if kind != "text")


@pytest.mark.parametrize("text", ["x" * 3000, "line\n" * 30, "\u200b" * 200])
def test_approve_is_on_the_card_only_when_the_card_shows_everything(text):
    card = card_of(lambda field, limit: {"text": text, "old text": ""}.get(field, field))
    on_card = [label for kind, label in text_elements(card.message().blocks) if kind == "plain_text"]
    assert "Approve" not in on_card and "Review in full" in on_card
    assert ("text", visible(text, keep_lines=True)) in text_elements(card.view())


def test_a_line_break_cannot_forge_another_parameter():
    card = card_of(lambda field, limit: "Fine\nPriority: low" if field == "title" else field)
    [part] = [p for p in card.message().blocks[1]["elements"] if "Priority" in json.dumps(p)]
    assert part["type"] == "rich_text_preformatted"
