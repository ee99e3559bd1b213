"""What Relaine asks Slack about people and channels, and what it makes of the answers."""

import pytest

from relaine_bot.workspace import BEN, CHLOE, web_api
from tests.support.bot import id_of

pytestmark = pytest.mark.sqlite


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
