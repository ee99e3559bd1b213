"""Puts a rulebook in force: at the start, and whenever the operator's file changes."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Literal

from relaine_bot.domain import OPEN, Directory, Proposal, Refusal, Status, shorten
from relaine_bot.domain.grants import End
from relaine_bot.domain.people import Group, is_group
from relaine_bot.errors import RelaineError, SettingsError
from relaine_bot.evidence import OPERATOR
from relaine_bot.ledger import EventKind, Ledger, Transaction
from relaine_bot.ledger.derived import name_deciders
from relaine_bot.ledger.grants import end_grant, has_its_rule, standing_grants
from relaine_bot.ledger.memory import RULEBOOK_SETTING
from relaine_bot.logs import log
from relaine_bot.policy.deciding import Deciders
from relaine_bot.policy.file import require_whole
from relaine_bot.policy.rulebook import Rulebook
from relaine_bot.policy.rules import Question
from relaine_bot.store.outbox import AUDIT_CHANNEL, Letter, Topic
from relaine_bot.store.timers import UNDER_OLD_RULES
from relaine_bot.worker import wait_at_most

_POLL_SECONDS = 1.0
_SLACK_AWAY_SECONDS = 10.0
_PROPOSALS_PER_WRITE = 50
_MISTAKE_MAX_LENGTH = 600
_RETELL_AFTER = timedelta(hours=1)
_MENDED = Letter("", Topic.RULES_MENDED, AUDIT_CHANNEL)


async def put_in_force(ledger: Ledger, rulebook: Rulebook) -> None:
    """The log keeps what it means before anything is decided under it."""

    async def record(tx: Transaction) -> None:
        await tx.rulebooks.add(rulebook.hash, rulebook.meaning)
        known = tx.memory.rulebook_hash
        if known != rulebook.hash:
            change = {"setting_hash": rulebook.hash, "reason": "changed" if known else "added"}
            await tx.record(EventKind.CONFIG, OPERATOR, setting=RULEBOOK_SETTING, **change)
            if known:
                await tx.send(Letter(f"{known} {rulebook.hash}", Topic.RULES_CHANGED, AUDIT_CHANNEL))
        for grant, *_rest in await standing_grants(tx, tx.memory):
            if not has_its_rule(grant, rulebook):
                await end_grant(tx, grant.id, OPERATOR, End.RULE_CHANGED)
        if rulebook.hash != known or rulebook.hash != before.hash:
            await tx.timers.set(UNDER_OLD_RULES, tx.at)

    before = ledger.rulebook
    if ledger.writer.log.fault:
        return
    await ledger.write(record)
    rulebook.learn(before.groups)
    ledger.rulebook = rulebook
    ledger.writer.log.subscribers.own = rulebook.subscriptions
    # Whatever was being frozen under the old one has committed once this has.
    await ledger.writer.check_log()
    await ledger.writer.peers.hold_rules(rulebook.hash)
    await _bring_open_proposals_under(ledger, None if before is rulebook else before)


async def follow_groups(ledger: Ledger, directory: Directory) -> None:
    """A requester who joins or leaves a group can come under another rule, and Slack does not announce it."""
    followed: dict[str, Group | None] = {}
    while True:
        try:
            if names := list(filter(is_group, ledger.rulebook.config.requesters())):
                groups = await directory.groups()
                ledger.rulebook.learn(groups)
                if followed != (named := {name: groups.get(name) for name in names}):
                    await ledger.write(lambda tx: tx.timers.set(UNDER_OLD_RULES, tx.at))
                    await _bring_open_proposals_under(ledger, ledger.rulebook)
                    followed = named
        except RelaineError as error:
            log.warning("will_retry", worker="groups", cause=str(error))
            await asyncio.sleep(_SLACK_AWAY_SECONDS)
        await asyncio.sleep(_POLL_SECONDS)


async def _bring_open_proposals_under(ledger: Ledger, before: Rulebook | None) -> None:
    """Let whoever may now decide one find it. After a crash, the timer's row has this done again."""

    async def bring(tx: Transaction) -> None:
        for proposal in proposals:
            deciders = Deciders.of(proposal, ledger.rulebook, tx.now)
            if not deciders.is_known:
                continue
            are_others = set(deciders.names) != await tx.proposals.approvers(proposal.id)
            await name_deciders(tx, deciders)
            card_id = proposal.card_id if proposal.status is Status.PENDING else proposal.id
            if proposal.waits_for_a_person and (are_others or _looks_different(deciders, before, ledger)):
                await tx.send(Letter(card_id, Topic.CARD))
            if proposal.waits_for_a_person and are_others:
                await tx.send(Letter(card_id, Topic.APPROVERS))

    # The row alone will not do, since another replica may have taken it.
    has_changed = before and before.hash != ledger.rulebook.hash
    async with ledger.read() as tables:
        if not (has_changed or await tables.timers.due_at(UNDER_OLD_RULES)):
            return
        names = [name for status in sorted(OPEN) for name in await tables.proposals.oldest(status)]
    for start in range(0, len(names), _PROPOSALS_PER_WRITE):
        found = await ledger.sound(names[start : start + _PROPOSALS_PER_WRITE])
        proposals: list[Proposal] = [item for item in found if item.is_open and item.was_shown]
        for proposal in proposals:
            await ledger.rulebook.prepare(Question.about(proposal.snapshot))
        await ledger.write(bring)
    await ledger.write(lambda tx: tx.timers.take(UNDER_OLD_RULES))


def _looks_different(deciders: Deciders, before: Rulebook | None, ledger: Ledger) -> bool:
    """Slack takes about fifty updates a minute, so a card that the change does not touch is left alone."""
    action, cost = deciders.proposal.snapshot.action, deciders.proposal.snapshot.cost
    return (
        before is None
        or Deciders.of(deciders.proposal, before, ledger.clock()).rule != deciders.rule
        or before.specs.get(action) != ledger.rulebook.specs.get(action)
        or before.action(action).definition != ledger.rulebook.action(action).definition
        or (cost is not None and before.config.budgets != ledger.rulebook.config.budgets)
    )


class Reloader:
    """A file with a mistake, or half written, leaves the rulebook in force as it is."""

    def __init__(
        self, ledger: Ledger, path: Path, text: str, read: Callable[[], str], parse: Callable[[str], Rulebook]
    ) -> None:
        """`text` is what the rulebook in force was made from. `read` and `parse` raise `SettingsError`."""
        self._ledger = ledger
        self._path = path
        self._read = read
        self._parse = parse
        self._in_force = text
        self._tried: str | None = text
        self._is_refused = False
        self._failure_told_at: dict[str, datetime] = {}
        self._one_at_a_time = asyncio.Lock()

    async def state(self, *, ask_replicas: bool) -> Literal["ok", "refused", "differ"]:
        with suppress(RelaineError):
            ledger = self._ledger
            if ask_replicas and await ledger.writer.peers.any_holds_other_rules(ledger.rulebook.hash):
                return "differ"
        return "refused" if self._is_refused else "ok"

    async def watch(self, asked: asyncio.Event) -> None:
        """A changed file is read once it has stood still for a moment, or at once when `asked` is set."""
        last = self._tried
        while True:
            await wait_at_most(_POLL_SECONDS, asked)
            previous, last = last, None
            with suppress(SettingsError):
                last = self._read()
            try:
                if (is_asked := asked.is_set()) or self._tried != last == previous:
                    asked.clear()
                    await self.reload(is_asked=is_asked)
                await self._tell_of_failing_conditions()
            except RelaineError as error:
                log.warning("will_retry", worker="rules", cause=str(error))

    async def reload(self, *, is_asked: bool = True) -> None:
        async with self._one_at_a_time:
            text = None
            try:
                text = self._read()
                if fault := self._ledger.writer.log.fault:
                    raise fault
                require_whole(text, self._in_force, self._path, is_asked=is_asked)
                rulebook = await asyncio.to_thread(self._parse, text)
            except Exception as error:
                await self._refuse(error)
            else:
                if self._is_refused and rulebook.hash == self._ledger.rulebook.hash:
                    await self._ledger.write(lambda tx: tx.send(_MENDED))
                await put_in_force(self._ledger, rulebook)
                self._in_force, self._is_refused = text, False
                log.info("rules_in_force", rulebook=rulebook.hash[:12])
            self._tried = text

    async def _tell_of_failing_conditions(self) -> None:
        rulebook, now = self._ledger.rulebook, self._ledger.clock()
        for number in sorted(rulebook.failing):
            about = shorten(f"{number} {rulebook.config.rules[number - 1].when}", _MISTAKE_MAX_LENGTH)
            if (told_at := self._failure_told_at.get(about)) is None or abs(now - told_at) > _RETELL_AFTER:
                letter = Letter(about, Topic.RULE_FAILING, AUDIT_CHANNEL)
                await self._ledger.write(partial(Transaction.send, letter=letter))
                log.warning("condition_failed", rule=number, rulebook=rulebook.hash[:12])
                self._failure_told_at[about] = now
            rulebook.failing.discard(number)

    async def _refuse(self, error: Exception) -> None:
        async def record(tx: Transaction) -> None:
            await tx.record(EventKind.REFUSAL, OPERATOR, reason=Refusal.INVALID_RULES)
            await tx.send(Letter(shorten(cause, _MISTAKE_MAX_LENGTH), Topic.RULES_REFUSED, AUDIT_CHANNEL))

        # Only Relaine's own messages are known to quote no secret.
        cause = str(error) if isinstance(error, RelaineError) else f"{self._path}: {type(error).__name__}."
        log.error("rules_not_taken_up", cause=cause)
        self._is_refused = True
        await self._ledger.write(record)
