"""Agents' tokens. Only their hashes are kept, and every change is an audit event."""

import secrets
from collections.abc import Sequence

from relaine_bot.domain import Agent
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import OPERATOR, Label
from relaine_bot.evidence.keys import AgentKey
from relaine_bot.gate.agent_keys import take_key
from relaine_bot.ledger import EventKind, Transaction, Writer

_PREFIX = "rln_"


class Tokens:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer

    async def add(self, name: str, actions: Sequence[str] = (), owner: str | None = None) -> str:
        """Returns the token, which cannot be shown again. A revoked name may be added anew."""
        token = _PREFIX + secrets.token_urlsafe(32)

        async def add(tx: Transaction) -> None:
            if (known := await tx.agents.named(name)) and not known.revoked_at:
                raise InvalidInput(
                    f"There is already an agent named {name}. To replace its token, revoke it first."
                )
            globs = tuple(actions) or ("*",)
            agent = Agent(name=name, token_hash=_hashed(token), actions=globs, owner=owner, added_at=tx.at)
            await _save(tx, agent, "added")

        await self._writer.write(add)
        return token

    async def revoke(self, name: str) -> AgentKey | None:
        """Whoever has its token may have its key, so that goes too, and is returned."""

        async def revoke(tx: Transaction) -> AgentKey | None:
            key = await take_key(tx, name)
            stored, blank = await tx.agents.named(name), Agent.damaged(name)
            logged = tx.memory.settings.get(str(blank.actor))
            if not (stored or logged or key):
                raise InvalidInput(f"There is no agent named {name}.")
            # Nothing is signed of a row that was written around Relaine.
            agent = stored if stored and stored.hash == logged else blank
            if (stored or logged) and not agent.revoked_at:
                await _save(tx, agent.model_copy(update={"revoked_at": tx.at}), "revoked")
            return key

        return await self._writer.write(revoke)

    async def holder(self, token: str) -> Agent | None:
        async with self._writer.read() as tables:
            agent = await tables.agents.holding(_hashed(token))
        return await self._in_good_standing(agent)

    async def revoked_holder(self, token: str) -> Agent | None:
        """Whose it was, if the log vouches for that."""
        async with self._writer.read() as tables:
            agent = await tables.agents.holding(_hashed(token))
        is_logged = agent and self._writer.settings.get(str(agent.actor)) == agent.hash
        return agent if agent and agent.revoked_at and is_logged else None

    async def named(self, name: str) -> Agent | None:
        async with self._writer.read() as tables:
            agent = await tables.agents.named(name)
        return await self._in_good_standing(agent)

    async def _in_good_standing(self, agent: Agent | None) -> Agent | None:
        """A row that the log does not vouch for was written around Relaine."""
        if agent is None or agent.revoked_at:
            return None
        if self._writer.settings.get(str(agent.actor)) != agent.hash:
            # Another process may have added it since this one last followed the log.
            await self._writer.check_log()
        if self._writer.log.fault:
            raise self._writer.log.fault
        return agent if self._writer.settings.get(str(agent.actor)) == agent.hash else None


def _hashed(token: str) -> str:
    return Label.TOKEN.digest(token.encode(errors="replace"))


async def _save(tx: Transaction, agent: Agent, reason: str) -> None:
    if tx.log_fault:
        raise tx.log_fault
    await tx.agents.save(agent)
    setting = str(agent.actor)
    await tx.record(EventKind.TOKEN, OPERATOR, setting=setting, setting_hash=agent.hash, reason=reason)
