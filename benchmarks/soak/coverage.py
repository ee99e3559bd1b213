"""What really happened in a soak, and what must have for its checks to mean anything."""

import re
from collections import Counter, defaultdict

from benchmarks.soak.checks import grant_uses
from benchmarks.soak.cycles import RUNNERS
from benchmarks.soak.notes import Findings

_REQUIRED = {
    "effects_by_action": [f"call_{runner}" for runner in RUNNERS]
    + ["create_task", "relaine.ask", "buy", "file_parcel", "named"],
    "effects_by_decision": ["card", "rule", "grant", "edit", "changed_rule"],
    "endings": ["succeeded", "failed", "rejected", "denied", "expired", "stale", "superseded"],
    "reasons": ["over_budget", "preview_moved", "interrupted", "resent", "not_sent", "happened"],
    "calls_refused": ["parcel_used", "erased"],
    "grants": ["given", "used_up"],
    "faults_felt": [
        *("kill", "lock", "target_lock", "full_disk", "slack", "reconnect", "clock_ahead", "clock_behind"),
        *("pause", "reload", "erase"),
    ],
    "provider": ["refuse", "error", "hang_up", "stall"],
    "slack_calls": ["ratelimited"],
    "cards": ["twin"],
    "webhooks": ["taken", "refused"],
    "evidence": ["checkpoints", "erased"],
}
_ON_POSTGRES = [("faults_felt", "cut"), ("faults_felt", "database_crash")]


def counted(found: Findings) -> dict[str, Counter[str]]:
    notes, counts = found.notes, defaultdict(Counter, found.notes.counts)
    for call in (it for it in notes.calls.values() if found.effects[it.name]):
        counts["effects_by_action"][re.sub(r"_\d+$", "", call.action)] += 1
        if call.name.endswith("e"):
            decision = "edit"
        elif call.params.get("edition"):
            decision = "changed_rule"
        else:
            decision = "card" if notes.grants.keys() & call.ids else call.by
        counts["effects_by_decision"][decision] += 1
    counts["endings"] = Counter(found.states.values())
    attempts = (it for it in found.events if it["kind"] in ("claim", "execute", "resolve", "inspect"))
    counts["reasons"] = Counter(event["reason"] for event in attempts if event["reason"])
    counts["grants"]["given"] = sum(event["kind"] == "grant" for event in found.events)
    counts["grants"]["used_up"] = sum(notes.grants.get(it) == uses for it, uses in grant_uses(found).items())
    counts["evidence"] += Counter(events=len(found.events), erased=len(notes.erased))
    return counts


def missing(counts: dict[str, Counter[str]], on_postgres: bool) -> list[str]:
    required = [(topic, what) for topic, kinds in _REQUIRED.items() for what in kinds]
    required += _ON_POSTGRES if on_postgres else []
    return [f"{topic}: {what}" for topic, what in required if not counts.get(topic, {}).get(what)]
