"""Shows that the state machine can fail: each mutant takes one safeguard out of a copy of the source.

    python -m tests.model.mutants [NAME ...]

It exits 1 unless the machine, with its ordinary seed and size, breaks the promise that each is named with.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.model import promises

ROOT = Path(__file__).resolve().parents[2]

# For each: the promise that must fail, and then each file with its text and what takes that text's place.
MUTANTS = {
    "an_edit_keeps_the_old_price": (
        promises.spend_is_the_price_of_what_ran,
        ("slack/views/card.py", "proposal.snapshot.has_stated_price or ", ""),
        ("gate/asking/revising.py", "if seen.snapshot.has_stated_price:", "if False:"),
        ("gate/asking/revising.py", "Stated.kept_from(was, params)", "Stated.kept_from(was, was.params)"),
        ("gate/running/steps.py", "snapshot.has_stated_price and snapshot.supersedes", "False"),
    ),
    "an_edit_quotes_a_private_proposal_to_a_new_reader": (
        promises.words_reach_only_their_readers,
        ("slack/cards.py", "snapshot.supersedes, edit, reader)", "snapshot.supersedes, edit, None)"),
    ),
    "a_lookup_starts_after_an_edit": (
        promises.a_lookup_names_who_acted,
        ("gate/lookups/history.py", "[request.supersedes, request.renews,", "[request.renews,"),
    ),
    "an_allowed_call_outlives_a_rule_that_denies_it": (
        promises.an_effect_had_a_decision,
        ("gate/running/steps.py", "is_denied or ", ""),
    ),
    "a_call_runs_on_a_preview_that_has_moved": (
        promises.an_effect_had_a_decision,
        ("gate/running/executor.py", "if is_claimed and instead and", "if False and"),
    ),
    "a_deciding_vote_runs_a_paused_task": (
        promises.nothing_runs_while_it_is_paused,
        ("gate/running/steps.py", "if tx.memory.pauses.holding(proposal):", "if False:"),
    ),
    "a_covered_call_outlives_its_grant": (
        promises.an_effect_had_a_decision,
        ("gate/running/steps.py", "if has_lost_its_grant(proposal, at):", "if False:"),
    ),
    "a_requester_sees_the_preview": (
        promises.words_reach_only_their_readers,
        ("slack/cards.py", "proposal=proposal) if is_theirs", "proposal=proposal) if True"),
    ),
}


def run_machine(changes):
    """Returns what pytest printed."""
    with TemporaryDirectory() as folder:
        copy = Path(folder)
        for package in ("relaine_bot", "tests"):
            shutil.copytree(ROOT / package, copy / package, ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(ROOT / "pyproject.toml", copy)
        for name, old, new in changes:
            path = copy / "relaine_bot" / name
            if path.read_text().count(old) != 1:
                sys.exit(f"{name} no longer holds exactly one {old!r}. Bring the mutant up to date.")
            path.write_text(path.read_text().replace(old, new))
        return subprocess.run(
            [sys.executable, "-m", "pytest", "-q", "--tb=native", "tests/model/test_the_whole.py"],
            cwd=copy,
            env=os.environ | {"PYTHONPATH": folder},
            stdout=subprocess.PIPE,
            text=True,
        ).stdout


def is_found(name):
    promise, *changes = MUTANTS[name]
    printed = run_machine(changes)
    broken = set(re.findall(r'promises\.py", line \d+, in (\w+)', printed))
    if broken != {promise.__name__}:
        print(f"{printed}\n{name}: MISSED. Expected {promise.__name__} to fail, and got {broken or 'none'}.")
        return False
    print(f"{name}: found by {promise.__name__}\n  {re.search('AssertionError: (.*)', printed)[1]}")
    return True


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(MUTANTS):
        sys.exit(f"No such mutant: {', '.join(unknown)}. There are: {', '.join(MUTANTS)}.")
    sys.exit(False in [is_found(name) for name in sys.argv[1:] or MUTANTS])
