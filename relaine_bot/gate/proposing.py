"""Freezes a draft as a snapshot and puts it to the rules. This is the only way to a card."""

from dataclasses import dataclass, replace

from relaine_bot.actions.registry import Registry
from relaine_bot.actions.undeclared import Stated
from relaine_bot.domain.actions import Action, Observation, Terms, UnknownTask
from relaine_bot.domain.limits import RATIONALE_MAX_LENGTH, SHOWN_MAX_BYTES
from relaine_bot.domain.payloads import Decision, Snapshot
from relaine_bot.domain.proposal import Proposal
from relaine_bot.domain.purchases import TIMES_BOUGHT
from relaine_bot.domain.reading import Reader
from relaine_bot.domain.spelling import EVERYONE
from relaine_bot.domain.states import Status
from relaine_bot.domain.text import shorten, shown_bytes
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence.canonical import JsonObject, canonical, timestamp
from relaine_bot.evidence.interceptor import Move
from relaine_bot.evidence.links import Actor, Step
from relaine_bot.gate.access import Access
from relaine_bot.gate.custodian import Case, Custodian
from relaine_bot.gate.records import Records
from relaine_bot.policy.rules import Policy, Question, Rule, Ruling
from relaine_bot.store.outbox import Parcel, Topic
from relaine_bot.store.timers import Timer, TimerKind

_NOBODY_RUNS_IT = "This action has no url and no agent in relaine.toml, so nothing will run it."


class NoChange(InvalidInput):
    def __init__(self, task_id: int) -> None:
        super().__init__(f"Task #{task_id} is already that way, so there is nothing to approve.")


class TooLargeToShow(InvalidInput):
    def __init__(self) -> None:
        super().__init__(
            f"A person must approve this, and it is too large to show whole in Slack "
            f"(about {SHOWN_MAX_BYTES:,} bytes, with escapes). Send less at a time."
        )


@dataclass(frozen=True)
class Draft:
    action: str
    params: JsonObject
    rationale: str
    drafted_by: Reader
    requester: Actor
    channel: str
    # Those who count as requesters besides: an agent's owner, an editor.
    also_requested_by: tuple[str, ...] = ()
    note: str | None = None
    source: str | None = None
    stated: Stated | None = None
    # Keeps `allow` rules away from what they might otherwise cover.
    needs_person: bool = False


class Proposing:
    def __init__(
        self,
        records: Records,
        access: Access,
        actions: Registry,
        policy: Policy,
        for_rules: Custodian,
        installation: str,
    ) -> None:
        self._records = records
        self._access = access
        self._actions = actions
        self._policy = policy
        self._for_rules = for_rules
        self._installation = installation

    def runs_itself(self, action: str) -> bool:
        return self._actions.is_run_by_relaine(action)

    def settle(self, draft: Draft) -> Draft:
        """Apply defaults and coercion. Raises `InvalidInput`."""
        action = self._actions.get(draft.action, draft.stated)
        if draft.stated is None and action.spec.name not in self._actions.specs:
            raise InvalidInput(f"Relaine has no action named {draft.action}.")
        canonical(draft.params)
        return replace(draft, action=action.spec.name, params=action.normalise(draft.params))

    async def check(self, draft: Draft, *, acting_in: str | None) -> Draft:
        """Settle the values and the channel. It may ask the directory, so it precedes the transaction."""
        draft = self.settle(draft)
        action, asker = self._actions.get(draft.action), draft.requester
        task = (await self._records.with_tasks(lambda tasks: action.observe(draft.params, tasks))).task
        if task is None:
            return draft
        if asker.kind == "agent":
            may_see = task.requester == asker.id
        else:
            may_see = await self._access.can_see_task(asker.id, task, acting_in=acting_in)
        if not may_see:
            raise UnknownTask(task.id)
        if task.channel == draft.channel or task.channel in await self._access.directory.public_channels():
            return draft
        # The card shows the task's title and values, which must not leave a private channel.
        return replace(draft, channel=await self._access.open_channel(task.channel))

    async def hides_task_from(self, user: str, proposal: Proposal) -> bool:
        """One can be named by a change to a private task, or asked to approve it, and not see the task."""
        number = proposal.snapshot.params["task_id"] if proposal.snapshot.target is not None else None
        task = await self._records.with_tasks(lambda tasks: tasks.get(number)) if number else None
        return task is not None and not await self._access.can_see_task(user, task)

    async def freeze(self, case: Case, draft: Draft) -> Proposal:
        """`draft` has been settled. It ends up pending, or approved or denied by a rule."""
        request, action = case.proposal.request, self._actions.get(draft.action, draft.stated)
        terms, seen = action.terms(draft.params), await action.observe(draft.params, case.tasks)
        if seen.task and all(draft.params[name] == value for name, value in seen.before.items()):
            raise NoChange(seen.task.id)
        is_second_hand = draft.drafted_by.kind == "model" or request.supersedes or request.renews
        needs_person = bool(draft.needs_person or is_second_hand)
        ruling = self._policy.decide(
            Question(draft.action, draft.params, draft.requester.id, terms.cost, needs_person)
        )
        snapshot = await self._snapshot(case, draft, action, terms, seen, ruling.rule)
        if ruling.effect == "review" and shown_bytes(draft.params, snapshot.rationale) > SHOWN_MAX_BYTES:
            raise TooLargeToShow

        statement = {"action": draft.action} | ({"task_id": seen.task.id} if seen.task else {})
        status = Status.PENDING if ruling.effect == "review" else Status.RECEIVED
        await case.advance(Move(Step.PROPOSE, reader_as_actor(draft.drafted_by), status, snapshot, statement))
        if ruling.effect == "review":
            await _await_people(case, ruling.rule)
        else:
            ruled = self._for_rules.take_over(case.tx, case.proposal)
            case.proposal = await ruled.advance(_rule_move(ruling, case.proposal))
        if ruling.effect == "allow":
            await case.tx.timers.set(Timer(snapshot.proposal_id, TimerKind.EXPIRE), snapshot.expires_at)
        return case.proposal

    async def _snapshot(
        self, case: Case, draft: Draft, action: Action, terms: Terms, seen: Observation, rule: Rule
    ) -> Snapshot:
        request, requester = case.proposal.request, draft.requester
        bought = await case.tx.purchases.of_subject(terms.subject) if terms.subject else []
        agent = requester.id if terms.runner == "agent" and requester.kind == "agent" else terms.agent
        return Snapshot(
            installation=self._installation,
            proposal_id=case.proposal.id,
            channel=draft.channel,
            action=draft.action,
            definition=action.definition,
            params=draft.params,
            before={TIMES_BOUGHT: len(bought)} if terms.cost else seen.before,
            target=seen.task.title if seen.task else None,
            rationale=shorten(draft.rationale, RATIONALE_MAX_LENGTH),
            note=_NOBODY_RUNS_IT if terms.runner == "agent" and not agent else draft.note,
            source=draft.source,
            drafted_by=draft.drafted_by,
            requester=requester,
            requesters=tuple(sorted({requester.id, *draft.also_requested_by})),
            expires_at=timestamp(case.tx.now + rule.expires_after),
            runner=terms.runner,
            destination=terms.destination,
            agent=agent,
            timeout_seconds=terms.timeout.total_seconds() if terms.timeout else None,
            cost=terms.cost,
            subject=terms.subject,
            undeclared=terms.undeclared or None,
            renews=request.renews,
            supersedes=request.supersedes,
            repeat_of=bought[-1].proposal_id if bought else None,
        )


async def _await_people(case: Case, rule: Rule) -> None:
    tx, proposal = case.tx, case.proposal
    waits = {
        TimerKind.EXPIRE: rule.expires_after,
        TimerKind.REMIND: rule.remind_after,
        TimerKind.ESCALATE: rule.escalate_after,
    }
    for kind, wait in waits.items():
        if wait:
            await tx.timers.set(Timer(proposal.id, kind), timestamp(tx.now + wait))
    await tx.proposals.name_approvers(proposal.id, set(rule.approvers))
    if rule.approvers != (EVERYONE,) or not proposal.channel:
        await tx.send(Parcel(proposal.id, Topic.APPROVERS))
    if proposal.channel != proposal.request.channel and proposal.requester.kind == "person":
        await tx.send(Parcel(proposal.id, Topic.MOVED, proposal.requester.id))


def _rule_move(ruling: Ruling, proposal: Proposal) -> Move:
    allows = ruling.effect == "allow"
    decision = Decision(decision="allow" if allows else "deny", fingerprint=proposal.reference.fingerprint)
    statement = decision.to_json() | {"rule": ruling.rule.hash}
    if not allows:
        statement["reason"] = (
            "needs_person" if ruling.reason == "no_rule" and ruling.passed_over else ruling.reason
        )
    actor = Actor(kind="rule", id=str(ruling.number or "default"))
    return Move(Step.RULE, actor, Status.APPROVED if allows else Status.DENIED, decision, statement)


def reader_as_actor(reader: Reader) -> Actor:
    return Actor(kind=reader.kind, id=reader.name or reader.kind, digest=reader.digest)
