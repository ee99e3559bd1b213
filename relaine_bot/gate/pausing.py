"""The stop switch. It only writes the log: each claim reads that under the write lock, on any replica."""

from collections.abc import Iterable
from dataclasses import dataclass

from relaine_bot.domain import Status, glob_matches
from relaine_bot.domain.pauses import EVERYTHING, Pause, Pauses
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import Actor, Label
from relaine_bot.ledger import EventKind, Transaction, Writer
from relaine_bot.policy.meaning import meaning_of
from relaine_bot.store.outbox import AUDIT_CHANNEL, Letter, Topic


class UnknownAgent(InvalidInput):
    def __init__(self, name: str, known: list[str]) -> None:
        super().__init__(f"There is no agent named {name}, so nothing was paused.")
        self.known = known


class AgentForAction(InvalidInput):
    """Taken as a glob, the name would stop nothing while saying that it had."""

    def __init__(self, name: str) -> None:
        super().__init__(f"{name} is an agent, so nothing was paused. To pause it, write: --agent {name}")


@dataclass(frozen=True)
class Paused:
    is_new: bool
    # Claimed before it took hold. Nothing stops these.
    under_way: int
    # No action that the file names, or that was lately asked for, matches. An agent may yet bring one.
    matches_nothing: bool


@dataclass(frozen=True)
class Resumed:
    lifted: Pauses
    remaining: Pauses
    # Approved calls that no pause holds any more.
    released: int


def in_force(writer: Writer) -> Pauses:
    """As far as this process has followed the log."""
    return writer.log.memory.pauses


async def pause(writer: Writer, wanted: Pause, by: Actor, built_in: Iterable[str] = ()) -> Paused:
    async def record(tx: Transaction) -> tuple[bool, int]:
        if tx.log_fault:
            raise tx.log_fault
        if wanted.agent and not names_an_agent(writer, wanted.agent):
            agents = [agent.name for agent in await tx.agents.all() if not agent.revoked_at]
            raise UnknownAgent(wanted.agent, agents)
        under_way = len(await tx.proposals.paused(Pauses([wanted]), Status.EXECUTING))
        if is_new := wanted not in tx.memory.pauses:
            await record_change(tx, EventKind.PAUSE, wanted, by, under_way)
        return is_new, under_way

    is_known = wanted.glob == EVERYTHING or await names_an_action(writer, wanted.glob, built_in)
    if not (is_known or wanted.agent) and names_an_agent(writer, wanted.glob):
        raise AgentForAction(wanted.glob)
    is_new, under_way = await writer.write(record)
    return Paused(is_new, under_way, not is_known)


async def resume(writer: Writer, named: Pause | None, by: Actor) -> Resumed:
    """Lifts exactly the pause named, or else all. It makes no hole in a wider one."""

    async def record(tx: Transaction) -> Resumed:
        if tx.log_fault:
            raise tx.log_fault
        lifted = Pauses(it for it in tx.memory.pauses if named in (None, it))
        for each in lifted:
            await record_change(tx, EventKind.RESUME, each, by)
        were_held = await tx.proposals.paused(lifted, Status.APPROVED)
        still_held = await tx.proposals.paused(tx.memory.pauses, Status.APPROVED)
        return Resumed(lifted, tx.memory.pauses, len(were_held.keys() - still_held))

    return await writer.write(record)


async def record_change(
    tx: Transaction, kind: EventKind, about: Pause, by: Actor, under_way: int = 0
) -> None:
    digest = Label.RULE.of(about._asdict()) if kind is EventKind.PAUSE else None
    await tx.record(kind, by, setting=about.setting, setting_hash=digest)
    told = f"{tx.tip.position} {kind} {by} {under_way} {about.setting}"
    await tx.send(Letter(told, Topic.PAUSE_TOLD, AUDIT_CHANNEL))
    await tx.send(Letter(about.setting, Topic.PAUSE_REDRAWN))


async def redraw_cards(writer: Writer, about: Pause) -> None:
    """By the process that will draw them, whose write first takes in a pause that another has recorded."""

    async def queue(tx: Transaction) -> None:
        for card_id in shown:
            await tx.send(Letter(card_id, Topic.CARD))

    async with writer.read() as tables:
        rows = await tables.proposals.paused(Pauses([about]), Status.PENDING, Status.APPROVED)
        names = dict.fromkeys(name for row in rows.items() for name in row if name)
        # A call that a rule allowed has no card, and must not be given one.
        shown = [name for name in names if await tables.cards.places(name)]
    await writer.write(queue)


def names_an_agent(writer: Writer, word: str) -> bool:
    return f"agent:{word}" in writer.log.memory.settings


async def names_an_action(writer: Writer, glob: str, built_in: Iterable[str]) -> bool:
    """By the log's own rulebook, since the terminal may not have the server's file."""
    memory = writer.log.memory
    latest = memory.rulebook_hash or ""
    async with writer.read() as tables:
        meaning = meaning_of(latest, await tables.rulebooks.get(latest))
        names = {*built_in, *await tables.events.recent_actions(memory.tip.position)}
    if meaning:
        names |= {*meaning.whole["actions"], *(rule["action"] for rule in meaning.whole["rules"])}
    return any(glob_matches(glob, name) for name in names)
