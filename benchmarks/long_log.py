"""Writes a long, valid history of approved tasks straight into a new SQLite installation.

It signs with the gate's own interceptor and skips only the commit of each step, which would take hours.
"""

from collections import defaultdict
from datetime import UTC, datetime, timedelta
from functools import partial

from relaine_bot.custody.canonical import timestamp
from relaine_bot.custody.interceptor import Interceptor, Move
from relaine_bot.custody.keyring import Keyring
from relaine_bot.custody.keys import Role
from relaine_bot.custody.links import Actor, Envelope, Step
from relaine_bot.custody.log import Event, Head, Tip
from relaine_bot.domain.payloads import Claim, Decision, Receipt, Request, Snapshot
from relaine_bot.domain.proposal import Proposal
from relaine_bot.domain.reading import Reader
from relaine_bot.domain.states import Status
from relaine_bot.domain.tasks import Task
from relaine_bot.gate.claiming import EXECUTOR
from relaine_bot.installation import connector, open_for_writing
from relaine_bot.settings import Settings
from relaine_bot.store.connection import writing
from relaine_bot.store.events import Events
from relaine_bot.store.proposals import ProposalRow
from relaine_bot.store.reading import connected

EVENTS_PER_CYCLE = 5

_CYCLES_PER_WRITE = 2000
_ASKER, _APPROVER = (Actor(kind="person", id=user, team="T0EXAMPLE") for user in ("U0ADA0001", "U0BEN0002"))
_START = datetime(2026, 1, 1, tzinfo=UTC)


async def write_long_log(settings: Settings, events: int) -> None:
    async with open_for_writing(settings, partial(datetime.now, UTC)) as (_, keyring):
        writer, cycles = _Writer(keyring), events // EVENTS_PER_CYCLE
    async with connected(connector(settings)) as connection:
        for start in range(0, cycles, _CYCLES_PER_WRITE):
            writer.rows.clear()
            for number in range(start, min(start + _CYCLES_PER_WRITE, cycles)):
                writer.add_cycle(number + 1)
            head = Head.sign(writer.tip, keyring.trust.installation, keyring.signer(Role.AUDIT))
            async with writing(connection):
                for (table, *columns), rows in writer.rows.items():
                    await connection.insert_many(table, columns, rows)
                await Events(connection).set_head(head)
            keyring.head_file.advance(head)


class _Writer:
    def __init__(self, keyring: Keyring) -> None:
        self.installation = keyring.trust.installation
        self.tip = Tip(0, self.installation)
        self.rows: dict[tuple[str, ...], list[tuple[object, ...]]] = defaultdict(list)
        self._interceptors = {role: Interceptor(keyring.signer(role)) for role in Role}

    def add_cycle(self, number: int) -> None:
        # Scattered, as real ids are, and yet never the same twice.
        name, at = f"P-{number * 2654435761 % 2**32:08X}", _START + timedelta(seconds=number)
        title, chain = f"Renew certificate {number}", Envelope(name)

        def step(*move: object) -> str:
            nonlocal chain
            chain = self._add_link(chain, Move(*move), timestamp(at))
            return chain.hand_offs[-1].link.output_hash

        snapshot = Snapshot(
            installation=self.installation,
            proposal_id=name,
            channel="C0APPROVE",
            action="create_task",
            definition="0" * 64,
            params={"title": title, "priority": "normal"},
            before={},
            rationale="Read word for word from the request, with no model.",
            drafted_by=Reader(kind="quick"),
            requester=_ASKER,
            requesters=(_ASKER.id,),
            expires_at=timestamp(at + timedelta(days=1)),
        )
        step(Step.REQUEST, _ASKER, Status.RECEIVED, Request(channel="C0APPROVE", text=f'add "{title}"'))
        seen = step(
            Step.PROPOSE, Actor(kind="quick", id="quick"), Status.PENDING, snapshot, {"action": "create_task"}
        )
        vote, claim = Decision(decision="approve", fingerprint=seen), Claim(fingerprint=seen, attempt=1)
        terms = {
            "rule": "0" * 64,
            "quorum": 1,
            "self_approval": True,
            "voters": [_APPROVER.id],
            "requesters": [_ASKER.id],
        }
        task = Task(id=number, title=title, channel="C0APPROVE", requester=_ASKER.id, proposal_id=name)
        receipt = Receipt(fingerprint=seen, output={"task": task.to_json()})
        step(Step.REVIEW, _APPROVER, Status.APPROVED, vote, vote.to_json() | terms)
        step(Step.CLAIM, EXECUTOR, Status.EXECUTING, claim, claim.to_json())
        step(Step.EXECUTE, EXECUTOR, Status.SUCCEEDED, receipt, {"fingerprint": seen, "task_id": number})

        proposal = Proposal.replay(chain)
        self._add("proposals", **ProposalRow.of(proposal)._asdict())
        self._add("receipts", proposal_id=name, link_hash=proposal.receipt_hash)
        self._add("tasks", **task.model_dump())
        for person in proposal.people:
            self._add("proposal_people", proposal_id=name, person=person)

    def _add_link(self, chain: Envelope, move: Move, at: str) -> Envelope:
        position = self.tip.position + 1
        hand_off, sealed = self._interceptors[move.step.role].hand_on(
            chain, move, at=at, log_position=position
        )
        key = {"proposal_id": chain.proposal_id, "position": hand_off.link.position}
        event = Event(
            position, self.tip.hash, at, str(move.step), str(move.actor), chain.proposal_id
        )._replace(
            action=None if move.step is Step.REQUEST else "create_task",
            task_id=move.statement.get("task_id"),
            status=str(move.status),
            reason=move.statement.get("decision"),
            link_position=hand_off.link.position,
            link_hash=hand_off.hash,
        )
        self.tip = Tip(position, event.digest())
        self._add("links", **key, body=sealed.body.decode(), signature=sealed.signature)
        self._add("payloads", **key, body=hand_off.payload.decode())
        self._add("audit_events", **event._asdict(), hash=self.tip.hash)
        return chain.plus(hand_off)

    def _add(self, table: str, **row: object) -> None:
        self.rows[table, *row].append(tuple(row.values()))
