"""Holds the unsigned rows against the evidence that they were derived from, many at a time."""

from collections.abc import Mapping, Sequence

from pydantic import ValidationError

from relaine_bot.domain.agents import Agent
from relaine_bot.domain.proposal import Proposal
from relaine_bot.evidence.faults import BrokenAgent
from relaine_bot.ledger.verified import are_derived_from
from relaine_bot.store.reading import Tables

_AGENT = "agent:"


async def changed_proposals(tables: Tables, proposals: Sequence[Proposal]) -> list[Proposal]:
    stored = await tables.archive.derived([proposal.id for proposal in proposals])
    pairs = zip(proposals, stored, strict=True)
    return [item for item, rows in pairs if not are_derived_from(item, rows, is_upgraded=tables.is_upgraded)]


async def agent_faults(tables: Tables, settings: Mapping[str, str | None]) -> list[BrokenAgent]:
    of_agents = (name for name in settings if str(name).startswith(_AGENT))
    logged = {str(name).removeprefix(_AGENT): settings[name] for name in of_agents}
    stored = {str(row[0]): _hash_of(*row) for row in await tables.archive.agents()}
    return [BrokenAgent(name) for name in sorted(logged | stored) if logged.get(name) != stored.get(name)]


def _hash_of(name: str, token_hash: str, record: str) -> str:
    try:
        agent = Agent.model_validate_json(record)
    except ValidationError:
        return "unreadable"
    return agent.hash if (agent.name, agent.token_hash) == (name, token_hash) else "misfiled"
