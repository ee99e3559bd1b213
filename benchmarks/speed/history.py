"""Makes a long history quickly: the real gate runs one cycle, which is then signed again under new ids.

The benchmark's own `relaine verify` shows that the result is what the gate would have written.
"""

import re
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from benchmarks.speed.contenders.relaine import REQUESTERS, TASKS, opened
from relaine_bot.domain.ids import new_proposal_id
from relaine_bot.evidence.canonical import Label
from relaine_bot.evidence.keyring import Keyring
from relaine_bot.evidence.keys import Role
from relaine_bot.evidence.links import Step
from relaine_bot.evidence.log import Event, Head, Tip
from relaine_bot.store.connection import marks

Row = dict[str, Any]

# The other tables' rows follow from these three.
_CHAIN = ("audit_events", "links", "payloads")
_DERIVED = {
    "proposals": "id",
    **dict.fromkeys(("receipts", "tasks", "proposal_people", "proposal_approvers"), "proposal_id"),
}
_TASK_NUMBER = re.compile(r'("(?:task_)?id":)1\b')


async def grow(folder: str, events: int, own_actions: bool = False) -> None:
    """Extends the log to at least that many events. With `own_actions`, no two cycles share an action."""
    async with opened(Path(folder)) as contender:
        await contender.approve(await contender.propose("Renew the certificate"))
        await contender.settled()
    keyring = Keyring(Path(folder) / "keys")
    with closing(sqlite3.connect(Path(folder) / TASKS)) as db, db:
        db.row_factory = sqlite3.Row
        db.execute("PRAGMA cache_size = -1000000")
        copier = _Copier(db, keyring)
        while copier.tip.position < events:
            copier.add_cycle(own_actions)
        head = Head.sign(copier.tip, keyring.trust.installation, keyring.signer(Role.AUDIT))
        db.execute("UPDATE audit_head SET head = ?", [head.model_dump_json()])
    keyring.head_file.advance(head)


class _Copier:
    def __init__(self, db: sqlite3.Connection, keyring: Keyring) -> None:
        self._db = db
        self._signers = {role: keyring.signer(role) for role in Role}
        self.tip = Tip(*db.execute("SELECT MAX(position), hash FROM audit_events").fetchone())
        [self._task] = db.execute("SELECT MAX(id) FROM tasks").fetchone()
        [first] = db.execute("SELECT proposal_id FROM tasks WHERE id = 1").fetchone()
        self._rows = {
            table: [dict(row) for row in db.execute(f"SELECT * FROM {table} WHERE {key} = ?", [first])]
            for table, key in (dict.fromkeys(_CHAIN, "proposal_id") | _DERIVED).items()
        }
        self._used = {name for (name,) in db.execute("SELECT id FROM proposals")}

    def add_cycle(self, own_action: bool) -> None:
        self._task += 1
        while (name := new_proposal_id()) in self._used:
            continue
        self._used.add(name)
        [was], start = self._rows["proposals"], self.tip.position + 1
        swaps = {was["id"]: name, was["requester"]: REQUESTERS[self._task % len(REQUESTERS)].id}
        swaps |= {"create_task": f"action_{self._task}"} if own_action else {}
        for event, link, payload in zip(*(self._rows[table] for table in _CHAIN), strict=True):
            self._add_step(event, link, payload, swaps)
        numbers = {"proposals": {"position": start, "task_id": self._task}, "tasks": {"id": self._task}}
        for table in _DERIVED:
            for row in self._rows[table]:
                self._insert(table, _swapped(row, swaps) | numbers.get(table, {}))

    def _add_step(self, event: Row, link: Row, payload: Row, swaps: dict[str, str]) -> None:
        step, position = Step(event["kind"]), self.tip.position + 1
        content = self._edited(payload["body"], swaps)
        swaps[step.hash_payload(payload["body"].encode())] = step.hash_payload(content.encode())
        body = self._edited(link["body"], swaps).replace(
            f'"log_position":{event["position"]},', f'"log_position":{position},'
        )
        swaps[event["link_hash"]] = Label.LINK.digest(body.encode())
        signature = self._signers[step.role].sign(Label.LINK, body.encode())
        self._insert("links", _swapped(link, swaps) | {"body": body, "signature": signature})
        self._insert("payloads", _swapped(payload, swaps) | {"body": content})

        row = _swapped(event, swaps) | {"position": position, "previous": self.tip.hash}
        row |= {"actor": self._edited(event["actor"], swaps), "task_id": event["task_id"] and self._task}
        del row["hash"]
        self.tip = Tip(position, Event(**row).digest())
        self._insert("audit_events", row | {"hash": self.tip.hash})

    def _edited(self, text: str, swaps: dict[str, str]) -> str:
        for old, new in swaps.items():
            text = text.replace(old, new)
        return _TASK_NUMBER.sub(lambda found: f"{found[1]}{self._task}", text)

    def _insert(self, table: str, row: Row) -> None:
        self._db.execute(
            f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks(list(row))})", [*row.values()]
        )


def _swapped(row: Row, swaps: dict[str, str]) -> Row:
    return {column: swaps.get(value, value) for column, value in row.items()}
