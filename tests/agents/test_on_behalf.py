"""The person behind an agent counts as a requester, and gains nothing by the agent's word."""

import asyncio
import json
from datetime import timedelta

import pytest

from relaine_bot.client import AsyncClient, Refused, guard
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import BrokenLink, Label
from relaine_bot.evidence.exact import bytes_by_value
from relaine_bot.evidence.export_format import Scope
from relaine_bot.evidence.keyring import Keyring
from relaine_bot.operations.exporting import Exports
from relaine_bot.workspace import ADA, BEN, CHLOE, DEV, FINANCE_PRIVATE
from tests.support.agents import CONFIG, staged
from tests.support.bot import labels
from tests.support.chains import Chain

pytestmark = pytest.mark.sqlite

GUEST = "U0GUEST05"
RULES = f"""
[[rules]]
action = "secret"
approvers = ["@finance"]
channel = "{FINANCE_PRIVATE}"

[[rules]]
action = "adas_own"
requesters = ["{ADA}"]
effect = "allow"

[[rules]]
action = "adas_own"
effect = "deny"

[[rules]]
action = "own"
approvers = ["{ADA}"]
self_approval = true
"""
BARRED = "You count as a requester"


@pytest.fixture
async def scene(idle_bot, monkeypatch):
    async with staged(idle_bot, monkeypatch, RULES + CONFIG) as scene:
        yield scene
        await idle_bot.stop()


async def told(scene, user):
    await scene.bot.settled()
    return [message.text for message in scene.ws.private(user) if not message.only_for]


async def answer_to(scene, user, proposal, label="Approve"):
    return (await scene.bot.answer(user, scene.click(proposal, label, user))).text


async def test_they_cannot_approve_it_nor_an_edit_a_renewal_a_retry_or_a_batch(scene, agent):
    first = await agent.propose("render_clip", {"clip": "intro"}, on_behalf_of=BEN)
    assert (first.requesters, first.on_behalf_of, first.approved_by) == ([BEN, "video"], BEN, [])
    card = await scene.card(first)
    assert f"for <@{BEN}>, says the agent" in card.text and "but not a requester" in card.text
    assert BARRED in await answer_to(scene, BEN, first)
    assert BARRED in await answer_to(scene, BEN, first, "Edit")

    scene.bot.ahead += timedelta(hours=2)
    await scene.click(first, "Propose again", ADA)
    [renewal] = await scene.waiting()
    assert BARRED in await answer_to(scene, BEN, renewal)
    await scene.fill_in(renewal, "Edit", {"prompt": "Calmer"}, ADA)
    edit = await agent.wait(renewal.id, timeout=0)
    assert BARRED in await answer_to(scene, BEN, edit)
    await scene.click(edit, user=CHLOE)
    done = await agent.wait(edit, timeout=20)
    assert (done.status, done.requesters, done.approved_by) == ("succeeded", [ADA, BEN, "video"], [CHLOE])

    retry = await agent.report_findings(done, "Too dark", retry={"clip": "intro"})
    assert BARRED in await answer_to(scene, BEN, retry, "Buy one retry")
    calls = [{"action": "pay", "params": {"n": n}} for n in (1, 2)]
    member, _ = await agent.propose_batch("Two", calls, on_behalf_of=BEN)
    # The retry, which still waits, has just mentioned them.
    assert f"for `@{scene.ws.users[BEN].real_name}`, says the agent" in (await scene.card(member)).text
    assert BARRED in await answer_to(scene, BEN, member)
    assert len(await agent.proposals("pending")) == 3

    # The first expired and the edit ran. The renewal was only replaced.
    assert [first.id in it or edit.id in it for it in await told(scene, BEN)] == [True, True]
    for lookup in (f"show {first.id}", f"show {edit.id}", f"audit {edit.id}"):
        assert f"for <@{BEN}>, says the agent" in (await scene.bot.ask(lookup, DEV)).text
    events = (await agent.http.get(f"/v1/audit?proposal_id={first.id}")).json()["events"]
    assert events[-1]["detail"] == f"It is for {BEN}, says the agent."
    assert await scene.bot.faults() == []


def test_the_verifier_does_not_count_their_vote_unless_the_rule_did():
    with pytest.raises(BrokenLink):
        Chain(on_behalf_of="U2").vote("U2").verify()
    assert Chain(on_behalf_of="U2").vote("U2", self_approval=True).verify().approved_by == ["U2"]


async def test_naming_someone_gives_the_agent_no_standing_and_them_no_sight(scene, agent):
    assert (await agent.propose("adas_own", on_behalf_of=ADA)).status == "denied"

    one = await agent.propose("secret", {"text": "hush"}, rationale="hush", on_behalf_of=ADA)
    many = await agent.propose_batch(
        "hush", [{"action": "secret", "params": {"n": "hush"}}], on_behalf_of=ADA
    )
    public, reference = await scene.bot.propose(user=CHLOE), f"{one.id}:{one.fingerprint}"
    for label in ("Withdraw", "Edit"):
        await scene.bot.click(ADA, public, label, value=reference)
    assert (await agent.get(one)).status == "pending" and scene.ws.modal(ADA) is None
    await scene.fill_in(one, "Reject with a reason", {"reason": "hush"})
    await agent.run(await scene.approved(many[0]), lambda params: "hush")
    for lookup in (f"show {one.id}", "pending", "audit"):
        await scene.bot.ask(lookup, ADA)

    rejected, done = await told(scene, ADA)
    assert one.id in rejected and "rejected" in rejected and many[0].batch in done and "done" in done
    assert not [it for it in scene.ws.private(ADA) if "hush" in it.text or "secret" in it.text]


async def test_they_hear_once_of_what_people_decided_and_a_guest_or_a_stranger_never(scene, agent):
    for person in (ADA, GUEST, "U0NOBODY9"):
        await agent.run(await agent.propose("read_file", on_behalf_of=person), lambda params: 1)
        doubted = await agent.claim(await agent.propose("read_file", on_behalf_of=person))
        await agent.report(doubted, ok=None)
        await agent.report(doubted, ok=True)
        await agent.propose("drop_table", on_behalf_of=person)
        await agent.withdraw(await agent.propose("pay", on_behalf_of=person))
        [member] = await agent.propose_batch("One", [{"action": "pay"}], on_behalf_of=person)
        await agent.withdraw(member)
        paid = await scene.approved(await agent.propose("pay", on_behalf_of=person))
        await agent.report(await agent.claim(paid), ok=None)
        await agent.report(paid, ok=True)

    [heard] = await told(scene, ADA)
    assert "Done" in heard and f"for <@{ADA}>, says the agent" in heard
    posted_to = {call.args["channel"] for call in scene.ws.calls if call.method == "chat.postMessage"}
    assert posted_to.isdisjoint([GUEST, "U0NOBODY9"])

    rejected = await agent.propose("tip", on_behalf_of=ADA)
    answer = await scene.bot.answer(BEN, scene.click(rejected, "Reject"))
    await scene.bot.settled()
    await scene.ws.click(BEN, answer, "Add a reason")
    await scene.ws.submit(BEN, await scene.ws.until(lambda: scene.ws.modal(BEN)), {"reason": "No"})
    await scene.bot.hears(BEN, "your reason is on its card")
    assert len(await told(scene, ADA)) == 2


async def test_they_may_withdraw_what_they_can_see_and_approve_where_the_rule_lets_a_requester(scene, agent):
    unwanted = await agent.propose("pay", on_behalf_of=ADA)
    assert "Withdraw" in labels(await scene.card(unwanted))
    assert "Nothing was changed" in await answer_to(scene, ADA, unwanted, "Edit")
    await answer_to(scene, ADA, unwanted, "Withdraw")
    assert (await agent.get(unwanted)).status == "withdrawn" and await told(scene, ADA) == []

    own = await agent.propose("own", on_behalf_of=ADA)
    await answer_to(scene, ADA, own)
    assert (await agent.get(own)).approved_by == [ADA]
    assert "Alone, as one of its requesters" in (await scene.bot.ask(f"show {own.id}")).text


async def test_a_quorum_that_needs_them_is_refused_at_once_and_an_edit_that_would_is_warned_of(scene, agent):
    large = {"order": "A-1", "amount": 500}
    with pytest.raises(Refused, match=f"on behalf of {BEN}.*leaves 1 who can, and it needs 2"):
        await agent.propose("refund", large, on_behalf_of=BEN)
    assert scene.count("proposals") == 0

    small = await agent.propose("refund", large | {"amount": 5}, on_behalf_of=BEN)
    await scene.fill_in(small, "Edit", {"amount": "6"}, CHLOE)
    await scene.ws.until(lambda: "nobody could approve" in scene.ws.modal(CHLOE).text)


async def test_a_key_binds_the_person_and_calls_for_two_people_never_join(scene, agent):
    ways = [
        lambda **terms: agent.propose("pay", **terms),
        lambda **terms: agent.propose_text('add "Renew the lease"', **terms),
        lambda **terms: agent.propose_batch("One", [{"action": "tip"}], **terms),
    ]
    for key, ask in zip("abc", ways, strict=True):
        await ask(key=key, on_behalf_of=ADA)
        await ask(key=key, on_behalf_of=f"<@{ADA}>")
        for other in (BEN, None):
            with pytest.raises(Refused, match="other content"):
                await ask(key=key, on_behalf_of=other)
        await ask(on_behalf_of=BEN)
    assert sorted(it.on_behalf_of for it in await scene.waiting(6)) == [ADA] * 3 + [BEN] * 3
    assert (await agent.propose("pay")).on_behalf_of is None


async def test_a_call_that_names_nobody_is_stored_as_the_released_client_expects(scene, agent):
    plain = await agent.get((await agent.post("proposals", {"action": "read_file"}, key="k")).json()["id"])
    envelope = (await agent.claim(plain)).envelope
    assert not [link for link in envelope if "on_behalf_of" in link.link + link.payload]
    sent = dict.fromkeys(["note", "cost", "subject", "timeout_seconds", "runner"])
    sent |= {"action": "read_file", "params": {}, "rationale": ""}
    assert json.loads(envelope[0].link)["statement"]["content"] == Label.CALL.digest(bytes_by_value(sent))

    named = await agent.propose("read_file", on_behalf_of=ADA)
    writer, scope = scene.bot.running.gate.ledger.writer, Scope(proposal_id=named.id)
    exports = Exports(writer.database, Keyring(scene.bot.data / "keys"))
    with pytest.raises(InvalidInput, match="on someone's behalf"):
        await exports.of(scope, "v1")
    assert f"It is for <code>{ADA}</code>, says the agent." in (await exports.of(scope, "html")).decode()


async def test_the_client_has_a_default_and_guard_takes_a_function(scene, agent, monkeypatch):
    monkeypatch.setenv("RELAINE_ON_BEHALF_OF", ADA)

    @guard(on_behalf_of=lambda user: user)
    def read_mail(user: str | None) -> None:
        pass

    for user in (None, BEN):
        await asyncio.to_thread(read_mail, user)
    async with AsyncClient(on_behalf_of=CHLOE) as client:
        _, is_claimed = await client.propose_and_claim("read_file", {}, note="", timeout_seconds=5)
    assert is_claimed and [it.on_behalf_of for it in await agent.proposals()] == [CHLOE, BEN, ADA]

    for wrong in ("", "ursula", "@ada", "S0FINANCE", f"{ADA}> <!here"):
        with pytest.raises(Refused, match=r"on_behalf_of.*Slack id"):
            await agent.propose("pay", on_behalf_of=wrong)
    with pytest.raises(Refused, match="A batch is for one person"):
        await agent.propose_batch("One", [{"action": "pay", "on_behalf_of": BEN}])
