"""The manual's account of the format is enough to check an export, and agrees with the code."""

import json
import re
from itertools import product
from pathlib import Path

import pytest
from nacl.exceptions import BadSignatureError

from relaine_bot.domain.states import Status, may_follow
from relaine_bot.evidence.export_format import Scope
from relaine_bot.evidence.links import Step
from tests.evidence import independent_reader
from tests.support.history import exported

MANUAL = (Path(__file__).parents[2] / "docs/auditors/format.md").read_text("utf-8")
ROWS = re.findall(r"^\| `(\w+)` \| (\w+) \| (.*→.*) \|$", MANUAL, re.MULTILINE)
ROLES = {step: role for step, role, _ in ROWS}
MOVES = {
    (old, step, new)
    for step, _, cell in ROWS
    for before, after in (part.split("→") for part in re.sub("[` ]", "", cell).split(";"))
    for old, new in product(before.split(","), after.split(","))
}


def read(export, trust):
    return independent_reader.verify(
        export, json.loads(trust.model_dump_json(exclude_none=True)), ROLES, MOVES
    )


def test_the_manuals_table_of_steps_is_the_codes():
    allowed = {
        (before or "none", step, after)
        for before, step, after in product([None, *Status], Step, Status)
        if may_follow(before, step, after)
    }
    assert allowed == MOVES
    assert {step: step.role for step in Step if step is not Step.QUARANTINE} == ROLES


async def test_a_reader_that_shares_no_code_accepts_each_scope(settings, exports, trust, history):
    assert "relaine_bot" not in Path(independent_reader.__file__).read_text("utf-8")
    states = read(exports["whole"], trust)
    assert [states[history.ids[name]] for name in ("bought", "interrupted", "open")] == [
        "succeeded",
        "in_doubt",
        "pending",
    ]
    assert read(exports["proposal"], trust) == {history.ids["bought"]: "succeeded"}
    assert history.ids["updated"] in read(await exported(settings, Scope(task_id=1)), trust)
    assert read(exports["period"], trust) == {
        history.ids[name]: "succeeded" for name in ("bought", "doubted")
    }


@pytest.mark.parametrize("scope", ["whole", "proposal", "period"])
def test_that_reader_refuses_a_changed_payload_and_a_cut_tail(exports, trust, scope):
    *lines, _, ending = exports[scope].splitlines()
    for spoilt in (exports[scope].replace(b"slow pan", b"fast pan"), b"\n".join([*lines, ending])):
        with pytest.raises((AssertionError, BadSignatureError)):
            read(spoilt, trust)
