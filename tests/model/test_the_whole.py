"""The whole bot keeps its promises, under any mix of what people, an agent, an operator and time can do.

`moves` are what is tried, `world` does it through `doors`, `model` says what is then allowed, and `watching`
puts all that happened to `promises`.
"""

import asyncio
import tempfile
from collections import Counter
from contextlib import AsyncExitStack
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test
from structlog.testing import capture_logs

from relaine_bot.workspace import APPROVALS
from tests.model.doors import opened
from tests.model.model import Model
from tests.model.moves import DECK
from tests.model.world import ACTS, World, channels

SEED, RUNS, SEVERAL = 1, 3, 3
OUTCOMES = (
    *(
        f"{action} ran"
        for action in ("create_task", "update_task", "send_note", "buy_clip", "buy_ads", "refund")
    ),
    "a moved preview stopped a refund",
    "ran as decided by people",
    "ran as decided by rule",
    "ran as decided by grant",
    "ran on two approvals",
    "an edit, a renewal or a retry ran",
    "a vote on a batch",
    "the budget stopped a purchase",
    "a secret was looked for",
    "a hidden value reached its tool",
)


class Whole(RuleBasedStateMachine):
    """A run plays a shuffled deck. Left to choose among rules, Hypothesis would leave many out of it."""

    def __init__(self, folder, dead_address, tally):
        super().__init__()
        self._folder, self._dead_address, self._tally = folder, dead_address, tally
        self._runner, self._stack = asyncio.Runner(), AsyncExitStack()
        self._logged = self._stack.enter_context(capture_logs())

    @initialize(order=st.permutations(range(len(DECK))), agents_in_private=st.booleans())
    def start(self, order, agents_in_private):
        self.deck = [DECK[card] for card in order]
        model = Model(channels(agents_in_private), APPROVALS)
        folder = Path(tempfile.mkdtemp(dir=self._folder))
        doors = self._runner.run(self._stack.enter_async_context(opened(model, folder, self._dead_address)))
        self.world = World(model, doors, self._tally)

    @rule(move=st.runner().flatmap(lambda machine: machine.deck[0]))
    def play(self, move):
        del self.deck[0]
        try:
            self._runner.run(move.play(self.world, **move.arguments))
            # Or a crash would pass for a refusal.
            assert not [entry for entry in self._logged if entry["log_level"] == "error"]
        except Exception as error:
            error.add_note("\n  ".join(["The acts that led here:", *self.world.story]))
            raise

    def teardown(self):
        with self._runner:
            self._runner.run(self._stack.aclose())


@pytest.mark.timeout(600)
def test_the_promises_hold_after_every_act_and_every_kind_of_act_takes_effect(tmp_path, dead_address):
    tally = Counter()
    # Shrinking would start the bot hundreds of times, so a failure is reported as it was found.
    run_state_machine_as_test(
        seed(SEED)(lambda: Whole(tmp_path, dead_address, tally)),
        settings=settings(
            max_examples=RUNS,
            stateful_step_count=1 + len(DECK),
            phases=[Phase.generate],
            report_multiple_bugs=False,
            suppress_health_check=list(HealthCheck),
        ),
    )
    assert {kind: tally[kind] for kind in (*ACTS, *OUTCOMES) if tally[kind] < SEVERAL} == {}
