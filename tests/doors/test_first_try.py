"""What someone meets who tries a door for the first time."""

from pathlib import Path

import pytest

import relaine_bot.cli
from relaine_bot.client import Rejected
from tests.support.deciding import edit_and_approve

pytestmark = pytest.mark.sqlite


@pytest.fixture
def config():
    return Path(relaine_bot.cli.__file__).with_name("demo.toml").read_text()


async def test_the_demo_has_rules_for_the_docs_and_a_denial_names_the_action_that_has_none(scene):
    command = await scene.agent.propose("run", {"command": "echo Approved"})
    question = await scene.agent.post("questions", {"question": "Which region?"})
    assert (command.status, question.json()["status"]) == ("pending", "pending")

    with pytest.raises(Rejected, match=r"approve this action\. Its name in relaine\.toml is shop\.refund\.$"):
        await scene.agent.run(await scene.agent.propose("shop.refund", {}), print)


@pytest.mark.parametrize(("lines", "is_kept"), [(2, True), (20, False)])
async def test_an_edit_keeps_the_lines_of_a_short_reason(scene, lines, is_kept):
    """A hook's reason has two: the model's, and the folder."""
    first = await scene.agent.propose("run", {"command": "make"}, rationale="\n".join(["Build"] * lines))
    card = await scene.card(await edit_and_approve(scene, first, {"command": "make test"}))
    assert "Before the edit" in card.text
    assert ("Build\nBuild" in card.text, "u{000A}" in card.text) == (is_kept, not is_kept)
