"""The gate and its database with no Slack, for tests that start it many times."""

import time
from contextlib import asynccontextmanager

from relaine_bot.app import make_gate, utc_now
from relaine_bot.built_in import parse_rulebook
from relaine_bot.domain.people import Agent, Person, Standing
from relaine_bot.evidence.links import Actor
from relaine_bot.gate.asking.agents import Call
from relaine_bot.gate.clicks import Click
from relaine_bot.gate.deciding.votes import Votes
from relaine_bot.installation import open_for_writing
from relaine_bot.workspace import APPROVALS, BEN

CONFIG = f"""
[workspace]
approvals_channel = "#approvals"

[actions.render_clip]
params = {{ type = "object", properties = {{ clip = {{ type = "string" }} }} }}
cost = "1 USD"
subject = ["clip"]

[[rules]]
action = "*"
approvers = ["{BEN}"]
"""


class OneChannel:
    """A workspace in which everyone is a full member."""

    async def person(self, user, *, team=None):
        return Person(user, Standing.MEMBER)

    async def groups(self):
        return {}

    async def channel_id(self, name):
        return APPROVALS

    async def public_channels(self):
        return frozenset([APPROVALS])

    async def channels_of(self, user):
        return frozenset([APPROVALS])


class Desk:
    """An agent and its approver."""

    def __init__(self, gate):
        self.gate, self.ledger, self.writer = gate, gate.ledger, gate.ledger.writer
        # Only the HTTP door looks at its token.
        self.agent = Agent(name="studio", token_hash="", added_at="")

    async def call(self, action="send_mail", **params):
        [proposal] = await self.gate.agent_requests.propose(self.agent, [Call(action, params)], None)
        return proposal

    async def vote(self, proposal, choice="approve", user=BEN):
        # Far from its deadline, so that a busy machine refuses nothing.
        actor, began = Actor(kind="person", id=user, team="T0EXAMPLE"), time.monotonic() + 600
        votes = Votes(self.ledger, self.gate.access, self.gate.clicks)
        return await votes.vote(Click(actor, proposal.reference, began=began), choice)

    async def claim(self, proposal):
        claimed, _ = await self.gate.agent_runs.claim(self.agent, proposal.id, proposal.fingerprint)
        return claimed

    async def carry_out(self, proposal):
        await self.claim(await self.vote(proposal))
        return await self.gate.agent_runs.report(self.agent, proposal.id, ok=True, output=None)


@asynccontextmanager
async def started(settings, config=CONFIG, clock=utc_now):
    async with open_for_writing(settings, clock) as (writer, keyring):
        gate = make_gate(writer, keyring, parse_rulebook(config, None), OneChannel(), None, 1000)
        async with gate.working():
            yield Desk(gate)
