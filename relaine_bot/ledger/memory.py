"""What this process knows from the log itself, where nobody with access to the database can reach it.

A chain that has lost its end still verifies, and a deleted purchase leaves no gap. So each open proposal's
latest link and every purchase are kept here. It is a private SQLite database, which spills to an unnamed
file when it outgrows its cache, and whose savepoints follow those of the real one. It holds subjects only
as hashes, so neither it nor its summary has any words to erase.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from relaine_bot.domain import OPEN, Charge, Purchase, Status
from relaine_bot.domain.grants import ENDED, GIVEN
from relaine_bot.domain.ids import grant_id_of, is_grant_id
from relaine_bot.domain.pauses import Pauses, pauses_in
from relaine_bot.domain.proposal import FAILED_UNTRIED, LATE_SUCCESS, RETRIED
from relaine_bot.domain.purchases import Period, charge_for, hashed_subject
from relaine_bot.evidence import Event, Step, Tip
from relaine_bot.store.connection import StoreError, marks
from relaine_bot.store.purchases import COLUMNS, SPENDING, Spending

RULEBOOK_SETTING = "config"
_TABLES = f"""
    PRAGMA journal_mode = MEMORY;
    PRAGMA cache_size = -8000;
    CREATE TABLE open (proposal_id PRIMARY KEY, link_hash) WITHOUT ROWID;
    -- `unread` is the hash of the link whose snapshot should give the price, until that has been read.
    CREATE TABLE purchases ({COLUMNS}, unread, PRIMARY KEY (proposal_id)) WITHOUT ROWID;
    CREATE INDEX by_subject ON purchases (subject, at);
    CREATE INDEX by_charge ON purchases (charge, at);
    CREATE INDEX unread ON purchases (unread) WHERE unread IS NOT NULL;
    CREATE TABLE grants (id PRIMARY KEY, action, position, used) WITHOUT ROWID;
    CREATE TABLE parcels (mark PRIMARY KEY, proposal_id) WITHOUT ROWID;
    CREATE INDEX by_holder ON parcels (proposal_id);
"""
_PRICE = ("subject", "action", "buyer", "millionths", "currency", "repeat_of")
# Nothing was done, and nobody said no.
_UNUSED = (Status.DENIED, Status.EXPIRED, Status.STALE, Status.WITHDRAWN)
_CHARGING = frozenset({Step.CLAIM, Step.EXECUTE, Step.RESOLVE, Step.RESTORE})


class Memory:
    def __init__(self, installation: str) -> None:
        self.tip = Tip(0, installation)
        # The latest hash of each setting, such as `config` or `agent:NAME`. It is replaced, never changed.
        self.settings: dict[str, str | None] = {}
        self._pauses, self._pauses_read_from = Pauses(), self.settings
        self._db = sqlite3.connect("", isolation_level=None)
        self._db.executescript(_TABLES)
        self.close = self._db.close

    @property
    def pauses(self) -> Pauses:
        """Every claim asks, so the settings are searched only when they have been replaced."""
        if self._pauses_read_from is not self.settings:
            self._pauses, self._pauses_read_from = pauses_in(self.settings), self.settings
        return self._pauses

    @property
    def rulebook_hash(self) -> str | None:
        return self.settings.get(RULEBOOK_SETTING)

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """What is learnt inside is forgotten if the body raises."""
        before = self.tip, self.settings
        self._db.execute("SAVEPOINT attempt")
        try:
            yield
            self._db.execute("RELEASE attempt")
        except BaseException as error:
            self.tip, self.settings = before
            if self._db.in_transaction:
                self._db.execute("ROLLBACK TO attempt")
                self._db.execute("RELEASE attempt")
            if isinstance(error, sqlite3.Error):
                raise StoreError(f"Relaine's temporary file failed: {error}.") from error
            raise

    def accept(self, event: Event, event_hash: str) -> None:
        self.tip = Tip(event.position, event_hash)
        if event.setting:
            self.settings = self.settings | {event.setting: event.setting_hash}
        self._count_for_grants(event)
        if not (event.proposal_id and event.link_hash):
            return
        run, name = self._db.execute, event.proposal_id
        self._mark_parcels(event)
        if event.kind in _CHARGING or event.reason == LATE_SUCCESS:
            # It counts in the period whose budget it was last held against.
            at = "?" if event.reason == RETRIED else "COALESCE(at, ?)"
            sql = f"UPDATE purchases SET charge = ?, at = {at} WHERE proposal_id = ?"
            run(sql, (charge_for(event.status, event.reason), event.at, name))
        elif event.kind == Step.QUARANTINE:
            # Whatever may have been bought stays bought.
            sql = "UPDATE purchases SET charge = ? WHERE proposal_id = ? AND charge = ?"
            run(sql, (Charge.SPENT, name, Charge.RESERVED))
        if event.status in OPEN:
            run("REPLACE INTO open VALUES (?, ?)", (name, event.link_hash))
        else:
            run("DELETE FROM open WHERE proposal_id = ?", (name,))
            run("DELETE FROM purchases WHERE proposal_id = ? AND charge IS NULL", (name,))

    def price(self, proposal_id: str, offer: Purchase | None, *, unread: str | None = None) -> None:
        """Note what a snapshot would buy. With `unread`, that is only the stored row's word, for now."""
        if not (offer or unread):
            self._db.execute("DELETE FROM purchases WHERE proposal_id = ?", (proposal_id,))
            return
        columns, offer = ("unread", *_PRICE), offer and offer.hashed
        self._db.execute(
            f"""INSERT INTO purchases (proposal_id, {", ".join(columns)}) VALUES (?, {marks(columns)})
                ON CONFLICT DO UPDATE SET {", ".join(f"{name} = excluded.{name}" for name in columns)}""",
            (proposal_id, unread, *(offer and getattr(offer, name) for name in _PRICE)),
        )

    def unread(self) -> dict[str, str]:
        return dict(self._db.execute("SELECT proposal_id, unread FROM purchases WHERE unread IS NOT NULL"))

    def latest_link(self, proposal_id: str) -> str | None:
        """None unless the proposal is open."""
        row = self._db.execute("SELECT link_hash FROM open WHERE proposal_id = ?", (proposal_id,)).fetchone()
        return row[0] if row else None

    def open_proposals(self) -> list[str]:
        return [row[0] for row in self._db.execute("SELECT proposal_id FROM open")]

    def bought(self, subject: str) -> list[Purchase]:
        return self._purchases("subject = ? ORDER BY at, proposal_id", hashed_subject(subject))

    def offers(self, proposal_ids: Sequence[str]) -> list[Purchase]:
        """What these would buy, for those that are not free."""
        sql = f"SELECT {COLUMNS} FROM purchases WHERE proposal_id IN ({marks(proposal_ids)})"
        return [Purchase(*row) for row in self._db.execute(f"{sql} AND +subject IS NOT NULL", proposal_ids)]

    def purchases_after(self, proposal_id: str, *, limit: int) -> list[Purchase]:
        return self._purchases("proposal_id > ? ORDER BY proposal_id LIMIT ?", proposal_id, limit)

    def spending(self, period: Period) -> list[Spending]:
        return list(map(Spending.of, self._db.execute(SPENDING.format("subject IS NOT NULL"), period)))

    def grants(self, action: str | None = None) -> dict[str, int]:
        """Those that have not been ended, oldest first, each with the number of its uses."""
        sql = "SELECT id, used FROM grants WHERE action = COALESCE(?, action) ORDER BY position"
        return dict(self._db.execute(sql, (action,)))

    def has_grant(self, grant_id: str) -> bool:
        return bool(self._db.execute("SELECT 1 FROM grants WHERE id = ?", (grant_id,)).fetchone())

    def holders(self, parcel_marks: Sequence[str]) -> set[str]:
        """The proposals that are open, or were acted on, with any of these marks of a parcel."""
        sql = f"SELECT proposal_id FROM parcels WHERE mark IN ({marks(parcel_marks)})"
        return {row[0] for row in self._db.execute(sql, parcel_marks)}

    def dump(self) -> bytes:
        return self._db.serialize()

    def load(self, dumped: bytes) -> None:
        with closing(sqlite3.connect(":memory:")) as source:
            source.deserialize(dumped)
            source.backup(self._db)

    def _mark_parcels(self, event: Event) -> None:
        is_untried = event.status == Status.FAILED and event.reason in FAILED_UNTRIED
        if event.kind == Step.PROPOSE and event.setting_hash:
            held = ((mark, event.proposal_id) for mark in str(event.setting_hash).split())
            self._db.executemany("REPLACE INTO parcels VALUES (?, ?)", held)
        # What a restore ended may have run, and its erasure repeats that status.
        elif (event.status in _UNUSED or is_untried) and event.kind not in (Step.RESTORE, Step.ERASE):
            self._db.execute("DELETE FROM parcels WHERE proposal_id = ?", (event.proposal_id,))

    def _count_for_grants(self, event: Event) -> None:
        run = self._db.execute
        if event.kind == GIVEN:
            given = grant_id_of(str(event.proposal_id)), event.action, event.position
            run("INSERT OR IGNORE INTO grants VALUES (?, ?, ?, 0)", given)
        elif event.kind in (ENDED, Step.QUARANTINE):
            run("DELETE FROM grants WHERE id = ?", (grant_id_of(str(event.proposal_id)),))
        elif event.kind == Step.RULE and is_grant_id(grant := str(event.actor).removeprefix("rule:")):
            run("UPDATE grants SET used = used + 1 WHERE id = ?", (grant,))

    def _purchases(self, condition: str, *values: object) -> list[Purchase]:
        # The signs keep these from choosing the index.
        is_bought = "+charge IS NOT NULL AND +subject IS NOT NULL"
        sql = f"SELECT {COLUMNS} FROM purchases WHERE {is_bought} AND {condition}"
        return [Purchase(*row) for row in self._db.execute(sql, values)]
