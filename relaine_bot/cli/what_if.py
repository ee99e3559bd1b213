"""`relaine rules replay`. Rows are printed as they are found, and only their counts are kept."""

import json
import sys
from collections import Counter
from pathlib import Path

from relaine_bot.built_in import load_rulebook
from relaine_bot.domain import Status, visible
from relaine_bot.evidence import JsonObject
from relaine_bot.evidence.export_format import Scope
from relaine_bot.evidence.walk import LogWalk
from relaine_bot.installation import open_for_reading
from relaine_bot.operations.what_if.history import ERASED, FAULT, WhatIf
from relaine_bot.operations.what_if.rulings import GROUPS, HIDDEN, OLD_RULES
from relaine_bot.settings import Settings

_UNKNOWNS = {
    ERASED: "its parameters were erased",
    GROUPS: "it depends on who was in a user group, which the log does not keep",
    HIDDEN: "a condition reads a value that was hidden, of which the log keeps only a hash",
    OLD_RULES: "the log lacks the rule that it came under, so not all its terms were compared",
    FAULT: "its record has a custody fault; run `relaine verify`",
}
_SOURCES = {
    "rule": "rule {rule}",
    "default": "the default for tasks",
    "no_rule": "no rule matches",
    "no_action": "the file has no such action",
    "condition_failed": "the condition of rule {rule} fails",
    "custody": "it did not come through the agents that rule {rule} names",
    "reviser": "its editor could not have asked for it",
}
_NOT_REPLAYED = (
    "Approvers and channels are compared as they are written, not by who was in them. Schemas, previews, "
    "grants and times are not replayed, nor what anyone would have done next."
)


async def replay_rules(file: Path, period: Scope, *, as_json: bool, demo: bool) -> int:
    """Returns the exit status, which tells only of custody faults."""
    other, summary = load_rulebook(file.expanduser()), _Summary()
    if not other.config.rules:
        print(f"{visible(str(file))} has no rules, so it denies all but tasks.", file=sys.stderr)
    async with open_for_reading(Settings.load(demo=demo)) as (database, keyring):
        walk = LogWalk(keyring.trust, kept=keyring.head_file.read().tip)
        print('{"proposals": [' if as_json else "", end="")
        async with database.read() as tables:
            separator = ""
            async for row in WhatIf(tables, keyring.trust, other, walk).rows(period):
                summary.add(row)
                if row["differences"] or row["unknown"]:
                    print(f"{separator}\n  {json.dumps(row)}" if as_json else f"{_line(row)}\n", end="")
                    separator = ","
    print(f'\n], "summary": {json.dumps(vars(summary))}}}' if as_json else "\n".join(summary.lines()))
    if walk.fault:
        print(f"{visible(str(walk.fault))} This replay cannot be trusted.", file=sys.stderr)
    return int(bool(walk.fault or summary.unknown[FAULT]))


class _Summary:
    def __init__(self) -> None:
        self.replayed = self.same = self.different = self.rejected_but_allowed = 0
        self.differences = Counter[str]()
        self.unknown = Counter[str]()

    def add(self, row: JsonObject) -> None:
        was, would = row["was"].get("effect"), row["would"].get("effect")
        self.replayed += 1
        self.same += not (row["differences"] or row["unknown"])
        self.different += bool(row["differences"])
        self.rejected_but_allowed += row["status"] == Status.REJECTED and would == "allow"
        self.differences.update(f"{was} -> {would}" if key == "effect" else key for key in row["differences"])
        self.unknown.update(filter(None, [row["unknown"]]))

    def lines(self) -> list[str]:
        if not self.replayed:
            return ["No proposals to replay."]
        unsure = self.replayed - self.same - self.different
        counts = f"{self.different:,} different, {self.same:,} the same, {unsure:,} not known"
        lines = [*([""] if self.same < self.replayed else []), f"Replayed {self.replayed:,}: {counts}."]
        lines += [f"{count:>7,}  {name}" for name, count in self.differences.most_common()]
        lines += [f"{count:>7,}  not known: {_UNKNOWNS[why]}" for why, count in self.unknown.most_common()]
        if count := self.rejected_but_allowed:
            lines.append(f"Warning: {count:,} that people rejected would have run with nobody asked.")
        return [*lines, _NOT_REPLAYED]


def _line(row: JsonObject) -> str:
    told = [f"{key} {_value(row['was'][key])} -> {_value(row['would'][key])}" for key in row["differences"]]
    if row["reason"] and row["differences"] not in ([], ["budget"]):
        told[-1] += f" ({_SOURCES[row['reason']].format_map(row)})"
    if row["unknown"]:
        told.append(f"not known ({row['unknown']})")
    cells = (row["id"], row["at"][:16], row["action"], row["requester"], row["status"], "; ".join(told))
    return visible("  ".join(filter(None, cells)))


def _value(value: object) -> str:
    if isinstance(value, list):
        return ",".join(value)
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)
