"""Prometheus metrics. Counters are of what this process did; gauges come from the database at each scrape.

A label is a fixed word, a currency, or a budget or a webhook's name from the file, never a person's words.
"""

import asyncio
import time
from collections import defaultdict, deque
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

from relaine_bot.domain import Context, Reading, Status
from relaine_bot.domain.reading import Interpreter
from relaine_bot.evidence import Event, Step
from relaine_bot.gate.assembly import Gate
from relaine_bot.gate.lookups.spending import UNBUDGETED_PERIOD, Account
from relaine_bot.gate.pausing import in_force
from relaine_bot.ledger import EventKind, Transaction
from relaine_bot.store.connection import StoreError

_DECISION_BUCKETS = (5, 15, 60, 300, 900, 3600, 4 * 3600, 24 * 3600, 7 * 24 * 3600)
_MODEL_BUCKETS = (0.25, 0.5, 1, 2, 4, 8, 15, 30, 60, 120)
_DECISIONS_BETWEEN_SCRAPES = 10_000
_DATABASE_SECONDS = 3.0


@dataclass(frozen=True)
class _Timed:
    inner: Interpreter
    seconds: Histogram

    def read_quickly(self, text: str, context: Context) -> Reading | None:
        return self.inner.read_quickly(text, context)

    async def sketch(self, text: str, context: Context) -> Reading:
        return await self.inner.sketch(text, context)

    async def ask_model(self, text: str, context: Context) -> Reading:
        began = time.monotonic()
        reading = await self.inner.ask_model(text, context)
        self.seconds.labels(reading.outcome).observe(time.monotonic() - began)
        return reading


class Metrics:
    """Made before the gate, whose interpreter it times, and then told to `watch` it."""

    _gate: Gate

    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        ProcessCollector(registry=self._registry)
        self._decision_seconds = self._histogram(
            "decision_seconds", "From a request to the vote that decided it.", "decision", _DECISION_BUCKETS
        )
        self._model_seconds = self._histogram(
            "model_seconds", "How long the model took to read a request.", "outcome", _MODEL_BUCKETS
        )
        counter = partial(Counter, namespace="relaine", registry=self._registry)
        self._links = counter("steps", "Signed steps, by the state that each left.", ["step", "status"])
        self._refusals = counter("refusals", "Refused acts.", ["reason"])
        self._faults = counter("custody_faults", "Custody faults found.")
        # When each was asked for is looked up at the scrape, which keeps that read away from a click.
        self._decided: deque[Event] = deque(maxlen=_DECISIONS_BETWEEN_SCRAPES)

    def timed(self, interpreter: Interpreter) -> Interpreter:
        return _Timed(interpreter, self._model_seconds)

    def watch(self, gate: Gate) -> None:
        self._gate = gate
        gate.ledger.writer.watchers.append(self._count)
        if gate.ledger.writer.log.fault:
            # It was found while the store opened, before anything could watch.
            self._faults.inc()

    async def exposition(self, *, slack_connected: bool) -> bytes:
        """With the database away its gauges are left out, since old values would pass for current ones."""
        now, is_up = CollectorRegistry(), False
        with suppress(StoreError, TimeoutError):
            async with asyncio.timeout(_DATABASE_SECONDS):
                await self._time_decisions()
                await self._show_backlogs(now)
                await self._show_webhooks(now)
                await self._show_pauses(now)
                _show_spend(await self._gate.spend.accounts(None), now)
            is_up = True
        is_broken = self._gate.ledger.writer.log.fault is not None
        _gauge(now, "slack_connected", "1 while Slack can reach this process.").set(slack_connected)
        _gauge(now, "database_up", "1 if the database answered this scrape.").set(is_up)
        _gauge(now, "log_broken", "1 while a broken audit log stops everything.").set(is_broken)
        return generate_latest(self._registry) + generate_latest(now)

    def _histogram(self, name: str, meaning: str, label: str, buckets: tuple[float, ...]) -> Histogram:
        return Histogram(f"relaine_{name}", meaning, [label], buckets=buckets, registry=self._registry)

    def _count(self, committed: Transaction) -> None:
        for event, _ in committed.recorded:
            if event.link_hash:
                self._links.labels(event.kind, event.status).inc()
            if event.kind == EventKind.REFUSAL:
                self._refusals.labels(event.reason).inc()
            elif event.kind == EventKind.CUSTODY_FAULT:
                self._faults.inc()
            elif event.kind == Step.REVIEW and event.status != Status.PENDING:
                self._decided.append(event)

    async def _time_decisions(self) -> None:
        decided = list(self._decided)
        ids = [event.proposal_id or "" for event in decided]
        async with self._gate.ledger.read() as tables:
            requested_at = await tables.statistics.requested_at(ids)
        for event in decided:
            # Another scrape may have taken it meanwhile.
            if self._decided and self._decided[0] is event:
                self._decided.popleft()
                waited = _seconds(requested_at.get(event.proposal_id or ""), datetime.fromisoformat(event.at))
                self._decision_seconds.labels(event.status).observe(waited)

    async def _show_backlogs(self, registry: CollectorRegistry) -> None:
        async with self._gate.ledger.read() as tables:
            backlogs, outbox = await tables.statistics.open_proposals(), await tables.statistics.outbox()
        sizes = _gauge(registry, "open_proposals", "Proposals that have not ended.", "status")
        for status, backlog in backlogs.items():
            sizes.labels(status).set(backlog.size)
        now = self._gate.ledger.clock()
        pending_age = _seconds(backlogs[Status.PENDING].oldest, now)
        _gauge(registry, "pending_age_seconds", "Of the oldest pending proposal.").set(pending_age)
        _gauge(registry, "outbox_depth", "Cards and notices that Slack has yet to take.").set(outbox.size)
        _gauge(registry, "outbox_age_seconds", "Of the oldest of those.").set(_seconds(outbox.oldest, now))

    async def _show_pauses(self, registry: CollectorRegistry) -> None:
        pauses = in_force(self._gate.ledger.writer)
        async with self._gate.ledger.read() as tables:
            held = await tables.proposals.paused(pauses, Status.APPROVED)
        _gauge(registry, "pauses", "Pauses in force.").set(len(pauses))
        _gauge(registry, "paused_calls", "Approved calls that a pause holds.").set(len(held))

    async def _show_webhooks(self, registry: CollectorRegistry) -> None:
        ledger = self._gate.ledger
        depth = _gauge(registry, "webhook_depth", "Events that an endpoint has yet to take.", "webhook")
        failed = _gauge(registry, "webhook_failed", "Those of them that were tried and not taken.", "webhook")
        age = _gauge(registry, "webhook_age_seconds", "Of the oldest of them.", "webhook")
        for name in ledger.rulebook.webhooks:
            async with ledger.read() as tables:
                owed = await tables.statistics.owed_to(name)
            depth.labels(name).set(owed.size)
            failed.labels(name).set(owed.failed)
            age.labels(name).set(_seconds(owed.oldest, ledger.clock()))


def _show_spend(accounts: list[Account], registry: CollectorRegistry) -> None:
    spend = _gauge(registry, "spend", "In the budget's current period.", "budget", "per", "currency", "state")
    limits = _gauge(registry, "budget_limit", "What may be spent in a period.", "budget", "per", "currency")
    for account in accounts:
        budget = account.budget
        names = (budget.action, budget.per) if budget else ("", f"{UNBUDGETED_PERIOD.days}d")
        millionths: defaultdict[tuple[str, str], int] = defaultdict(int)
        if budget:
            limits.labels(*names, budget.limit.currency).set(float(budget.limit.amount))
            millionths.update({(budget.limit.currency, state): 0 for state in ("spent", "reserved")})
        for item in account.spending:
            state = "reserved" if item.is_reserved else "spent"
            millionths[item.money.currency, state] += item.money.millionths
        for (currency, state), amount in millionths.items():
            spend.labels(*names, currency, state).set(amount / 1_000_000)


def _gauge(registry: CollectorRegistry, name: str, meaning: str, *labels: str) -> Gauge:
    return Gauge(f"relaine_{name}", meaning, labels, registry=registry)


def _seconds(since: str | None, until: datetime) -> float:
    return max((until - datetime.fromisoformat(since)).total_seconds(), 0) if since else 0
