"""What an approver reads of an edit to a file, on its card, in a batch and in the export."""

from pathlib import Path

import pytest

from relaine_bot.workspace import BEN
from relaine_bot.workspace.blocks import nodes
from tests.support.agents import staged
from tests.support.bot import labels
from tests.support.forms import opened
from tests.support.validators import check_message

pytestmark = pytest.mark.sqlite

OLD = "".join(f"setting_{n} = 'what it has always been, number {n}'\n" for n in range(12))
NEW = OLD.replace("always been, number 7", "never been, number 7")
EDITS = {
    "files.edit_file": {"path": "/srv/a.py", "edits": [{"oldText": OLD, "newText": NEW}], "dryRun": False},
    "claude.Edit": {"file_path": "/srv/a.py", "old_string": OLD, "new_string": NEW, "replace_all": False},
    "claude.MultiEdit": {"file_path": "/srv/a.py", "edits": [{"old_string": OLD, "new_string": NEW}]},
}


def marks(card):
    [box] = [node for node in nodes(card.blocks) if node.get("type") == "rich_text_preformatted"]
    return [(element["text"], *element["style"]) for element in box["elements"] if "style" in element]


async def test_one_changed_word_in_twelve_lines_is_marked_beside_approve(idle_bot, monkeypatch):
    async with staged(idle_bot, monkeypatch) as scene:
        for action, params in EDITS.items():
            card = await scene.card(proposal := await scene.agent.propose(action, params))
            check_message(card.fallback, card.blocks)
            assert marks(card) == [("always", "strike"), ("never", "bold")]
            assert "(always becomes never)" in card.text and labels(card)[0] == "Approve"
            assert card.fallback == f"Proposal {proposal.id} for `{action}` needs a decision."

        assert (await scene.bot.cli("export", proposal.id, "-o", "edit.html")).code == 0
        page = Path("edit.html").read_text("utf-8")
        assert "<del>always</del> been" in page and "<ins>never</ins> been" in page

        calls = [
            {"action": "claude.Edit", "params": params | {"n": 1}},
            {"action": "ls", "params": {"a": "b"}},
        ]
        card = await scene.card((await scene.agent.propose_batch("Tidy up", calls))[0])
        assert marks(card) == [("always", "strike"), ("never", "bold")] and 'a "b"' in card.text
        assert "for `claude.Edit` and `ls` needs a decision" in card.fallback
        assert marks(await opened(scene.bot, BEN, card, "Leave some out")) == marks(card)


async def test_an_edit_of_long_text_is_a_diff(idle_bot, monkeypatch):
    async with staged(idle_bot, monkeypatch) as scene:
        card = await scene.card(
            await scene.agent.propose("send_mail", {"body": "Dear all,\nWe shut at six."})
        )
        form = await opened(scene.bot, BEN, card, "Edit")
        [field] = [block["block_id"] for block in form.blocks if "body" in block["block_id"]]
        await scene.ws.submit(BEN, form, {field: "Dear all,\nWe shut at ten."})
        edited = await scene.card((await scene.agent.proposals())[0])
        assert "body, as edited: (six becomes ten)\n │ Dear all,\n-│ We shut at six.\n+│" in edited.text
