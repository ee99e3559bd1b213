"""An agent asks a question, and a person's signed answer comes back. It authorises nothing."""

import asyncio
import json
from datetime import timedelta

import pytest

from relaine_bot.client import CustodyFault, Expired, Refused, Rejected, StillWaiting, wire
from relaine_bot.client.envelope import signed_answer
from relaine_bot.domain import Status
from relaine_bot.domain.payloads import Decision, Reply
from relaine_bot.evidence import Actor, Move, Step
from relaine_bot.workspace import ADA, BEN, CHLOE, FINANCE_PRIVATE
from tests.evidence import independent_reader
from tests.evidence.test_format import MOVES, ROLES
from tests.support.agents import staged
from tests.support.bot import labels
from tests.support.forms import opened
from tests.support.validators import check_message, check_view

CONFIG = f"""
[workspace]
approvals_channel = "#approvals"

[privacy]
hide = ["question"]

[[rules]]
action = "*"
requesters = ["muted"]
effect = "deny"

[[rules]]
action = "*"
effect = "allow"

[[rules]]
action = "relaine.ask"
requesters = ["private"]
approvers = ["*"]
channel = "{FINANCE_PRIVATE}"

[[rules]]
action = "*"
approvers = ["{BEN}", "{CHLOE}"]
quorum = 2
remind_after = "10m"
expires_after = "1h"

[actions."relaine.report"]
agent = "video"
"""
REGION = {"question": "Which region?", "choices": ["eu", "us"]}
EU, US = "Answer: “eu”", "Answer: “us”"


@pytest.fixture
async def scene(idle_bot, monkeypatch):
    async with staged(idle_bot, monkeypatch, CONFIG) as scene:
        yield scene
        assert await idle_bot.faults() == []
        await idle_bot.stop()


async def asked(scene, body=REGION, agent=None, key=None):
    """Returns the question and its card."""
    told = await (agent or scene.agent).post("questions", body, key)
    assert told.status_code == 201, told.text
    question = wire.Proposal.model_validate_json(told.content)
    return question, await scene.card(question)


async def pressed_as(scene, card, action_id, user=BEN):
    """A button that the card never offered, with the card's own reference."""
    blocks = json.loads(card.blocks_json)
    button = next(block for block in blocks if block["type"] == "actions")["elements"][0]
    button["action_id"] = action_id
    altered = type(card)(**vars(card) | {"blocks_json": json.dumps(blocks)})
    return (await scene.bot.click(user, altered, button["text"]["text"])).text


async def test_a_choice_is_a_button_that_cannot_pass_for_an_approval(scene):
    bot, ws = scene.bot, scene.ws
    agent = await scene.add_agent("careful", owner=ADA, trust=bot.data / "keys" / "trusted.json")
    asking = asyncio.create_task(agent.ask(" Ship <!channel> *it*? ", ("Approve", "Reject")))
    [question] = await ws.until(lambda: bot.rows("SELECT id FROM proposals"))
    card = await ws.until(lambda: bot.card(question["id"]))

    check_message(card.fallback, card.blocks)
    assert labels(card) == ["Answer: “Approve”", "Answer: “Reject”", "Decline to answer", "Withdraw"]
    assert "A question" in card.text and "not an approval" in card.text and "Who may answer" in card.text
    assert '"primary"' not in card.blocks_json and "approvals" not in card.text
    assert "not among those" in (await bot.click(ADA, card, "Answer: “Approve”")).text

    await bot.click(BEN, card, "Answer: “Approve”")

    assert await asking == ("Approve", BEN, question["id"])
    told = await agent.get(question["id"])
    assert (told.status, told.runner, told.approved_by) == ("succeeded", "person", [])
    assert told.result == {"answer": "Approve", "by": BEN} and told.receipt
    card = await bot.shows(card, "Answered")
    assert "Answer: Approve" in card.text and "Approved" not in card.text and not card.buttons
    notice = await bot.hears(ADA, "Answer: Approve")
    assert "Ship" in notice.text and notice.fallback.endswith("is answered.")


async def test_a_free_answer_is_written_in_a_form_and_shows_in_lookups_and_exports(scene, tmp_path):
    bot, ws, said = scene.bot, scene.ws, "=Call it <b>Zoë</b>\n<!here>"
    question, card = await asked(scene, {"question": "What is its name?"})
    await ws.open_home(BEN)
    home = await ws.until(lambda: (it := ws.home(BEN)) and "What is its name?" in it.text and it)
    assert {"Answer", "Decline to answer"} <= set(labels(home)) and "Approve" not in labels(home)
    pending = await bot.ask("pending", BEN)
    assert "Question: What is its name?" in pending.text
    form = await opened(bot, BEN, await opened(bot, BEN, pending, "Read and answer"), "Answer")

    assert "from 1 to 3,000" in str((await ws.submit(BEN, form, {"answer": "  "})).payload["errors"])
    assert "Answered" in (await ws.submit(BEN, form, {"answer": said})).text

    assert (await scene.agent.wait(question)).result == {"answer": said, "by": BEN}
    assert "<!here>" not in (await bot.shows(card, "Zoë")).fallback
    assert "answered" in (await bot.ask(f"audit {question.id}", BEN)).text
    assert "It authorises nothing" in (await bot.ask(f"show {question.id}", BEN)).text
    assert "Zoë" not in str(bot.rows("SELECT * FROM audit_events"))

    for name in ("all.jsonl", "all.html", "all.csv"):
        assert (await bot.cli("export", "--output", tmp_path / name)).code == 0
    assert "Answered by" in (page := (tmp_path / "all.html").read_text()) and "&lt;b&gt;Zoë" in page
    assert '"answered"' in (tmp_path / "all.csv").read_text()
    export, trust = (tmp_path / "all.jsonl").read_bytes(), (bot.data / "keys" / "trusted.json").read_text()
    assert independent_reader.verify(export, json.loads(trust), ROLES, MOVES) == {question.id: "succeeded"}
    [link] = (it["link"] for it in map(json.loads, export.splitlines()) if "Zoë" in str(it))
    assert (link["actor"]["id"], link["statement"]["fingerprint"]) == (BEN, question.fingerprint)
    assert "Zoë" not in str(link) and (await bot.cli("verify", tmp_path / "all.jsonl")).code == 0
    (tmp_path / "all.jsonl").write_bytes(export.replace("Zoë".encode(), b"Max"))
    assert (await bot.cli("verify", tmp_path / "all.jsonl")).code == 1
    old = await bot.cli("export", "--format", "v1", "--output", tmp_path / "old.jsonl")
    assert old.code == 2 and f"{question.id}, which is a question" in old.err


@pytest.mark.sqlite
async def test_the_rules_say_who_answers_and_where_and_no_rule_answers(scene):
    bot = scene.bot
    with pytest.raises(Rejected, match="A rule forbids it"):
        await (await scene.add_agent("muted")).ask(**REGION)
    with pytest.raises(Refused, match="may ask only for"):
        await (await scene.add_agent("narrow", ["read_*"])).ask(**REGION)

    # To be named gives no sight of a private question, and so no answer to it.
    question, card = await asked(scene, REGION | {"on_behalf_of": ADA}, await scene.add_agent("private"))
    assert card.channel == FINANCE_PRIVATE
    assert "that you can see" in (await bot.ask(f"show {question.id}", ADA)).text
    assert (await scene.agent.http.get(f"/v1/questions/{question.id}")).status_code == 404

    # One answer will do under a quorum of two, and it may be a requester's.
    question, card = await asked(scene, REGION | {"on_behalf_of": BEN})
    await bot.click(BEN, card, US)
    assert (await scene.agent.wait(question)).result == {"answer": "us", "by": BEN}

    question, card = await asked(scene)
    bot.config.write_text('[[rules]]\naction = "*"\neffect = "allow"\n')
    await bot.reload()
    assert "nobody" in (await bot.click(BEN, card, EU)).text and bot.status(question.id) == "pending"
    with pytest.raises(Rejected, match=r"No rule for relaine\.ask"):
        await scene.agent.ask("Anyone?")


@pytest.mark.sqlite
async def test_a_question_can_be_declined_and_is_reminded_of_until_it_expires(scene):
    bot, agent = scene.bot, scene.agent
    _, card = await asked(scene, key="declined")
    await bot.click(CHLOE, card, "Decline to answer")
    with pytest.raises(Rejected, match="A person declined to answer"):
        await agent.ask(**REGION, key="declined")
    assert (await bot.shows(card, "Declined")).fallback.endswith("is declined.")
    assert "declined to answer" in (await bot.ask(f"audit rejected by <@{CHLOE}>", BEN)).text

    _, card = await asked(scene, key="late")
    bot.ahead += timedelta(minutes=11)
    assert EU in labels(await bot.hears(BEN, "still needs an answer"))
    bot.ahead += timedelta(hours=1)
    assert "no longer waiting" in (await bot.click(BEN, card, EU)).text
    with pytest.raises(Expired, match="Nobody answered in time"):
        await agent.ask(**REGION, key="late")
    assert not (await bot.shows(card, "Expired")).buttons
    assert "can be proposed again" in await pressed_as(scene, card, "again")


async def test_asking_again_joins_it_across_a_restart_and_only_one_answer_counts(scene):
    bot, ws, agent = scene.bot, scene.ws, scene.agent
    question, card = await asked(scene, key="r%C3%A9gion%201")
    await scene.restart()
    with pytest.raises(StillWaiting, match=question.id):
        await agent.ask(**REGION, timeout=0)
    with pytest.raises(Refused, match="other content"):
        await agent.ask("Which zone?", key="région 1")

    await asyncio.gather(ws.click(BEN, card, EU), ws.click(CHLOE, card, US))

    answered = await agent.ask(**REGION, key="région 1")
    assert answered in (("eu", BEN, question.id), ("us", CHLOE, question.id))
    assert "Answered" in (await bot.hears(BEN if answered.by == CHLOE else CHLOE, "no longer waiting")).text
    assert len(bot.events("answer")) == 1

    # With no key it is then a new question, on which the second half of a double click lands.
    again, card = await asked(scene)
    await bot.click(CHLOE, (await asked(scene, {"question": "When?"}))[1], "Decline to answer", at=100)
    assert "not counted" in (await bot.click(CHLOE, card, EU, at=100.3)).text
    assert again.id != question.id and bot.status(again.id) == "pending"


@pytest.mark.sqlite
async def test_a_question_is_never_approved_edited_claimed_or_asked_by_another_route(scene):
    bot, agent = scene.bot, scene.agent
    question, card = await asked(scene)
    for action_id in ("approve", "reject", "edit"):
        assert "That is a question" in await pressed_as(scene, card, action_id)
    assert "not one of this question's choices" in await pressed_as(scene, card, "choose_answer:2")
    call = await agent.propose("pay", cost="1 USD", subject="a")
    assert "not a question" in await pressed_as(scene, await scene.card(call), "decline")

    # Nor would a chain that held such a step verify.
    ben = Actor(kind="person", id=BEN)
    for proposal, step, actor, status, payload in (
        (question, Step.REVIEW, ben, Status.REJECTED, Decision(decision="reject", fingerprint="")),
        (question, Step.ANSWER, ben, Status.SUCCEEDED, Reply(fingerprint="", text="asia")),
        (question, Step.ANSWER, ben, Status.SUCCEEDED, Reply(fingerprint="")),
        (question, Step.ANSWER, Actor(kind="agent", id="video"), Status.REJECTED, Reply(fingerprint="")),
        (call, Step.ANSWER, ben, Status.SUCCEEDED, Reply(fingerprint="", text="yes")),
    ):
        move = Move(step, actor, status, payload, {"fingerprint": proposal.fingerprint})
        with pytest.raises(RuntimeError, match="not allowed"):
            await bot.running.gate.ledger.apply(proposal.id, lambda *_, move=move: iter([move]))

    await bot.click(BEN, card, EU)
    for attempt in (
        agent.claim(question),
        agent.report(question, ok=True),
        agent.report_findings(question, "Wrong", retry=REGION),
    ):
        with pytest.raises(Refused) as refused:
            await attempt
        assert refused.value.status == 409
    for attempt in (
        agent.propose("relaine.ask", REGION),
        agent.propose("RELAINE.other"),
        agent.propose_batch("Both", [{"action": "relaine.ask", "params": REGION}]),
        agent.propose_and_claim("relaine.ask", REGION, note="", timeout_seconds=5),
    ):
        with pytest.raises(Refused, match="Relaine's own"):
            await attempt

    # What an operator has declared keeps its name.
    assert (await agent.propose("relaine.report")).status == "approved"
    bot.config.write_text(CONFIG.replace("relaine.report", "relaine.ask"))
    await bot.reload()
    assert await agent.run(await agent.propose("relaine.ask"), lambda params: 1) == 1
    with pytest.raises(Refused, match="must rename their action"):
        await agent.ask(**REGION)


@pytest.mark.sqlite
async def test_the_client_takes_no_answer_that_was_altered_or_is_to_another_question(scene):
    question, card = await asked(scene)

    async def envelope():
        return (await scene.agent.http.get(f"/v1/questions/{question.id}")).text

    def check(text, body=REGION, key=None):
        return signed_answer(question.id, body, key, wire.Signed.model_validate_json(text), None)

    with pytest.raises(CustodyFault, match="holds no answer"):
        check(await envelope())
    await scene.bot.click(BEN, card, EU)
    text = await envelope()
    assert check(text.replace('"answer":"eu"', '"answer":"us"')).answer == "eu"
    for other in ({"question": "Which to delete?"}, {"on_behalf_of": ADA}):
        with pytest.raises(CustodyFault, match="another question"):
            check(text, REGION | other)
    with pytest.raises(CustodyFault, match="another question"):
        check(text, key="asked later")
    with pytest.raises(CustodyFault):
        check(text.replace(r"\"text\":\"eu\"", r"\"text\":\"us\""))


@pytest.mark.sqlite
async def test_a_question_has_limits_and_the_longest_is_answered_only_where_it_is_whole(scene):
    for body in (
        {"question": " "},
        {"question": "q" * 2001},
        *(REGION | {"choices": it} for it in ("ab", [""], ["c" * 101], ["Yes", " yes"], list("abcdefghijk"))),
    ):
        assert (await scene.agent.post("questions", body)).status_code == 422, body
    assert scene.count("proposals") == 0

    choices = [f"{n}" + "\u200b" * 99 for n in range(10)]
    question, card = await asked(scene, {"question": "\U000e0041" * 1997 + "end", "choices": choices})
    assert labels(card) == ["Read and answer", "Decline to answer"] and "Shortened here" in card.text
    view = await opened(scene.bot, BEN, card, "Read and answer")
    check_view(view.content)
    assert "end" in view.text and "Answer 10: 9" in view.text
    await scene.ws.click(BEN, view, "Answer 10")
    assert (await scene.agent.wait(question)).result["answer"] == choices[9]


@pytest.mark.sqlite
async def test_rules_test_knows_a_question_and_a_rule_for_questions_takes_no_quorum(idle_bot):
    idle_bot.config.write_text(CONFIG)
    told = await idle_bot.cli("rules", "test", "relaine.ask", json.dumps(REGION))
    assert "Needs 1 of" in told.out and "Rule 2 was passed over" in told.out

    idle_bot.config.write_text(CONFIG.replace('approvers = ["*"]', 'approvers = ["*"]\nquorum = 2'))
    assert "takes one answer" in (await idle_bot.cli("rules", "test", "relaine.ask")).err
