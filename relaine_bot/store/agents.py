"""Agents and the hashes of their tokens."""

from contextlib import suppress

from pydantic import ValidationError

from relaine_bot.domain import Agent
from relaine_bot.store.connection import Table


class Agents(Table):
    async def save(self, agent: Agent) -> None:
        sql = """INSERT INTO agents (name, token_hash, record) VALUES (?, ?, ?) ON CONFLICT (name)
                 DO UPDATE SET token_hash = excluded.token_hash, record = excluded.record"""
        await self._db.execute(sql, agent.name, agent.token_hash, agent.model_dump_json())

    async def named(self, name: str) -> Agent | None:
        return next(iter(await self._where("name = ?", name)), None)

    async def holding(self, token_hash: str) -> Agent | None:
        return next(iter(await self._where("token_hash = ?", token_hash)), None)

    async def all(self) -> list[Agent]:
        return await self._where("TRUE")

    async def _where(self, condition: str, *values: object) -> list[Agent]:
        sql = f"SELECT name, token_hash, record FROM agents WHERE {condition} ORDER BY name"
        return [_agent(*row) for row in await self._db.seek(sql, *values)]


def _agent(name: str, token_hash: str, record: str) -> Agent:
    with suppress(ValidationError):
        agent = Agent.model_validate_json(record)
        if (agent.name, agent.token_hash) == (name, token_hash):
            return agent
    return Agent.damaged(str(name))
