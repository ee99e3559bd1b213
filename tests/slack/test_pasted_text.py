"""What is pasted into a command keeps its formatting marks, and emoji arrive as codes."""

import pytest

from relaine_bot.slack.manifest import SHORTCUT
from relaine_bot.workspace import ADA, APPROVALS, BEN
from tests.support.bot import id_of

pytestmark = pytest.mark.sqlite

TITLES = {
    "`add Pay the rent`": "Pay the rent",
    "```\nadd Pay the rent\n```": "Pay the rent",
    "`add` Pay the rent": "Pay the rent",
    "> *_add Pay the rent_*": "Pay the rent",
    "add Pay the **big** rent *by 2031-03-04*": "Pay the big rent",
    '*add "Check 2 * 3"*': "Check 2 * 3",
    "add Launch :rocket::+1::skin-tone-3: :our_logo: site": "Launch 🚀👍🏼 :our_logo: site",
    'add "Launch :rocket:"': "Launch 🚀",
    # These mean what they say.
    'add "Keep *this* and _that_"': "Keep *this* and _that_",
    "add “Keep *this* and `#1`”": "Keep *this* and `#1`",
    "add `Plan *Friday* :rocket:`": "Plan *Friday* :rocket:",
    "add Purge *.tmp, *.bak, __init__, my_old_x": "Purge *.tmp, *.bak, __init__, my_old_x",
    "add Ping fe80::a:b:c and ~old~ key:id:x": "Ping fe80::a:b:c and ~old~ key:id:x",
}


async def test_formatting_is_undone_unless_it_was_quoted(bot):
    for typed, title in TITLES.items():
        assert f"Title: {title}\n" in (await bot.propose(typed, timeout=3)).text, typed


async def test_every_kind_of_command_can_be_pasted(bot):
    await bot.add_task()
    for typed in ("*done #1*", "done `#1`", "_done_ *#1*"):
        card = await bot.propose(typed, timeout=3)
        assert "#1 Renew the certificate" in card.text, typed
    for typed in ("`pending`", "*pending*", f"`show {id_of(card)}`", f"_audit_ `{id_of(card)}`"):
        assert id_of(card) in (await bot.ask(typed)).text, typed

    message = bot.ws.say(BEN, APPROVALS, "*remind me to* call the bank :bank:")
    await bot.ws.shortcut(ADA, message, SHORTCUT)
    await bot.ws.until(lambda: "Title: call the bank 🏦" in bot.ws.messages(APPROVALS)[-1].text)
