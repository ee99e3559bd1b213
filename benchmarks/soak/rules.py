"""The soak's `relaine.toml`, with an action for every runner."""

import json
import math
from pathlib import Path

from relaine_bot.workspace import BEN, DEV
from tests.support import webhooks

# The one person who is named as an approver. They are not in the channel, and so are sent a copy.
NAMED = "U0SOAK000"
# Each run of this many cycles has a budget and a grant's folder of its own, so that limits are met often.
CYCLES_TO_A_PURSE, CYCLES_TO_A_FOLDER = 80, 60
PURCHASES_TO_A_PURSE = 2
TIMEOUT_SECONDS = 4

_SCHEMA = """params.required = ["name"]
params.properties = { name = { type = "string" }, note = { type = "string" } }"""
_RULES = """
[workspace]
approvals_channel = "#approvals"
audit_channel = "#relaine-audit"
auditors = ["{auditor}"]

[[rules]]
action = "probe"
when = "params.edition == {edition}"
effect = "allow"

[[rules]]
action = "call_*"
when = "has(params.edition) && params.edition >= {edition}"
effect = "allow"

[[rules]]
action = "call_*"
when = "has(params.edition)"
effect = "deny"

[[rules]]
action = "call_*"
when = "has(params.routine)"
effect = "allow"

[[rules]]
action = "call_*"
when = "has(params.folder)"
approvers = ["*"]
grant = {{ max = "1h", calls = 10, same = ["folder"] }}

[[rules]]
action = "file_parcel"
custody = ["extractor"]
when = "has(params.routine)"
effect = "allow"

[[rules]]
action = "file_parcel"
custody = ["extractor"]
approvers = ["*"]

[[rules]]
action = "named"
approvers = {named}

[[rules]]
action = "relaine.ask"
approvers = ["*"]

[[rules]]
action = "buy_*"
approvers = ["*"]

[[rules]]
action = "call_*"
approvers = ["*"]
self_approval = true
expires_after = "{hours}h"
"""
_BUDGET = """
[[budgets]]
action = "buy_{purse}"
limit = "{limit} USD"
per = "day"
"""


def written(edition: int, cycles: int, *, provider: str, receiver: str, database: str, effects: Path) -> str:
    """An edition stops allowing what the one before it allowed, and changes the rule of waiting cards."""
    once, purses = f'url = "{provider}/once"', range(math.ceil(cycles / CYCLES_TO_A_PURSE))
    sql = f'database = "{database}"\nsql = "insert into effects (name) values (:name)"'
    script = """'echo >> "$EFFECTS/$1"; sleep 0.1'"""
    folder = f'env = {{ EFFECTS = "{effects}" }}'
    actions = {
        "call_http": once,
        "call_idempotent": f'url = "{provider}/idempotent"\nidempotent = true',
        "call_previewed": f'{once}\npreview = {{ url = "{provider}/versions/{{name}}" }}',
        "call_sql": sql,
        "call_sql_receipts": f"{sql}\nreceipts = true",
        "call_command": f'command = ["sh", "-c", {script}, "sh", "{{name}}"]\n{folder}',
        "call_python": f'python = "benchmarks.soak.hosted:Append"\n{folder}',
        "call_agent": "",
        "file_parcel": once,
        "named": once,
        **{f"buy_{purse}": f'{once}\ncost = "1 USD"\nsubject = ["name"]' for purse in purses},
    }
    named = json.dumps([BEN, NAMED])
    return "".join(
        [
            _RULES.format(auditor=DEV, edition=edition, named=named, hours=24 - edition % 2),
            *(
                f'\n[actions.{name}]\n{_SCHEMA}\ntimeout = "{TIMEOUT_SECONDS}s"\n{runner}\n'
                for name, runner in actions.items()
            ),
            *(_BUDGET.format(purse=purse, limit=PURCHASES_TO_A_PURSE) for purse in purses),
            webhooks.declared(receiver),
        ]
    )
