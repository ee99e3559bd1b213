"""Tasks as their receipts say. A row is only a copy, and nothing is proposed or run from one that differs."""

from relaine_bot.domain.tasks import Task
from relaine_bot.evidence.faults import BrokenLink, BrokenTask, Quarantined
from relaine_bot.evidence.keys import Trust
from relaine_bot.gate.evidence import read_proposal
from relaine_bot.store.reading import Tables


async def signed_task(tables: Tables, task_id: int, trust: Trust) -> Task | None:
    """Raises `BrokenLink` where the receipt itself does not verify."""
    if (writer := await tables.events.last_to_write(task_id)) is None:
        return None
    receipt = (await read_proposal(tables, writer, trust)).result
    return Task.model_validate(receipt.output["task"]) if receipt else None


class CheckedTasks:
    def __init__(self, tables: Tables, trust: Trust) -> None:
        self._tables = tables
        self._trust = trust
        self.next_id = tables.tasks.next_id
        self.save = tables.tasks.save

    async def get(self, task_id: int) -> Task | None:
        """Raises `BrokenTask`. A task whose last receipt is in quarantine can no longer be changed."""
        try:
            signed = await signed_task(self._tables, task_id, self._trust)
        except Quarantined:
            return None
        except BrokenLink as fault:
            raise BrokenTask(task_id, fault) from fault
        if signed != await self._tables.tasks.get(task_id):
            raise BrokenTask(task_id)
        return signed
