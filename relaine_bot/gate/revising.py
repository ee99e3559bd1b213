"""Editing, withdrawing and proposing again. A snapshot never changes, and a new one has no votes."""

from dataclasses import replace
from datetime import timedelta

from relaine_bot.actions.undeclared import Stated
from relaine_bot.domain.params import InvalidParams
from relaine_bot.domain.payloads import Request, Snapshot
from relaine_bot.domain.proposal import Proposal
from relaine_bot.domain.reading import Reader
from relaine_bot.domain.refusals import Refusal, Refused
from relaine_bot.domain.states import Status, may_follow
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence.canonical import JsonObject, canonical
from relaine_bot.evidence.links import RELAINE, Actor, Step
from relaine_bot.gate.clicks import Click, Clicks, adopt_card, require_pending
from relaine_bot.gate.custodian import Case, Custodian
from relaine_bot.gate.eligibility import Eligibility
from relaine_bot.gate.intake import Intake
from relaine_bot.gate.proposing import Draft, Proposing
from relaine_bot.store.outbox import Parcel, Topic


class Revising:
    def __init__(
        self,
        custodian: Custodian,
        clicks: Clicks,
        eligibility: Eligibility,
        intake: Intake,
        proposing: Proposing,
    ) -> None:
        self._custodian = custodian
        self._clicks = clicks
        self._eligibility = eligibility
        self._intake = intake
        self._proposing = proposing

    async def editable(self, click: Click) -> Proposal:
        """The proposal, if this person may edit it now."""
        async with self._clicks.admitted(click) as seen:
            require_pending(seen)
            if click.actor.id not in seen.snapshot.requesters:
                async with click.in_time():
                    await self._eligibility.require_approver(click.actor.id, seen)
            return seen

    async def edit(self, click: Click, seen: Proposal, params: JsonObject, rationale: str) -> Proposal:
        """`seen` comes from `editable`. Raises `InvalidInput` for the form to show."""

        async def supersede(old: Case) -> Proposal:
            require_pending(old.proposal, old.tx)
            request = Request(channel=draft.channel, action=draft.action, params=params, supersedes=seen.id)
            # An agent that asks again for the same call then joins the edit, rather than undoing it.
            call = {name: value for name, value in seen.first.statement.items() if name == "call"}
            new = await self._intake.begin(old.tx, click.actor, request, call)
            await old.end(Step.SUPERSEDE, click.actor, Status.SUPERSEDED, "edited", by=new.proposal.id)
            return await self._proposing.freeze(new, draft)

        draft = replace(
            _again(seen, click.actor),
            params=params,
            rationale=rationale,
            drafted_by=Reader(kind="form"),
            note=_first_reason(seen.snapshot),
        )
        draft = self._proposing.settle(draft)
        if seen.task_id and draft.params.get("task_id") != seen.task_id:
            raise InvalidParams({"": "An edit cannot move a change to another task."})
        if canonical(draft.params) == canonical(seen.snapshot.params):
            raise InvalidParams({"": "Nothing was changed. Change a value, or close this form."})
        async with self._clicks.recorded(click):
            # The new card would show the present value of whatever else it changes.
            if added := draft.params.keys() - seen.snapshot.params.keys():
                async with click.in_time():
                    if await self._proposing.hides_task_from(click.actor.id, seen):
                        problem = "You cannot see this task, so you can edit only what the proposal changes."
                        raise InvalidParams(dict.fromkeys(added, problem))
            return await self._custodian.handle(seen.id, supersede)

    async def propose_again(self, click: Click) -> Proposal:
        """The same parameters, against the values as they are now."""

        async def renew(old: Case) -> Proposal:
            if renewal := await old.tx.proposals.renewal_of(seen.id):
                raise Refused(Refusal.ALREADY_RENEWED, f"{seen.id} was already proposed again, as {renewal}.")
            new = await self._intake.begin(old.tx, click.actor, Request(channel=seen.channel, renews=seen.id))
            await adopt_card(old.tx, click)
            await old.tx.send(Parcel(seen.id, Topic.CARD))
            return await self._proposing.freeze(new, self._proposing.settle(_again(seen, click.actor)))

        async with self._clicks.admitted(click) as seen:
            if not seen.can_be_renewed:
                raise Refused(Refusal.NOT_RENEWABLE, proposal=seen)
            async with click.in_time():
                if await self._proposing.hides_task_from(click.actor.id, seen):
                    raise Refused(Refusal.NOT_RENEWABLE, "Only someone who can see the task can do that.")
            try:
                return await self._custodian.handle(seen.id, renew)
            except InvalidInput as error:
                raise Refused(Refusal.NOT_RENEWABLE, str(error)) from error

    async def withdraw(self, click: Click) -> Proposal:
        async def record(case: Case) -> Proposal:
            await adopt_card(case.tx, click)
            return await withdraw(case, click.actor)

        async with self._clicks.admitted(click) as seen:
            if click.actor.id not in seen.snapshot.requesters:
                raise Refused(Refusal.NOT_THE_REQUESTER)
            return await self._custodian.handle(seen.id, record)

    async def withdraw_unseen(self, proposal_id: str, cause: str) -> None:
        """End a proposal whose card cannot be posted, so that nothing waits where nobody can see it."""

        async def record(case: Case) -> None:
            if case.proposal.status is Status.PENDING:
                await case.end(Step.WITHDRAW, RELAINE, Status.WITHDRAWN, cause)
                for person in case.proposal.requesting_people:
                    await case.tx.send(Parcel(proposal_id, Topic.UNDELIVERABLE, person))

        await self._custodian.handle(proposal_id, record)


async def withdraw(case: Case, requester: Actor) -> Proposal:
    if not may_follow(case.proposal.status, Step.WITHDRAW, Status.WITHDRAWN):
        raise Refused(Refusal.NOT_PENDING, proposal=case.proposal)
    return await case.end(Step.WITHDRAW, requester, Status.WITHDRAWN, "by_requester")


def _first_reason(was: Snapshot) -> str | None:
    if was.supersedes:
        return was.note
    is_given = was.rationale and was.drafted_by.kind != "quick"
    return f"Before the edit, the reason given was: {was.rationale}" if is_given else None


def _again(old: Proposal, person: Actor) -> Draft:
    """It stays the first requester's, so that the same rules apply. The person becomes a requester too."""
    was = old.snapshot
    timeout = timedelta(seconds=was.timeout_seconds) if was.timeout_seconds else None
    return Draft(
        action=was.action,
        params=was.params,
        rationale=was.rationale,
        drafted_by=was.drafted_by,
        requester=was.requester,
        channel=was.channel,
        also_requested_by=(*was.requesters, person.id),
        note=was.note,
        source=was.source,
        stated=Stated(was.cost, was.subject, timeout) if was.undeclared else None,
    )
