"""The steps and snapshots that the first format cannot hold, for the end of a frozen history."""

from datetime import timedelta

from relaine_bot.domain.pauses import Pause
from relaine_bot.evidence import OPERATOR
from relaine_bot.evidence.parcels import Flaw, Packed, SignedLink
from relaine_bot.gate import pausing
from relaine_bot.gate.asking.agents import Call
from relaine_bot.gate.deciding.answers import Answers
from relaine_bot.gate.deciding.granting import Granting
from relaine_bot.gate.reported_faults import record_fault
from relaine_bot.ledger.erasing import ON_REQUEST, erase
from relaine_bot.ledger.passkeys import remove
from relaine_bot.workspace import ADA, BEN
from tests.support import passkeys
from tests.support.history import click
from tests.support.signers import Signers

MORE_CONFIG = f"""
[[rules]]
action = "relaine.ask"
approvers = ["{BEN}"]

[privacy]
hide = ["password"]
"""
GRANTING = f"""
[[rules]]
action = "write_log"
approvers = ["{BEN}"]
grant = {{ max = "1h", calls = 5, same = ["path"] }}
"""
SIGNING = f"""
[[rules]]
action = "wire"
approvers = ["{BEN}"]
passkey = true

[[rules]]
action = "relaine.enrol"
approvers = ["{ADA}"]
passkey = true
"""
FILING = f"""
[[rules]]
action = "check_return"
approvers = ["{BEN}"]

[[rules]]
action = "file_return"
approvers = ["{BEN}"]
custody = ["extractor", "calculator", "review:check_return"]
"""


async def what_the_second_format_adds(stage):
    bot, gate = stage.bot, stage.gate
    bot.config.write_text(bot.config.read_text() + MORE_CONFIG)
    await bot.reload()

    async def propose(call):
        [proposal] = await gate.agent_requests.propose(stage.agent, [call], None)
        return proposal

    asked = {"question": "Which cut?", "choices": ["Short", "Long"]}
    question = await propose(Call("relaine.ask", asked, is_question=True))
    await Answers(gate.access, gate.clicks).answer(click(BEN, question.reference), 0)

    exact = {"to": "Finance", "password": "for tests only", "size": 2.0}
    mail = await propose(Call("send_mail", exact, "Needed.", on_behalf_of=ADA))
    await pausing.pause(gate.ledger.writer, Pause("send_*", stage.agent.name), OPERATOR)
    await stage.approve(mail, BEN)
    await pausing.resume(gate.ledger.writer, None, OPERATOR)
    await stage.run(mail)

    bot.config.write_text(GRANTING + bot.config.read_text())
    await bot.reload()
    granting = Granting(gate.ledger, gate.access, gate.clicks, stage.review)
    first, waiting = [await propose(Call("write_log", {"path": "a", "line": n})) for n in (1, 2)]
    offer = await granting.offer(pressed := click(BEN, first.reference))
    grant, _ = await granting.give(pressed, offer.rule, calls=2, span=timedelta(minutes=5))
    for call in (first, waiting, await propose(Call("write_log", {"path": "a", "line": 3}))):
        await stage.run(call)
    await granting.revoke(pressed.actor, grant.id)

    bot.config.write_text(SIGNING + bot.config.read_text())
    await bot.reload()
    device, enrolment = await passkeys.register(bot, BEN)
    await passkeys.click_approve(bot, ADA, enrolment)
    await passkeys.sign(bot, BEN, device, (wire := await propose(Call("wire", {"amount": 5}))).id)
    await stage.run(wire)
    await gate.ledger.write(lambda tx: remove(tx, device.as_key_of(BEN).code))

    bot.config.write_text(FILING + bot.config.read_text())
    await bot.reload()
    signers = Signers(bot)
    parcel = (await signers.through("extractor calculator", {"owed": 120.0})).packed
    review = await propose(Call("check_return", {}, parcel=parcel.to_json(), is_review=True))
    await stage.approve(review, BEN)
    added = (await gate.ledger.get(review.id)).result.output
    parcel = Packed.new(added["payload"], [*parcel.links, SignedLink(**added["links"][0])], added["salt"])
    filing = await propose(Call("file_return", {}, parcel=parcel.to_json()))
    await stage.approve(filing, BEN)
    await stage.run(filing)
    await gate.ledger.write(
        lambda tx: record_fault(tx, stage.agent, Flaw.PAYLOAD_CHANGED, 1, "extractor", None)
    )
    await signers.revoke("extractor")

    for ended in (question, first, waiting):
        await gate.ledger.write(
            lambda tx, it=ended: erase(gate.ledger, it.id, OPERATOR, ON_REQUEST, within=tx)
        )
