"""Tasks as their receipts say. Nothing is proposed or run from a row that differs."""

from collections.abc import Sequence

from relaine_bot.actions.protocol import Book
from relaine_bot.domain import Proposal
from relaine_bot.evidence import RELAINE, BrokenLink, Defect
from relaine_bot.evidence.faults import BrokenRow, Quarantined
from relaine_bot.ledger import EventKind, Transaction
from relaine_bot.ledger.forgetting import blank_notices, redraw
from relaine_bot.logs import log
from relaine_bot.store.outbox import AUDIT_CHANNEL, Letter, Topic
from relaine_bot.store.reading import Tables
from relaine_bot.tasks.reminders import TaskTopic, follow_up
from relaine_bot.tasks.rows import TaskRows
from relaine_bot.tasks.types import Task


async def checked_task(number: int, book: Book) -> Task | None:
    """Raises `BrokenRow`. A task whose last receipt is in quarantine can no longer be changed."""
    try:
        signed = await _signed(number, book)
    except Quarantined:
        return None
    except BrokenLink as fault:
        raise _broken(number) from fault
    if signed != await TaskRows(book.connection).get(number):
        raise _broken(number)
    return signed


class TaskKeeper:
    """Implements `Keeper`."""

    async def keep(self, tx: Transaction, proposal: Proposal) -> None:
        if task := Task.in_receipt_of(proposal):
            await TaskRows(tx.connection).save(task)
            await follow_up(tx, proposal.snapshot, task)
            # Their before-values may just have moved.
            for card in (
                await TaskRows(tx.connection).waiting_cards(task.id) if proposal.snapshot.target else ()
            ):
                await tx.send(Letter(card, Topic.CARD))

    async def forget(self, tx: Transaction, erased: Proposal) -> None:
        if not (task := Task.in_receipt_of(erased)):
            return
        rows = TaskRows(tx.connection)
        if await rows.last_to_write(task.id) == erased.id:
            await rows.save(task)
        await blank_notices(tx, str(task.id))
        for card in await rows.overtaken_cards(task.id):
            await redraw(tx, card)

    async def mend(self, tx: Transaction, fault: BrokenRow) -> None:
        number, rows = fault.place["task_id"], TaskRows(tx.connection)
        signed = await _signed(number, tx)
        if signed == await rows.get(number):
            return
        log.error("custody_fault", task=number)
        await rows.remove(number, made_by=signed.proposal_id if signed else "")
        if signed:
            await rows.save(signed)
        await tx.record(EventKind.CUSTODY_FAULT, RELAINE, reason=Defect.ROW_CHANGED, task_id=number)
        await tx.send(Letter(str(number), TaskTopic.FAULT, AUDIT_CHANNEL))

    async def faults(self, tables: Tables, proposals: Sequence[Proposal]) -> list[BrokenRow]:
        written = {it.latest_move.log_position: task for it in proposals if (task := Task.in_receipt_of(it))}
        rows = await TaskRows(tables.connection).last_written_at(list(written))
        return [_broken(written[position].id) for position, row in rows.items() if row != written[position]]

    async def strays(self, tables: Tables) -> list[BrokenRow]:
        return list(map(_broken, await TaskRows(tables.connection).strays()))


async def written_with(proposal: Proposal, book: Book) -> list[str]:
    """Each receipt holds the whole task, so its words are gone only with all that wrote it."""
    task = Task.in_receipt_of(proposal)
    return await TaskRows(book.connection).writers(task.id) if task else [proposal.id]


async def due_with(book: Book, old: Proposal) -> list[str]:
    """For `keep_payloads`. A task is in use until it is finished, and grows old from its last change."""
    task = Task.in_receipt_of(old)
    if task and not (task.is_finished and await TaskRows(book.connection).last_to_write(task.id) == old.id):
        return []
    return await written_with(old, book)


async def _signed(number: int, book: Book) -> Task | None:
    writer = await TaskRows(book.connection).last_to_write(number)
    return Task.in_receipt_of(await book.proposal(writer)) if writer else None


def _broken(number: int) -> BrokenRow:
    return BrokenRow(f"task #{number}", {"task_id": number})
