"""People with passkeys, at the gate's own door, where the page would stand."""

from relaine_bot.evidence import Actor
from relaine_bot.gate.clicks import Click
from relaine_bot.gate.deciding.passkeys import Passkeys
from relaine_bot.gate.deciding.votes import Votes
from tests.support.authenticator import ORIGIN, Authenticator


def passkeys(bot):
    gate = bot.running.gate
    votes = Votes(gate.ledger, gate.access, gate.clicks)
    return Passkeys(gate.ledger, gate.access, gate.clicks, gate.intake, votes)


def person(user):
    return Actor(kind="person", id=user)


async def click_on(bot, user, proposal_id):
    return Click(person(user), (await bot.running.gate.ledger.get(proposal_id)).reference)


async def click_approve(bot, user, proposal_id):
    """As from Slack, with no passkey."""
    gate = bot.running.gate
    return await Votes(gate.ledger, gate.access, gate.clicks).vote(
        await click_on(bot, user, proposal_id), "approve"
    )


async def register(bot, user, **flags):
    """Returns a new authenticator, and the id of the proposal that would enrol it."""
    device, nonce = Authenticator(), b"n" * 32
    made = device.create(passkeys(bot).creation_options(user, user, ORIGIN, nonce), **flags)
    return device, (await passkeys(bot).enrol(person(user), ORIGIN, nonce, made)).id


async def assertion(bot, user, device, proposal_id, **flags):
    fingerprint = (await bot.running.gate.ledger.get(proposal_id)).fingerprint
    return device.get(passkeys(bot).request_options(user, fingerprint, ORIGIN), **flags)


async def send(bot, user, proposal_id, credential):
    return await passkeys(bot).approve(await click_on(bot, user, proposal_id), ORIGIN, credential)


async def sign(bot, user, device, proposal_id, **flags):
    return await send(bot, user, proposal_id, await assertion(bot, user, device, proposal_id, **flags))


async def enrol(bot, user, approver, approvers_device=None):
    device, name = await register(bot, user)
    if approvers_device:
        await sign(bot, approver, approvers_device, name)
    else:
        await bot.approve(await bot.ws.until(lambda: bot.card(name)), approver)
    return device
