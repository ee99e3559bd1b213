"""The real gate, with its workers, a rule and the outbox. Only Slack is left out, as it is for the others."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path

from relaine_bot.app import make_gate, utc_now
from relaine_bot.built_in import load_rulebook
from relaine_bot.domain.ids import Reference
from relaine_bot.domain.people import Group, Person, Standing
from relaine_bot.domain.reading import Reader
from relaine_bot.domain.refusals import Refused
from relaine_bot.evidence.keyring import Keyring
from relaine_bot.evidence.links import Actor
from relaine_bot.gate.asking.freezing import Draft
from relaine_bot.gate.assembly import Gate
from relaine_bot.gate.clicks import Click
from relaine_bot.gate.deciding.votes import Votes
from relaine_bot.installation import open_for_writing
from relaine_bot.settings import Settings
from relaine_bot.slack.delivery.lanes import Lanes
from relaine_bot.slack.transport.pace import Pace
from relaine_bot.store.outbox import Letter
from relaine_bot.tasks import grammar
from relaine_bot.workspace import APPROVALS, BEN

TASKS = "relaine.db"
APPROVER = Actor(kind="person", id=BEN)
# A person may ask only so often, so the load comes from many.
REQUESTERS = [Actor(kind="person", id=f"U0ASK{number:04}") for number in range(1000)]

_RULE = f"""
[[rules]]
action = "*"
when = "size(params.title) < 200"
approvers = ["{BEN}"]
"""
_CALL = """
[actions.call]
description = "Call the provider"
url = "{}"
params = {{ type = "object", required = ["title"], properties = {{ title = {{ type = "string" }} }} }}
"""


class Members:
    """A directory that has every answer at hand, as Slack's has once it is cached."""

    async def person(self, user: str, *, team: str | None = None) -> Person:
        return Person(user, Standing.MEMBER)

    async def channels_of(self, user: str) -> frozenset[str]:
        return frozenset([APPROVALS])

    async def public_channels(self) -> frozenset[str]:
        return frozenset([APPROVALS])

    async def channel_id(self, name: str) -> str | None:
        return APPROVALS

    async def groups(self) -> Mapping[str, Group]:
        return {}


class Relaine:
    def __init__(self, gate: Gate, keyring: Keyring, action: str) -> None:
        self.gate, self.keyring = gate, keyring
        self._action = action
        self._asked = 0
        self._votes = Votes(gate.ledger, gate.access, gate.clicks)

    async def propose(self, title: str) -> str:
        self._asked += 1
        requester = REQUESTERS[self._asked % len(REQUESTERS)]
        draft = Draft(self._action, {"title": title}, "", Reader(kind="form"), requester, APPROVALS)
        proposal = await self.gate.intake.submit(Click(requester), draft)
        return f"{proposal.id} {proposal.fingerprint}"

    async def approve(self, ticket: str) -> None:
        with suppress(Refused):
            proposal = await self._votes.vote(Click(APPROVER, Reference(*ticket.split())), "approve")
            if proposal.is_open:
                await self.recover(ticket)

    async def recover(self, ticket: str) -> None:
        await self.gate.waiting.wait(ticket.split()[0], 60)

    async def deliver(self, letter: Letter) -> None:
        """Leases the letter and settles it durably, as Slack's delivery does, but draws and sends nothing."""
        async with self.gate.ledger.writer.read() as tables:
            revision = await tables.outbox.revision(letter)
        if revision is not None:
            await self.gate.ledger.writer.insist(lambda tx: tx.settle(letter, revision), patient=True)

    async def settled(self) -> None:
        while await Lanes(self.gate.ledger.writer, Pace()).waiting(1):
            await asyncio.sleep(0.001)


@asynccontextmanager
async def opened(folder: Path, provider: str | None = None) -> AsyncIterator[Relaine]:
    (folder / "relaine.toml").write_text(_RULE + (_CALL.format(provider) if provider else ""))
    rulebook = load_rulebook(folder / "relaine.toml", {})
    readers = grammar.readers(list(rulebook.specs.values()), None)
    async with open_for_writing(Settings(data_dir=folder), utc_now) as (writer, keyring):
        gate = make_gate(writer, keyring, rulebook, Members(), lambda _: readers, 10_000)
        contender = Relaine(gate, keyring, "call" if provider else "create_task")
        lanes = Lanes(writer, Pace())
        courier = gate.courier(lanes.waiting, contender.deliver, at_once=8, turns=lanes)
        courier.start()
        try:
            async with gate.working():
                yield contender
        finally:
            await courier.stop()


def edit_stored(folder: Path, old: str, new: str) -> int:
    with closing(sqlite3.connect(folder / TASKS, isolation_level=None)) as db:
        db.execute("DROP TRIGGER payloads_no_update")
        sql = "UPDATE payloads SET body = replace(body, ?1, ?2) WHERE instr(body, ?1)"
        return db.execute(sql, [old, new]).rowcount
