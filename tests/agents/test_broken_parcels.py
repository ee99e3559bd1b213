"""A parcel that is not as it was signed stops its receiver, which names the link. Promise 4."""

import asyncio
import json
import os
import pickle
import socket
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from relaine_bot.client import CustodyFault, Parcel, step
from relaine_bot.evidence import Role
from relaine_bot.evidence.agent_signer import AgentSigner
from tests.support.agents import staged

AGENTS = ("extractor", "calculator", "filer")


def refused(parcel, **required):
    wire = parcel.to_json() if isinstance(parcel, Parcel) else json.dumps(parcel)
    with pytest.raises(CustodyFault) as raised:
        step("Receive", **required)(lambda _: pytest.fail("It ran"))(Parcel.from_json(wire))
    return raised.value


def named(fault):
    return fault.flaw, fault.position, fault.last_verified and fault.last_verified.by


def chain(team):
    return json.loads(team.through(Parcel.of({"tax": 100}), *AGENTS).to_json())


def test_a_changed_payload_names_the_link_and_the_last_verified_state(team):
    changed = chain(team) | {"payload": '{"tax":1}'}
    fault = refused(changed)

    assert str(pickle.loads(pickle.dumps(fault))) == (
        "Custody fault in a parcel at link 3 (filer): its payload is not the one that was signed. "
        f"Last verified state: link 2, signed by calculator at {fault.last_verified.at}."
    )
    for name in ("value", "links"):
        with pytest.raises(CustodyFault, match="link 3"):
            getattr(Parcel.from_json(json.dumps(changed)), name)


@pytest.mark.parametrize(
    ("order", "expected"),
    [
        ("bc", ("misplaced", 1, None)),
        ("ac", ("misplaced", 2, "extractor")),
        ("ab", ("missing", 3, "calculator")),
        ("", ("missing", 1, None)),
        ("acb", ("misplaced", 2, "extractor")),
        ("abbc", ("misplaced", 3, "calculator")),
        ("aAbc", ("misplaced", 2, "extractor")),
        ("abcA", ("misplaced", 4, "filer")),
        ("aBc", ("misplaced", 2, "extractor")),
        ("ABC", ("missing", 4, "filer")),
    ],
)
def test_links_dropped_added_reordered_or_taken_from_a_parcel_of_equal_value(team, order, expected):
    """Capitals are the other parcel's."""
    parcel = chain(team)
    links = dict(zip("abcABC", parcel["links"] + chain(team)["links"], strict=True))
    assert named(refused(parcel | {"links": [links[name] for name in order]})) == expected


def test_the_branches_of_a_join_cannot_change_places(team):
    branches = (team.through(Parcel.of(1), agent) for agent in AGENTS[:2])
    parcel = json.loads(step("Join")(max)(*branches).to_json())
    left, right, join = parcel["links"]
    assert named(refused(parcel | {"links": [right, left, join]})) == ("misplaced", 1, None)


def test_a_key_must_be_trusted_and_its_signers_own(team):
    start, review_key = team.through(Parcel.of(1), "extractor"), team.own[Role.REVIEW]
    stranger = team.through(start, AgentSigner.generate("calculator"))
    with pytest.raises(CustodyFault, match="not trusted"):  # Even in the process that signed it.
        step("Receive")(abs)(stranger)

    as_another = AgentSigner(
        "calculator", bytes.fromhex(json.loads(team.agents["filer"].to_file())["private_key"])
    )
    for flaw, parcel in [
        ("unknown_key", stranger),
        ("wrong_signer", team.through(start, as_another)),
        ("wrong_signer", team.signed(start, "1", review_key, "calculator")),
        ("wrong_signer", team.reviewed(start, team.agents["filer"])),
        ("wrong_signer", team.reviewed(start, team.own[Role.INTAKE])),
        ("unreadable", team.signed(start, "NaN", team.agents["filer"], "filer")),
    ]:
        assert named(refused(parcel)) == (flaw, 2, "extractor")
    team.trust_in(installation="other")
    assert named(refused(start)) == ("other_installation", 1, None)


def test_a_revocation_holds_as_soon_as_the_file_is_replaced_whatever_a_link_says_of_its_time(team):
    parcel, path = team.through(Parcel.of(1), *AGENTS), Path(os.environ["RELAINE_TRUST"])
    reviewed, receive = team.reviewed(parcel, log_position=5), step("Receive")(abs)
    receive(parcel), receive(reviewed)

    trust = team.trust.to_json()
    trust["agents"][1]["last_position"] = 9
    path.write_text(json.dumps(trust))
    with pytest.raises(CustodyFault, match=r"link 2 \(calculator\): its key was revoked"):
        receive(parcel)
    team.trust_in(revoked=[team.own[Role.REVIEW]])
    assert named(refused(reviewed)) == ("revoked_key", 4, "filer")


def test_a_parcel_with_no_links_passes_only_where_it_was_made_or_at_a_first_step(team):
    stripped = chain(team) | {"links": [], "head": None}
    altered = json.loads(Parcel.of(1).to_json()) | {"payload": "2"}
    for parcel in (stripped, altered):
        assert named(refused(parcel)) == ("unsigned", 1, None)
        with pytest.raises(CustodyFault, match="nobody has signed it"):
            _ = Parcel.from_json(json.dumps(parcel)).value

    begun = step("Begin", first=True)(abs)(Parcel.from_json(json.dumps(altered)))
    assert (begun.value, len(begun.links)) == (2, 1)


def test_a_receiver_that_names_its_sender_refuses_a_parcel_cut_short(team):
    early = team.through(Parcel.of(1), "extractor")
    whole = team.through(early, "calculator")

    assert step("File", after=["calculator", "filer"])(abs)(whole).value == 1
    assert named(refused(early, after="calculator")) == ("unexpected_sender", 2, "extractor")
    assert "expects calculator or filer." in refused(early, after=["filer", "calculator"]).__notes__[0]
    assert named(refused(Parcel.of(1), after="calculator")) == ("unexpected_sender", 1, None)
    assert step("File", after="review:check_return")(abs)(team.reviewed(whole)).value == 1
    assert refused(whole, after="review:check_return").flaw == "unexpected_sender"
    assert refused(team.reviewed(whole), after="review:sign_off").flaw == "unexpected_sender"


def test_what_is_no_parcel_or_too_large_is_refused_before_any_signature_is_checked(team):
    parcel = chain(team)
    for flaw, text in [
        *(
            ("no_parcel", text)
            for text in ("", "[]", "\ud800", b"\xff", "[" * 100_000, json.dumps(parcel)[:-9])
        ),
        ("no_parcel", json.dumps(parcel | {"secret": "4111"})),
        ("too_large", "x" * 4_000_001),
        ("too_large", json.dumps(parcel | {"payload": "1" * 1_000_001})),
        ("too_large", json.dumps(parcel | {"links": parcel["links"] * 334})),
    ]:
        with pytest.raises(CustodyFault) as raised:
            Parcel.from_json(text)
        assert raised.value.flaw == flaw and "4111" not in str(raised.value)


def places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(item, dict | list):
            yield from places(item)


def test_a_change_to_any_one_part_never_verifies(team):
    def diamond():
        start = team.through(Parcel.of({"tax": 100, "name": "Zoë"}), "extractor")
        branches = team.through(start, "calculator"), team.reviewed(start)
        return step("Join")(lambda *values: values)(*branches).to_json()

    def unfolded(wire):
        parcel = json.loads(wire)
        return parcel | {"links": [one | {"link": json.loads(one["link"])} for one in parcel["links"]]}

    def folded(parcel):
        for one in parcel["links"] if isinstance(parcel.get("links"), list) else ():
            if isinstance(one, dict) and isinstance(one.get("link"), dict):
                one["link"] = json.dumps(one["link"], separators=(",", ":"), ensure_ascii=False)
        return parcel

    wire, donors = diamond(), [holder[key] for holder, key in places(unfolded(diamond()))]
    assert Parcel.from_json(json.dumps(folded(unfolded(wire)))).value[0]["tax"] == 100

    @settings(max_examples=4, suppress_health_check=list(HealthCheck))
    @given(st.randoms(use_true_random=True))
    def change_each_part(random):
        for index, donor in enumerate(donors):
            for how in ("drop", "borrow", "alter", "add"):
                parcel = unfolded(wire)
                holder, key = list(places(parcel))[index]
                old = holder[key]
                if how == "drop":
                    del holder[key]
                elif how == "borrow":
                    holder[key] = json.loads(json.dumps(donor))
                elif how == "add" and isinstance(holder, list):
                    holder.insert(random.randint(0, len(holder)), json.loads(json.dumps(donor)))
                elif how == "add":
                    holder["more"] = 1
                elif isinstance(old, str):
                    at = random.randrange(len(old))
                    holder[key] = old[:at] + random.choice(["", *"01aF é", old[at].upper()]) + old[at + 1 :]
                else:
                    holder[key] = random.choice(
                        [None, 0, 6, [], {}, old[::-1] if type(old) is list else True]
                    )
                if folded(parcel) != json.loads(wire):
                    refused(parcel, first=True)

    change_each_part()


def broken(team):
    return Parcel.from_json(json.dumps(chain(team) | {"payload": '{"tax":4111}'}))


@pytest.mark.sqlite
async def test_sync_and_async_steps_report_a_fault_to_relaine(team, idle_bot, monkeypatch):
    @step("Receive")
    async def receive(_):
        pytest.fail("It ran")

    async with staged(idle_bot, monkeypatch) as scene:
        with pytest.raises(CustodyFault, match="It was reported"):
            await receive(broken(team))
        with pytest.raises(CustodyFault, match="It was reported"):
            await asyncio.to_thread(step("Receive", after="filer")(abs), Parcel.of(1))

        told = [(event["reason"], event["link_position"]) for event in scene.bot.events("parcel_fault")]
        assert told == [("payload_changed", 3), ("unexpected_sender", 1)]


def test_a_fault_is_raised_though_the_server_is_down_or_silent(team, monkeypatch, dead_address):
    monkeypatch.setattr("relaine_bot.client.reporting._PATIENCE_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        for url in (dead_address, f"http://127.0.0.1:{silent.getsockname()[1]}", "no address"):
            monkeypatch.setenv("RELAINE_URL", url)
            monkeypatch.setenv("RELAINE_TOKEN", "token")
            with pytest.raises(CustodyFault, match=r"(?s)link 3.*has not confirmed"):
                step("Receive")(abs)(broken(team))
