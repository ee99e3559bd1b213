"""Holds the unsigned rows against the evidence that they were derived from, many at a time."""

from collections.abc import Mapping, Sequence

from pydantic import ValidationError

from relaine_bot.domain.agents import Agent
from relaine_bot.domain.proposal import Proposal
from relaine_bot.domain.purchases import Purchase
from relaine_bot.domain.tasks import Task
from relaine_bot.evidence.faults import BrokenAgent, BrokenTask
from relaine_bot.store.proposals import ProposalRow
from relaine_bot.store.reading import Tables

_AGENT = "agent:"


async def changed_proposals(tables: Tables, proposals: Sequence[Proposal]) -> list[Proposal]:
    stored = await tables.archive.derived([proposal.id for proposal in proposals])
    return [
        proposal
        for proposal in proposals
        if stored.rows.get(proposal.id) != ProposalRow.of(proposal)
        or stored.receipts.get(proposal.id) != proposal.receipt_hash
        or stored.purchases.get(proposal.id) != Purchase.of(proposal)
        or stored.people[proposal.id] != proposal.people
    ]


async def task_faults(tables: Tables, proposals: Sequence[Proposal]) -> list[BrokenTask]:
    written = {
        proposal.latest_move.log_position: Task.model_validate(proposal.result.output["task"])
        for proposal in proposals
        if proposal.result and proposal.snapshot.runner == "task"
    }
    rows = await tables.archive.tasks_last_written_at(list(written))
    return [
        BrokenTask(written[position].id) for position, row in rows.items() if row != vars(written[position])
    ]


async def stray_task_faults(tables: Tables) -> list[BrokenTask]:
    return [BrokenTask(task_id) for task_id in await tables.archive.stray_tasks()]


async def agent_faults(tables: Tables, settings: Mapping[str, str | None]) -> list[BrokenAgent]:
    logged = {
        str(name).removeprefix(_AGENT): digest
        for name, digest in settings.items()
        if str(name).startswith(_AGENT)
    }
    stored = {str(row[0]): _hash_of(*row) for row in await tables.archive.agents()}
    return [BrokenAgent(name) for name in sorted(logged | stored) if logged.get(name) != stored.get(name)]


def _hash_of(name: str, token_hash: str, record: str) -> str:
    try:
        agent = Agent.model_validate_json(record)
    except ValidationError:
        return "unreadable"
    return agent.hash if (agent.name, agent.token_hash) == (name, token_hash) else "misfiled"
