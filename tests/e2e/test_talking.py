"""A direct message or a mention is a request or a lookup, answered in its thread."""

import asyncio
import json
from datetime import timedelta

import pytest

from relaine_bot.app import running
from relaine_bot.settings import Settings
from relaine_bot.slack.handlers import talking
from relaine_bot.slack.manifest import manifest
from relaine_bot.store.connection import StoreError
from relaine_bot.workspace import ADA, APPROVALS, BEN, FINANCE_PRIVATE, GENERAL, GUEST, OUTSIDER, Workspace
from tests.support.bot import CONFIG, Bot, id_of, labels
from tests.support.leaks import CORE, holds, sent_to_slack, stored
from tests.support.public import public_data

LOG_IN = """
[[rules]]
action = "*"
approvers = ["@finance"]

[actions.log_in]
command = ["true"]
usage = "login {user} {pin}"
[actions.log_in.params]
required = ["user", "pin"]
properties.user = { type = "string" }
properties.pin = { type = "string", writeOnly = true }
"""


def said_by_relaine(ws, channel):
    return [message for message in ws.messages(channel) if message.user == ws.bot_user_id]


async def card_under(ws, asked):
    def cards():
        shown = said_by_relaine(ws, asked.channel)
        return [
            it for it in shown if it.thread_ts == (asked.thread_ts or asked.ts) and "Approve" in labels(it)
        ]

    return (await ws.until(cards))[-1]


async def answer_to(bot, text, user=ADA, channel=APPROVALS, **where):
    ws, before = bot.ws, bot.ws.private(user)
    await ws.tell(user, channel, text, **where)
    new = await ws.until(lambda: [m for m in ws.private(user)[len(before) :] if m.user == ws.bot_user_id])
    return new[0]


def requests(bot):
    return len(bot.rows("SELECT id FROM proposals"))


@pytest.mark.sqlite
async def test_a_mention_or_a_direct_message_gets_its_card_in_its_thread(ws, bot):
    asked = await ws.tell(
        ADA, APPROVALS, "Hey *@Relaine*, add *R&D <budget>* at https://example.com for @ben"
    )
    card = await card_under(ws, asked)
    assert card.broadcast
    await bot.approve(card)
    assert [(it["title"], it["assignee"]) for it in bot.tasks()] == [
        ("R&D <budget> at https://example.com", BEN)
    ]

    talk = ws.say(BEN, FINANCE_PRIVATE, "Who pays the rent?")
    asked = await ws.tell(BEN, FINANCE_PRIVATE, 'add "Pay for @Relaine" @Relaine', thread_ts=talk.ts)
    private = await card_under(ws, asked)
    assert "Pay for Relaine" in private.text
    assert "Pay for" not in (await answer_to(bot, f"@Relaine show {id_of(private)}")).text

    direct = await card_under(ws, await ws.tell(ADA, ws.dm(ADA), "add Water the plants"))
    remark = await answer_to(bot, "add the ferns too", channel=ws.dm(ADA), thread_ts=direct.thread_ts)
    assert "is not read" in remark.text
    await bot.approve(direct, ADA)
    assert not await bot.faults()


@pytest.mark.sqlite
async def test_a_threaded_card_can_be_edited_and_a_rules_channel_still_takes_a_card(ws, bot):
    card = await card_under(ws, await ws.tell(ADA, APPROVALS, "@Relaine add Pay 100"))
    await ws.click(BEN, card, "Edit")
    edited = await ws.submit(BEN, await ws.until(lambda: ws.modal(BEN)), {"title": "Pay 90"})
    await ws.until(lambda: bot.card(id_of(edited)))
    await ws.until(lambda: "Approve" not in labels(ws.current(card)))

    bot.config.write_text(
        f'{CONFIG}[[rules]]\naction = "*"\napprovers = ["@finance"]\nchannel = "#approvals"'
    )
    await bot.reload()
    asked = await ws.tell(ADA, ws.dm(ADA), "add Pay the rent")
    told = await bot.hears(ADA, "The card for")
    assert told.thread_ts == asked.ts
    routed = await ws.until(lambda: bot.card(id_of(told)))
    assert (routed.channel, routed.thread_ts) == (APPROVALS, None)


@pytest.mark.sqlite
async def test_a_message_is_answered_over_http_and_past_slacks_rate_for_posts(ws, idle_bot):
    secret = {"slack_app_token": None, "slack_signing_secret": ws.signing_secret}
    async with running(Settings(**idle_bot.settings | secret)) as other:
        ws.request_url = f"http://127.0.0.1:{other.port}/slack/events"
        ws.faults.fail("chat.postMessage", error="ratelimited")
        answer = await answer_to(idle_bot, "help", channel=ws.dm(ADA))
    assert (answer.only_for, answer.fallback) == (ADA, "How to use Relaine")


@pytest.mark.sqlite
async def test_what_is_private_for_the_command_is_never_posted_to_a_channel(ws, bot):
    card = await bot.propose()
    listed = await answer_to(bot, "@Relaine pending")
    assert (listed.only_for, listed.channel, "Renew" in listed.text) == (ADA, APPROVALS, True)
    shown = await answer_to(bot, f"@Relaine show `{id_of(card)}`", thread_ts=card.ts)
    assert (shown.only_for, shown.thread_ts) == (ADA, card.ts)
    await ws.tell(ADA, APPROVALS, "@Relaine done #99", thread_ts=card.ts)
    assert (await bot.hears(ADA, "Nothing was proposed")).thread_ts == card.ts

    await ws.tell(GUEST, GENERAL, "@Relaine add Let me in")
    assert (await bot.hears(GUEST, "Nothing was proposed")).only_for == GUEST
    before = requests(bot)
    for text in ("@Relaine add Let me in", "@Relaine audit"):
        assert "another organisation" in (await answer_to(bot, text, OUTSIDER, GENERAL)).text
    assert requests(bot) == before

    ws.faults.fail("chat.postEphemeral", error="user_not_in_channel")
    assert (await answer_to(bot, "@Relaine tasks")).channel == ws.dm(ADA)
    await bot.settled()
    assert said_by_relaine(ws, APPROVALS) + said_by_relaine(ws, GENERAL) == [ws.current(card)]


async def test_a_message_counts_once_across_events_replicas_and_restarts(ws, bot, tmp_path):
    replica = Bot(ws, tmp_path, bot.database, ollama_host=bot.settings["ollama_host"])
    events = [ws.event_of(ws.say(ADA, ws.dm(ADA), f"@Relaine {text}")) for text in ("add Once", "help")]
    events += [it | {"event_id": "Ev2", "event": it["event"] | {"type": "app_mention"}} for it in events]
    await replica.start()
    try:
        acks = await asyncio.gather(*(ws.send("events_api", event) for event in events * 2))
        assert all(ack.acknowledged for ack in acks)
        assert requests(bot) == 1
        await bot.settled()
    finally:
        await replica.stop()
    await bot.restart()
    for event in events:
        assert (await ws.send("events_api", event)).acknowledged
    await bot.settled()
    assert (requests(bot), len(said_by_relaine(ws, ws.dm(ADA)))) == (1, 3)

    bot.ahead = timedelta(hours=26)
    await ws.until(lambda: not bot.rows("SELECT 1 FROM timers WHERE kind = 'heard'"))


@pytest.mark.sqlite
async def test_a_message_is_not_acknowledged_until_it_is_safe_and_its_retry_asks_nothing_twice(
    ws, bot, monkeypatch
):
    async def fail(self):
        raise StoreError("The disk is full.")

    asked = ws.say(ADA, APPROVALS, "@Relaine add Once")
    with monkeypatch.context() as broken:
        broken.setattr(talking._Ack, "__call__", fail)
        first = asyncio.create_task(ws.send("events_api", ws.event_of(asked)))
        await bot.hears(ADA, "held up")
    await card_under(ws, asked)
    assert not first.done()
    first.cancel()
    bot.ahead = timedelta(minutes=1)
    assert (await ws.send("events_api", ws.event_of(asked))).acknowledged
    await bot.hears(ADA, "is stored")
    assert requests(bot) == 1


@pytest.mark.sqlite
async def test_bots_edits_thanks_and_remarks_ask_for_nothing(ws, bot):
    dm = ws.dm(ADA)
    for change in (
        {"bot_id": "B0OTHER"},
        {"user": ws.bot_user_id},
        {"user": "USLACKBOT"},
        {"subtype": "message_changed"},
        {"subtype": "message_deleted", "user": None},
        {"type": "app_mention", "edited": {"user": ADA, "ts": "1.0"}},
        {"channel_type": "channel"},
    ):
        event = ws.event_of(ws.say(ADA, dm, "add Nothing"))
        assert (await ws.send("events_api", event | {"event": event["event"] | change})).acknowledged
    parent = await answer_to(bot, "help", channel=dm)
    await ws.command(ADA, dm, "add Renew the lease")
    [card] = await ws.until(lambda: [it for it in said_by_relaine(ws, dm) if "Approve" in labels(it)])
    for text in ("Thanks!", "merci beaucoup :pray:", ":+1:", "@Relaine thank you"):
        await ws.tell(ADA, dm, text, thread_ts=card.ts)
    assert said_by_relaine(ws, dm) == [parent, card]
    for text, answer in {"approve": "Nothing was decided", "move it to Friday": "is not read"}.items():
        assert answer in (await answer_to(bot, text, channel=dm, thread_ts=card.ts)).text
    assert (requests(bot), bot.status(id_of(card))) == (1, "pending")


@pytest.mark.sqlite
async def test_forms_open_from_a_button_and_a_hidden_value_is_not_taken_from_a_message(ws, idle_bot):
    bot = idle_bot
    bot.config.write_text(CONFIG + LOG_IN)
    await bot.start()
    for text, field in {"@Relaine": "Title", "bonjour @Relaine": "Title", "@Relaine login": "Pin"}.items():
        await ws.click(ADA, await answer_to(bot, text), "Fill in a form")
        form = await ws.until(lambda: ws.modal(ADA))
        assert field.lower() in form.text.lower()
        await ws.close(ADA, form)

    ws.users[BEN].locale = "fr-FR"
    warning = await answer_to(bot, f"@Relaine login ben {CORE}", BEN)
    assert "toujours dans Slack" in warning.text
    assert labels(warning) == ["Remplir un formulaire"]
    assert not requests(bot)
    assert not holds(stored(bot))
    assert not holds(sent_to_slack(ws))


@pytest.mark.sqlite
async def test_slacks_published_mention_is_answered_and_ours_invents_no_field(ws, bot):
    published = json.loads((public_data("slack/socket_mode") / "app_mention.json").read_text())["payload"]
    ours = ws.event_of(ws.say(ADA, APPROVALS, "@Relaine"))
    assert ours.keys() <= published.keys()
    assert ours["event"].keys() <= published["event"].keys()
    local = {name: ours["event"][name] for name in ("user", "channel", "text", "team")}
    await ws.send("events_api", published | {"team_id": ws.team_id, "event": published["event"] | local})
    await bot.hears(ADA, "fill in a form")


async def test_an_older_installation_works_as_before_and_doctor_says_what_it_lacks(tmp_path, dead_address):
    older = manifest()
    older["oauth_config"]["scopes"]["bot"].remove("app_mentions:read")
    async with Workspace(older) as ws:
        bot = Bot(ws, tmp_path, ollama_host=dead_address)
        await bot.start()
        try:
            await ws.tell(ADA, APPROVALS, "@Relaine add Unheard")
            await bot.add_task()
            assert requests(bot) == 1
            assert "Without app_mentions:read, a mention gets no answer" in (await bot.cli("doctor")).out
        finally:
            await bot.stop()
