"""What Relaine asks Slack about people and channels, and what it makes of the answers."""

import pytest
from structlog.testing import capture_logs

from relaine_bot.workspace import APPROVALS, BEN, CHLOE, User, web_api
from tests.support.bot import CONFIG, id_of

pytestmark = pytest.mark.sqlite

FINANCE = CONFIG + '[[rules]]\naction = "*_task"\napprovers = ["@finance"]\n'


def hire(ws, count):
    people = [f"U0MANY{number:03}" for number in range(count)]
    ws.users.update({user: User(user, user.lower(), user) for user in people})
    return people


def calls(ws, method):
    return [call for call in ws.calls if call.method == method]


async def test_in_an_organisation_only_those_who_belong_to_this_workspace_decide(idle_bot, ws, monkeypatch):
    def amend(method, change):
        answer, scope = web_api._METHODS[method]
        monkeypatch.setitem(web_api._METHODS, method, (lambda *asked: change(answer(*asked)), scope))

    def in_organisation(answer):
        teams = ["T0SISTER"] if answer["user"]["id"] == BEN else ["T0SISTER", ws.team_id]
        grid = {"team_id": "T0SISTER", "enterprise_user": {"enterprise_id": "E0OURS", "teams": teams}}
        return {"user": answer["user"] | grid}

    amend("auth.test", lambda answer: answer | {"enterprise_id": "E0OURS"})
    amend("users.info", in_organisation)
    await idle_bot.start()
    card = await idle_bot.propose()

    await idle_bot.click(BEN, card, "Approve")
    assert (idle_bot.refusals(), idle_bot.status(id_of(card))) == (["outsider"], "pending")
    await idle_bot.approve(card, CHLOE)


async def test_a_large_channels_members_are_read_on_from_where_slack_said_to_wait(idle_bot, ws):
    *inside, outside = hire(ws, 500)
    ws.channels[APPROVALS].members.update(inside)
    ws.groups["finance"].members.update([inside[0], inside[-1], outside])
    ws.faults.failures.add("conversations.members", None, 2)
    ws.faults.fail("conversations.members", retry_after=0.01)
    idle_bot.config.write_text(FINANCE)
    await idle_bot.start(cache_seconds=30)

    await idle_bot.propose()
    await idle_bot.settled()

    assert [bool(call.error) for call in calls(ws, "conversations.members")] == [False, False, True, False]
    assert [len(ws.messages(ws.dm(user))) for user in (inside[0], inside[-1], outside)] == [0, 0, 1]


async def test_copies_for_many_approvers_leave_room_to_ask_who_clicked(idle_bot, ws):
    ws.groups["finance"].members.update(hire(ws, 150))
    ws.rate_limits.are_on = True
    idle_bot.config.write_text(FINANCE)
    await idle_bot.start(cache_seconds=30)

    with capture_logs() as logged:
        card = await idle_bot.propose()
        await ws.until(lambda: any(line["event"] == "will_retry" for line in logged), timeout=60)
    await idle_bot.click(BEN, card, "Approve")

    assert (idle_bot.refusals(), idle_bot.status(id_of(card))) == ([], "succeeded")
    assert not any(call.error for call in calls(ws, "users.info"))
