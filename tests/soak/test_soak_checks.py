"""Each of the soak's checks passes a true record, and fires on a false one."""

from collections import Counter

import pytest

from benchmarks.soak import checks, coverage
from benchmarks.soak.notes import Call, Findings, Notes, Shown, marker


def event(kind, proposal_id=None, status=None, **others):
    fields = {"kind": kind, "proposal_id": proposal_id, "status": status, "link_hash": status, "reason": None}
    return fields | {"at": "2031-03-04T10:00:00.000Z", "actor": "", "action": "call_http"} | others


def ran(found, call, *events):
    name, [proposal_id] = call.name, call.ids
    found.notes.calls[name] = call
    found.notes.cleared.add(name)
    found.effects[name] += 1
    steps = [event("claim", proposal_id, "executing"), event("execute", proposal_id, "succeeded")]
    found.events += [*events, *steps]
    found.told[proposal_id] = Counter(it["status"] for it in (*events, *steps) if it["status"])


def covered(found, name, actor="rule:G-0"):
    call = Call(name, "call_http", "grant", {"folder": 1}, [f"P-{name}"])
    ran(found, call, event("rule", f"P-{name}", "approved", actor=actor))


def bought(found, name):
    ran(found, Call(name, "buy_0", "card", ids=[f"P-{name}"]))


def true_record():
    found = Findings(Notes(), Counter(), [], [], {}, {}, [], {"Slack": {marker("0")}}, [], [])
    given = [event("propose", "P-0", "pending"), event("grant", "P-0")]
    ran(found, Call("0", "call_http", "grant", {"folder": 1}, ["P-0"]), *given)
    found.notes.grants["P-0"] = 1
    covered(found, "1")
    found.events += [event("pause", setting="pause:call_*"), event("resume", setting="pause:call_*")]
    bought(found, "2")
    bought(found, "3")
    found.notes.erased.append("3")
    found.cards["P-0"] = [Shown("C1", "Proposal P-0 for `call_http` is done.", "", [])]
    found.cards["G-0"] = [Shown("C1", "Grant G-0", "*1 of 1* calls used.", [])]
    return found


def judged(found):
    found.events = [{"position": position} | it for position, it in enumerate(found.events, 1)]
    return {name for name, cases in checks.broken(found).items() if cases}


def twin(found, name, **changes):
    found.cards[name].append(found.cards[name][0]._replace(**changes))


FALSEHOODS = [
    ("effects_twice", lambda it: it.effects.update(["0"])),
    ("effects_undecided", lambda it: it.notes.cleared.remove("2")),
    ("effects_denied", lambda it: it.events[-1].update(status="failed")),
    ("effects_on_a_moved_target", lambda it: it.notes.moved.add("0")),
    ("false_successes", lambda it: it.effects.pop("2")),
    ("answers_nobody_gave", lambda it: it.notes.answers_heard.update({"2": {"answer": "green"}})),
    ("grants_overrun", lambda it: it.events.append(event("rule", "P-9", actor="rule:G-0"))),
    ("grants_overrun", lambda it: covered(it, "4", actor="rule:that_hides_it")),
    ("budgets_overrun", lambda it: bought(it, "4")),
    ("ran_while_paused", lambda it: it.notes.ran_while_paused.append("2")),
    ("claimed_while_paused", lambda it: it.events.remove(event("resume", setting="pause:call_*"))),
    ("requests_lost", lambda it: it.notes.calls["2"].ids.append("P-9")),
    ("clicks_lost", lambda it: it.notes.lost_clicks.append("P-0")),
    ("stuck", lambda it: it.notes.stuck.append("2")),
    ("unsettled", lambda it: it.unsettled.append("P-0 card")),
    ("cards_missing", lambda it: it.cards.pop("P-0")),
    ("cards_untrue", lambda it: twin(it, "P-0", fallback="Proposal P-0 for `call_http` needs a decision.")),
    ("cards_untrue", lambda it: twin(it, "P-0", buttons=["Approve"])),
    ("cards_untrue", lambda it: twin(it, "P-0", text="Paused by an operator.")),
    ("cards_untrue", lambda it: twin(it, "G-0", text="*0 of 1* calls used.")),
    ("webhooks_untrue", lambda it: it.told["P-0"].pop("executing")),
    ("webhooks_untrue", lambda it: it.told["P-0"].update(["failed"])),
    ("webhooks_unsigned", lambda it: it.forged.append("{}")),
    ("erased_words_remain", lambda it: it.markers["Slack"].add(marker("3"))),
    ("search_for_words_blind", lambda it: it.markers["Slack"].clear()),
    ("history_rewritten", lambda it: it.followed.append({"position": 1} | event("request"))),
    ("evidence_faults", lambda it: it.evidence_faults.append("Custody fault")),
    ("unexpected_errors", lambda it: it.notes.errors.append("listener_failed")),
]


def test_a_true_record_passes_every_check_and_is_told_what_it_never_tried():
    found = true_record()
    assert judged(found) == set()
    assert {name for name, _ in FALSEHOODS} == set(checks.CHECKS)
    missing = coverage.missing(coverage.counted(found), on_postgres=True)
    assert {"faults_felt: cut", "effects_by_action: call_sql"} <= set(missing)
    assert not {"grants: used_up", "effects_by_action: buy"} & set(missing)


@pytest.mark.parametrize(("name", "falsify"), FALSEHOODS)
def test_a_false_record_fails_its_check(name, falsify):
    falsify(found := true_record())
    assert name in judged(found)
