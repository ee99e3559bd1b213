"""Takes requests in. A request is stored before anyone is told that it was received."""

from datetime import timedelta

from relaine_bot.custody.canonical import Unrepresentable, timestamp
from relaine_bot.custody.faults import BrokenLog
from relaine_bot.custody.interceptor import Move
from relaine_bot.custody.links import RELAINE, Actor, Step
from relaine_bot.domain.limits import REQUEST_MAX_LENGTH
from relaine_bot.domain.payloads import Ending, Request
from relaine_bot.domain.people import DirectoryUnavailable
from relaine_bot.domain.proposal import Proposal
from relaine_bot.domain.refusals import Refusal, Refused
from relaine_bot.domain.states import RENEWABLE, Status
from relaine_bot.errors import InvalidInput
from relaine_bot.gate.clicks import Click, Clicks, adopt_card
from relaine_bot.gate.custodian import Case, Custodian
from relaine_bot.gate.proposing import Draft, Proposing
from relaine_bot.store.outbox import Parcel, Topic
from relaine_bot.store.transaction import EventKind, Transaction
from relaine_bot.store.writing import Store


class Intake:
    def __init__(
        self,
        store: Store,
        custodian: Custodian,
        clicks: Clicks,
        proposing: Proposing,
        *,
        requests_per_minute: int,
    ) -> None:
        self._store = store
        self._custodian = custodian
        self._clicks = clicks
        self._proposing = proposing
        self._requests_per_minute = requests_per_minute

    async def receive(self, actor: Actor, channel: str, text: str) -> Proposal:
        """Store the words, to be read in the background. Raises `Refused`, which has then been recorded."""
        try:
            if len(text) > REQUEST_MAX_LENGTH:
                detail = f"That request has {len(text):,} characters; the limit is {REQUEST_MAX_LENGTH:,}."
                raise Refused(Refusal.TOO_LONG, detail)
            request = Request(channel=channel, text=text)
            return (await self._store.write(lambda tx: self._begin(tx, actor, request))).proposal
        except Refused as refused:
            await self.record_refusal(actor, refused.reason)
            raise

    async def record_refusal(self, actor: Actor, reason: Refusal) -> None:
        await self._store.write(lambda tx: tx.record(EventKind.REFUSAL, actor, reason=reason))

    async def propose_again(self, click: Click) -> Proposal:
        """The same parameters as a new proposal, against the values as they are now, with no votes."""
        async with self._clicks.admitted(click) as old:
            if old.status not in RENEWABLE:
                raise Refused(Refusal.NOT_RENEWABLE, proposal=old)
            was = old.snapshot
            draft = Draft(
                was.action, was.params, was.rationale, was.drafted_by, was.channel, was.note, was.requesters
            )
            try:
                draft = await self._proposing.check(draft, click.actor)
                return await self._custodian.handle(old.id, lambda case: self._renew(case, click, draft))
            except DirectoryUnavailable as error:
                raise Refused(Refusal.ELIGIBILITY_UNKNOWN) from error
            except InvalidInput as error:
                raise Refused(Refusal.NOT_RENEWABLE, str(error)) from error

    async def withdraw_unseen(self, proposal_id: str, cause: str) -> None:
        """End a proposal whose card cannot be posted, so that nothing waits where nobody can see it."""

        async def withdraw(case: Case) -> None:
            if case.proposal.status is Status.PENDING:
                ending = Ending(reason=cause)
                await case.advance(Move(Step.WITHDRAW, RELAINE, Status.WITHDRAWN, ending, ending.to_json()))
                await case.tx.send(Parcel(proposal_id, Topic.UNDELIVERABLE, case.proposal.requester.id))

        await self._custodian.handle(proposal_id, withdraw)

    async def _renew(self, old: Case, click: Click, draft: Draft) -> Proposal:
        tx, old_id = old.tx, old.proposal.id
        if renewal := await tx.proposals.renewal_of(old_id):
            raise Refused(Refusal.ALREADY_RENEWED, f"{old_id} was already proposed again, as {renewal}.")
        case = await self._begin(tx, click.actor, Request(channel=draft.channel, renews=old_id))
        await adopt_card(tx, click, old_id)
        await tx.send(Parcel(old_id, Topic.CARD))
        return await self._proposing.freeze(case, draft)

    async def _begin(self, tx: Transaction, actor: Actor, request: Request) -> Case:
        recent = await tx.proposals.count_since(actor.id, timestamp(tx.now - timedelta(minutes=1)))
        if recent >= self._requests_per_minute:
            detail = f"You have reached the limit of {self._requests_per_minute} requests a minute."
            raise Refused(Refusal.TOO_MANY, detail)
        try:
            return await self._custodian.begin(tx, Move(Step.REQUEST, actor, Status.RECEIVED, request))
        except Unrepresentable as error:
            raise Refused(Refusal.UNREADABLE, f"The request's {error}") from error
        except BrokenLog as fault:
            raise Refused(Refusal.HALTED, str(fault)) from fault
