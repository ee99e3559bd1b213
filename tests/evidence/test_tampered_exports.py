"""Promises 4 and 5: a generated matrix of changes to an export. Each is caught, with no error but a fault."""

import json
from copy import deepcopy
from datetime import datetime, timedelta, timezone
from io import BytesIO
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relaine_bot.evidence.canonical import Label, canonical
from relaine_bot.evidence.faults import BrokenLink, BrokenRulebook, CustodyFault, Defect
from relaine_bot.evidence.keyring import Keyring
from relaine_bot.evidence.keys import Role, Signer
from relaine_bot.evidence.links import Step
from relaine_bot.evidence.log import Head, Tip
from relaine_bot.ledger import EventKind
from relaine_bot.operations.export_check import check_export

FAR_EAST = timezone(timedelta(hours=23))
ORDER = ("rulebook", "event", "hash", "more", "link", "payload", "signature")


def parsed(export):
    return [json.loads(line) for line in export.splitlines()]


def written(lines):
    """In Relaine's own layout, so that a case is caught for what it changed and not for its spacing."""

    def member(name, value):
        if name == "payload":  # It keeps its order and its numbers.
            return json.dumps({name: value}, ensure_ascii=False, separators=(",", ":")).encode()[1:-1]
        return canonical({name: value})[1:-1]

    def text(line):
        names = sorted(line, key=lambda name: (ORDER.index(name) if name in ORDER else 0, name))
        return b"{%b}" % b",".join(member(name, line[name]) for name in names)

    return [text(line) for line in lines]


def faults(lines, trust):
    return check_export(BytesIO(b"\n".join(lines)), trust).faults


def broken_links(found):
    return [fault for fault in found if isinstance(fault, BrokenLink)]


def uses_resting_on(lines, index):
    """A link that is damaged at or before a grant's vote leaves its uses with nothing to stand on."""
    name = lines[index]["event"]["proposal_id"]
    links = [line["link"] for line in lines[index:] if "link" in line]
    if not any((it["proposal_id"], it["step"]) == (name, "review") for it in links):
        return set()
    return {it["proposal_id"] for it in links if it["statement"].get("grant") == f"G{name[1:]}"}


def paths(value, path=()):
    if isinstance(value, dict | list):
        for name, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield (*path, name)
            yield from paths(item, (*path, name))


def another(value):
    if isinstance(value, str):
        return value[:-1] + ("1" if value.endswith("0") else "0")
    if isinstance(value, dict | list):
        return {**value, "added": 1} if isinstance(value, dict) else [*value, "added"]
    return not value if isinstance(value, bool) else (value or 0) + 1


def with_fields_spoilt(lines):
    """Each kind of field once. What a statement or a payload holds depends on its step."""
    seen = set()
    for index, line in enumerate(lines):
        for path in paths(line):
            is_by_step = path[0] == "payload" or "statement" in path
            shape = tuple(name for name in path if isinstance(name, str))
            # A header's word on others' keys is never taken, so nothing vouches for it.
            if path[:2] in (("trust", "agents"), ("trust", "passkeys")):
                continue
            if path == ("more",) or (kind := (is_by_step and line["event"]["kind"], shape)) in seen:
                continue
            seen.add(kind)
            for how in ("changed", "deleted"):
                holder = spoilt = deepcopy(line)
                for name in path[:-1]:
                    holder = holder[name]
                if how == "changed":
                    holder[path[-1]] = another(holder[path[-1]])
                else:
                    del holder[path[-1]]
                yield f"{how} {path} on line {index + 1}", index, spoilt


def test_the_history_holds_every_kind_of_step(exports, trust):
    kinds = {line["event"]["kind"] for line in parsed(exports["whole"])[1:-1]}
    by_faults = {Step.QUARANTINE, EventKind.CUSTODY_FAULT, EventKind.LATE_RESULT}
    by_faults |= {EventKind.RECOVERY, EventKind.ACKNOWLEDGEMENT}
    assert kinds == {*Step, *EventKind} - by_faults
    for export in exports.values():
        assert written(parsed(export)) == export.splitlines() and faults(export.splitlines(), trust) == []


@pytest.mark.parametrize("scope", ["whole", "proposal"])
def test_every_kind_of_field_changed_or_deleted_is_caught(exports, trust, scope):
    raw, cases = exports[scope].splitlines(), list(with_fields_spoilt(parsed(exports[scope])))
    missed = [
        name
        for name, index, line in cases
        if not faults([*raw[:index], *written([line]), *raw[index + 1 :]], trust)
    ]
    assert len(cases) > 200 and missed == []


def test_a_period_cannot_be_passed_off_as_another(exports, trust):
    raw, lines = exports["period"].splitlines(), parsed(exports["period"])
    for _, _, header in with_fields_spoilt([{"scope": lines[0]["scope"]}]):
        assert faults(
            [*written([{"format": lines[0]["format"], "trust": lines[0]["trust"]} | header]), *raw[1:]], trust
        )


@pytest.mark.parametrize("scope", ["whole", "proposal", "period"])
def test_every_line_deleted_duplicated_or_reordered_is_caught(exports, trust, scope):
    raw = exports[scope].splitlines()
    for at, line in enumerate(raw):
        before, after = raw[:at], raw[at + 1 :]
        assert faults([*before, *after], trust), f"deleted line {at + 1}"
        assert faults([*before, line, line, *after], trust), f"duplicated line {at + 1}"
        assert not after or faults([*before, after[0], line, *after[1:]], trust), f"moved line {at + 1}"


def test_a_proposal_cut_short_and_tidied_up_fails_by_its_seal_alone(exports, trust):
    """Scenario 23, in a part of the log: the start of a valid chain is itself valid."""
    header, *entries, ending = parsed(exports["proposal"])
    for kept in range(len(entries)):
        cut = [{name: value for name, value in entry.items() if name != "more"} for entry in entries[:kept]]
        [fault] = faults(written([header, *cut, ending]), trust)
        assert "its seal does not cover these events" in str(fault)


def rechained(lines, audit):
    """What someone with the audit key can do: make the log agree with whatever links it holds."""
    header, *entries, _ = lines
    previous = header["trust"]["installation"]
    for entry in entries:
        entry["event"]["previous"] = previous
        if "link" in entry:
            entry["event"]["link_hash"] = Label.LINK.of(entry["link"])
        previous = entry["hash"] = Label.EVENT.of(entry["event"])
    head = Head.sign(Tip(entries[-1]["event"]["position"], previous), header["trust"]["installation"], audit)
    return written([header, *entries, {"checkpoint": head.to_json()}])


@pytest.fixture
def signers(history):
    keyring = Keyring(history.folder / "data" / "keys")
    return {role: keyring.signer(role) for role in Role}


def latest_of_each_step(lines):
    return {line["link"]["step"]: index for index, line in enumerate(lines) if "link" in line}


def test_every_step_signed_again_by_another_role_or_a_stranger_is_caught(exports, trust, signers):
    rotated_at = trust.successions[0].position
    assert faults(rechained(parsed(exports["whole"]), signers[Role.AUDIT]), trust) == []
    for step, index in latest_of_each_step(parsed(exports["whole"])).items():
        role = Step(step).role
        other = signers[Role.POLICY if role is Role.AUDIT else Role.AUDIT]
        for signer, defect in ((other, Defect.WRONG_ROLE), (Signer(role, bytes(32)), Defect.UNTRUSTED_KEY)):
            lines = parsed(exports["whole"])
            link = lines[index]["link"]
            link["key_id"] = signer.key_id
            lines[index]["signature"] = signer.sign(Label.LINK, canonical(link))

            found = broken_links(faults(rechained(lines, signers[Role.AUDIT]), trust))

            # A new key has no say over what came before it.
            expected = defect if link["log_position"] > rotated_at else Defect.UNTRUSTED_KEY
            [fault] = (it for it in found if it.proposal_id == link["proposal_id"])
            assert (fault.position, fault.defect) == (link["position"], expected)
            others = {it.proposal_id: it.defect for it in found if it is not fault}
            assert others == dict.fromkeys(uses_resting_on(lines, index), Defect.BEYOND_GRANT)


def test_links_swapped_between_proposals_are_caught_even_with_the_audit_key(exports, trust, signers):
    lines, swaps = parsed(exports["whole"]), 0
    for step in Step:
        same = [index for index, line in enumerate(lines) if line.get("link", {}).get("step") == step]
        for first, second in list(pairwise(same))[-2:]:
            swapped, swaps = deepcopy(lines), swaps + 1
            for name in ("link", "payload", "signature"):
                swapped[first][name], swapped[second][name] = lines[second][name], lines[first][name]
            found = faults(rechained(deepcopy(swapped), signers[Role.AUDIT]), trust)
            named = {fault.proposal_id: fault.defect for fault in broken_links(found)}
            own = {lines[index]["event"]["proposal_id"] for index in (first, second)}
            uses = (uses_resting_on(lines, first) | uses_resting_on(lines, second)) - own
            assert named.keys() == own | uses
            assert {name for name in named if named[name] is Defect.BEYOND_GRANT} == uses
    assert swaps > 10


def test_the_execution_and_audit_keys_together_cannot_use_an_approval_twice(exports, trust, signers, history):
    lines = parsed(exports["whole"])
    chain = [line for line in lines if line.get("link", {}).get("proposal_id") == history.ids["updated"]]
    claim, receipt, position = deepcopy(chain[-2]), chain[-1], lines[-2]["event"]["position"] + 1
    receipt["more"] = True
    claim["link"] |= {
        "position": 6,
        "log_position": position,
        "previous": receipt["event"]["link_hash"],
        "input_hash": receipt["link"]["output_hash"],
    }
    claim["event"] |= {"position": position, "link_position": 6}
    claim["signature"] = signers[Role.EXECUTION].sign(Label.LINK, canonical(claim["link"]))

    [fault] = faults(rechained([*lines[:-1], claim, lines[-1]], signers[Role.AUDIT]), trust)

    assert (fault.position, fault.defect, fault.last_verified_status) == (6, Defect.OUT_OF_ORDER, "succeeded")


@pytest.mark.parametrize(
    "spoil",
    [
        lambda said: said.update(self_approval=True),
        lambda said: said.pop("self_approval"),
        lambda said: said.pop("rule"),
        lambda said: said.pop("rulebook"),
        lambda said: said["grant"].update(calls=6),
        lambda said: said["grant"].update(same=[]),
        lambda said: said["grant"].update(until="soon"),
        lambda said: said["grant"].update(until="2026-13-01T00:00:00.000Z"),
        # As text, by which each use is held against it, this is a day later than it is.
        lambda said: said["grant"].update(
            until=datetime.fromisoformat(said["grant"]["until"]).astimezone(FAR_EAST).isoformat()
        ),
    ],
)
def test_the_review_and_audit_keys_cannot_give_more_than_the_rule_allows(exports, trust, signers, spoil):
    lines = parsed(exports["whole"])
    vote = next(line for line in lines if "grant" in line.get("link", {}).get("statement", {}))
    spoil(vote["link"]["statement"])
    vote["signature"] = signers[Role.REVIEW].sign(Label.LINK, canonical(vote["link"]))

    found = broken_links(faults(rechained(lines, signers[Role.AUDIT]), trust))

    [fault] = (it for it in found if it.proposal_id == vote["link"]["proposal_id"])
    assert (fault.position, fault.defect) == (vote["link"]["position"], Defect.BEYOND_GRANT)


def test_todays_keys_cannot_rewrite_what_came_before_the_rotation(exports, trust, signers):
    lines = parsed(exports["whole"])
    lines[1]["event"]["reason"] = "rewritten"
    [fault] = faults(rechained(lines, signers[Role.AUDIT]), trust)
    assert "not the one named by the keys that were then retired" in str(fault)


scalars = st.none() | st.booleans() | st.text(max_size=5) | st.integers(-3, 2**53 - 1) | st.floats(-9, 9)
values = st.recursive(
    scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=3
)


@pytest.mark.parametrize(
    "change",
    [{"rules": None}, {"defaults": [7]}, {"rules": [{"self_approval": False, "grant": {"calls": "x"}}]}],
)
def test_a_rulebook_with_the_right_hash_and_the_wrong_shape_is_a_fault(exports, trust, change):
    export = exports["whole"]
    real = [line["rulebook"] for line in parsed(export) if "rulebook" in line][-1]
    forged = real | change
    export = export.replace(canonical(real), canonical(forged))
    export = export.replace(Label.RULEBOOK.of(real).encode(), Label.RULEBOOK.of(forged).encode())

    assert BrokenRulebook in map(type, faults(export.splitlines(), trust))


@given(st.data())
def test_the_reader_answers_any_bytes_with_a_fault(exports, trust, data):
    export = exports["proposal"]
    start = data.draw(st.integers(0, len(export)))
    end = data.draw(st.integers(start, start + 30) | st.just(len(export)))
    odd = st.sampled_from([b"\\ud800", b"1e999", b"9" * 5000, b"[" * 5000, b"NaN", b"\xff", b"\n"])
    spoilt = export[:start] + data.draw(st.binary(max_size=20) | odd) + export[end:]

    found = check_export(BytesIO(spoilt), trust).faults

    assert all(isinstance(fault, CustodyFault) for fault in found)
    assert found or spoilt.split() == export.split()


@settings(max_examples=150)
@given(st.data())
def test_the_reader_survives_nonsense_that_is_properly_signed(exports, trust, history, data):
    """Anyone can sign nonsense with keys of their own, and a file's keys are used where none are trusted."""
    keyring, lines = Keyring(history.folder / "data" / "keys"), parsed(exports["proposal"])
    entry = data.draw(st.sampled_from([line for line in lines if "link" in line]))
    step, holder = Step(entry["link"]["step"]), entry
    path = data.draw(st.sampled_from([path for path in paths(entry) if len(path) > 1]))
    for name in path[:-1]:
        holder = holder[name]
    holder[path[-1]] = data.draw(values)
    entry["link"]["output_hash"] = step.hash_payload(canonical(entry["payload"]))
    entry["signature"] = keyring.signer(step.role).sign(Label.LINK, canonical(entry["link"]))
    entry["event"]["link_hash"] = Label.LINK.of(entry["link"])

    found = faults(written(lines), trust)

    assert found or lines == parsed(exports["proposal"])
