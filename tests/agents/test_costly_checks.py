"""An agent chooses the values that a schema or a condition looks at, and so what the look costs."""

import asyncio
import itertools
from types import SimpleNamespace

import pytest

from relaine_bot.client import Refused
from relaine_bot.policy import conditions
from tests.support.agents import staged

pytestmark = pytest.mark.sqlite

CONFIG = """
[workspace]
audit_channel = "#relaine-audit"

[[rules]]
action = "mail"
when = "params.to.all(a, params.to.all(b, params.to.all(c, c != '.all(x,')))"
effect = "allow"

[[rules]]
action = "tag"
effect = "allow"

[actions.tag.params.properties]
name = { type = "string", pattern = "^(a+)+$" }
rows = { type = "array", uniqueItems = true }
tree = { properties = { below = { "$ref" = "#/properties/tree" } } }
counts = { type = "array", items = { type = "integer" } }
"""


@pytest.fixture
async def scene(idle_bot, monkeypatch):
    async with staged(idle_bot, monkeypatch, CONFIG) as scene:
        yield scene


async def overtaken(scene, action, params):
    """Returns the answer to a slow call, once quick ones that were sent after it have had theirs."""
    slow = asyncio.create_task(scene.agent.post("proposals", {"action": action, "params": params}))
    for name in ("a", "aa"):
        assert (await scene.agent.propose("tag", {"name": name})).status == "approved"
    assert not slow.done()
    return await slow


async def test_a_pattern_that_backtracks_holds_nobody_up_and_is_refused(scene, monkeypatch):
    monkeypatch.setattr("relaine_bot.actions.validation.LONGEST_SECONDS", 0.8)
    answer = await overtaken(scene, "tag", {"name": "a" * 27 + "!"})
    assert answer.status_code == 422 and "take too long to check" in answer.text


async def test_large_parameters_are_still_judged_by_their_schema(scene):
    rows = [{"id": number} for number in range(1500)]
    assert (await scene.agent.propose("tag", {"rows": [*rows, 1, True]})).status == "approved"
    with pytest.raises(Refused, match=r"The rows is not valid.* The counts\[9000\] is not valid"):
        await scene.agent.propose("tag", {"rows": [*rows, {"id": 7.0}], "counts": [0] * 9000 + ["x"]})


async def test_a_condition_that_loops_too_long_denies(scene, monkeypatch):
    monkeypatch.setattr(conditions, "LONGEST_SECONDS", 0.2)
    assert (await scene.agent.propose("mail", {"to": ["a", "b"]})).status == "approved"
    assert (await scene.agent.propose("mail", {"to": [".all(x,"]})).reason_code == "no_rule"
    assert (await scene.agent.propose("mail", {"to": ["a"] * 200})).reason_code == "condition_failed"


async def test_conditions_that_the_first_release_took_still_decide(idle_bot, monkeypatch):
    written = {
        "listed": "['^x', '^a'].exists(pattern, params.name.matches(pattern))",
        "given": "params.name.matches(params.pattern)",
        "many": " || ".join(f"params.name == 'a{number}'" for number in range(1800)),
        "filtered": "size(params.rows.filter(row, row >= 0)) > 0",
    }
    rule = '[[rules]]\naction = "{}"\nwhen = "{}"\neffect = "allow"\n'
    async with staged(idle_bot, monkeypatch, "".join(rule.format(*it) for it in written.items())) as scene:
        for action in written:
            params = {"name": "a7", "pattern": "^a", "rows": list(range(2600))}
            assert (await scene.agent.propose(action, params)).status == "approved"


async def test_a_claim_is_not_denied_for_taking_a_little_longer_than_its_request(scene, monkeypatch):
    """As after a restart, or on another replica, where the answer is worked out again."""
    clock = SimpleNamespace(thread_time=itertools.count(step=conditions.LONGEST_SECONDS / 10).__next__)
    proposal = await scene.agent.propose("mail", {"to": ["a", "b"]})
    monkeypatch.setattr(conditions, "time", clock)
    monkeypatch.setattr(conditions, "_ANSWERS", {})
    await scene.restart()
    assert (await scene.agent.claim(proposal)).status == "executing"
