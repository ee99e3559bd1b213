"""Ask, approve, run once."""

import json
from datetime import datetime, timedelta

import pytest

from relaine_bot.workspace import ADA, APPROVALS, BEN, CHLOE
from tests.support.bot import id_of, labels
from tests.support.model import real_model as real_model


def snapshot_of(bot, proposal_id):
    [row] = bot.rows("SELECT body FROM payloads WHERE proposal_id = ? AND position = 2", proposal_id)
    return json.loads(row["body"])


async def test_an_approved_request_makes_one_task_with_a_signed_trail(bot):
    card = await bot.propose('add "Renew the certificate"')
    proposal_id, fingerprint = card.buttons[0].value.split(":")
    assert labels(card) == ["Approve", "Reject", "Edit", "Withdraw"]
    for shown in (
        "Create a task",
        "Renew the certificate",
        f"<@{ADA}>",
        fingerprint[:12],
        "Expires",
        "Quick syntax",
    ):
        assert shown in card.text
    assert bot.tasks() == []

    done = await bot.approve(card, BEN)

    assert f"*Approved* by <@{BEN}>" in done.text and "Created task #1" in done.text
    assert labels(done) == []
    assert [(task["title"], task["proposal_id"]) for task in bot.tasks()] == [
        ("Renew the certificate", proposal_id)
    ]
    trail = [json.loads(row["body"]) for row in bot.rows("SELECT body FROM links ORDER BY position")]
    assert [link["step"] for link in trail] == ["request", "propose", "review", "claim", "execute"]
    assert trail[2]["actor"] == {"kind": "person", "id": BEN, "team": bot.ws.team_id}
    assert len({link["key_id"] for link in trail}) == 3
    assert await bot.faults() == []


@pytest.mark.parametrize(
    ("sentence", "word"),
    [
        ("We really need to order new laptops for the interns", "laptops"),
        ("Il faudrait penser à relancer le fournisseur", "fournisseur"),
    ],
)
@pytest.mark.ollama
@pytest.mark.sqlite
async def test_a_sentence_goes_through_a_real_model_to_a_task(idle_bot, real_model, sentence, word):
    await idle_bot.start(ollama_host=real_model.host, model=real_model.name)
    card = await idle_bot.propose(sentence, CHLOE, timeout=100)
    assert f"according to the model {real_model.name}" in card.text

    await idle_bot.approve(card)

    [task] = idle_bot.tasks()
    assert word in task["title"]
    assert len(snapshot_of(idle_bot, id_of(card))["drafted_by"]["digest"]) == 64


async def test_a_rejection_runs_nothing(bot):
    card = await bot.propose()
    await bot.ws.click(BEN, card, "Reject")
    rejected = await bot.shows(card, f"*Rejected* by <@{BEN}>")
    assert labels(rejected) == []
    assert bot.tasks() == []


async def test_an_update_shows_before_and_after(bot):
    await bot.add_task("Old name")
    card = await bot.propose('rename #1 to "New name"')
    [change] = [part for part in card.blocks[1]["elements"] if part["elements"][0]["text"] == "Title"]
    assert [element["text"].strip() for element in change["elements"]] == [
        "Title",
        ":",
        "Old name",
        "→",
        "New name",
    ]

    assert "Updated task #1" in (await bot.approve(card)).text
    assert bot.tasks()[0]["title"] == "New name"


async def test_defaults_and_coercion_come_before_the_snapshot(bot):
    card = await bot.propose('add "  Padded  "')
    await bot.approve(card)
    assert snapshot_of(bot, id_of(card))["params"] == {"title": "Padded", "priority": "normal"}
    assert "normal" in card.text
    assert [(task["title"], task["priority"]) for task in bot.tasks()] == [("Padded", "normal")]


async def test_a_moved_target_is_stale_and_one_click_proposes_again(bot):
    await bot.add_task("First")
    overtaken = await bot.propose('rename #1 to "Mine"')
    await bot.approve(await bot.propose('rename #1 to "Theirs"', BEN))

    await bot.ws.click(CHLOE, overtaken, "Approve")
    stale = await bot.shows(overtaken, "Stale")
    assert bot.tasks()[0]["title"] == "Theirs"

    renewal_id = id_of(await bot.click(ADA, stale, "Propose again"))
    assert "already proposed again" in (await bot.click(BEN, stale, "Propose again")).text
    assert labels(await bot.shows(stale, renewal_id)) == []
    renewal = await bot.ws.until(lambda: bot.card(renewal_id))
    assert snapshot_of(bot, renewal_id)["before"] == {"title": "Theirs"}
    await bot.approve(renewal)
    assert bot.tasks()[0]["title"] == "Mine"


async def test_a_change_to_another_field_does_not_make_it_stale(bot):
    await bot.add_task()
    finish = await bot.propose("done #1")
    await bot.approve(await bot.propose('rename #1 to "Renamed"'))
    await bot.approve(finish)
    assert [(task["title"], task["status"]) for task in bot.tasks()] == [("Renamed", "done")]


async def test_proposing_again_what_is_already_so_makes_no_card(bot):
    await bot.add_task()
    first, second = await bot.propose("done #1"), await bot.propose("done #1")
    await bot.approve(first)
    await bot.ws.click(BEN, second, "Approve")
    stale = await bot.shows(second, "Stale")
    assert "already that way" in (await bot.click(ADA, stale, "Propose again")).text
    assert len(bot.rows("SELECT * FROM proposals")) == 3


async def test_a_card_expires_after_a_day_and_offers_to_propose_again(bot):
    card = await bot.propose()
    expires_at = datetime.fromisoformat(snapshot_of(bot, id_of(card))["expires_at"])
    proposed_at = datetime.fromisoformat(bot.events("propose")[0]["at"])
    assert expires_at - proposed_at == timedelta(hours=24)

    bot.ahead = timedelta(hours=24)
    assert "Expired" in (await bot.click(BEN, card, "Approve")).text

    expired = await bot.shows(card, "Expired")
    assert bot.tasks() == [] and bot.refusals() == ["not_pending"]
    renewal_id = id_of(await bot.click(ADA, expired, "Propose again"))
    await bot.approve(await bot.ws.until(lambda: bot.card(renewal_id)))
    assert len(bot.tasks()) == 1


async def test_a_card_too_long_to_show_has_approve_only_behind_its_button(bot):
    title = "\u200b\u200b\u200b".join("x" * 50)
    await bot.add_task("y" * 200)
    card = await bot.propose(f'rename #1 to "{title}"')
    assert labels(card) == ["Review in full", "Reject", "Edit", "Withdraw"]

    await bot.ws.click(BEN, card, "Review in full")
    view = await bot.ws.until(lambda: bot.ws.modal(BEN))
    assert view.submit_label == "Approve"
    assert (r"\u{200B}" * 3).join("x" * 50) in view.text and "y" * 200 in view.text
    assert "You approved" in (await bot.ws.submit(BEN, view)).text

    assert labels(await bot.shows(card, "Done")) == ["Show in full"]
    assert bot.tasks()[0]["title"] == title
    assert len(bot.ws.messages(APPROVALS)) == 2
