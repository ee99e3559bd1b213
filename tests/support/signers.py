"""Agents that sign parcels for a running bot, without a process or a key file each."""

from datetime import UTC, datetime

from relaine_bot.client import Parcel
from relaine_bot.client.parcels import as_payload
from relaine_bot.evidence import timestamp
from relaine_bot.evidence.agent_signer import AgentSigner
from relaine_bot.evidence.parcels import Verified, hand_on
from relaine_bot.gate.agent_keys import give_key, take_key


class Signers:
    def __init__(self, bot):
        self._bot, self.keys = bot, {}

    @property
    def _ledger(self):
        return self._bot.running.gate.ledger

    async def step(self, agent, value, *inputs, says="Did its part"):
        """Records the agent's key at its first step. With no `inputs`, it begins a parcel."""
        if agent not in self.keys:
            self.keys[agent] = signer = AgentSigner.generate(agent)
            await self._ledger.write(lambda tx: give_key(tx, signer.public))
        taken = [vars(it)["_known"][0] for it in inputs] or [Verified(Parcel.of("a document").packed, ())]
        installation, at = self._ledger.writer.log.trust.installation, timestamp(datetime.now(UTC))
        signer, payload = self.keys[agent], as_payload(value)
        return Parcel.holding(
            hand_on(taken, payload, signer, installation=installation, by=agent, at=at, statement=says)
        )

    async def through(self, agents, value, parcel=None):
        """`agents` are names with spaces between. Each hands on `value`."""
        for agent in agents.split():
            parcel = await self.step(agent, value, *filter(None, [parcel]))
        return parcel

    async def revoke(self, agent):
        """Its next step gets a new key."""
        del self.keys[agent]
        await self._ledger.write(lambda tx: take_key(tx, agent))
