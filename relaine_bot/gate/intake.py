"""Takes people's requests in. A request is stored before anyone is told that it was received."""

from datetime import timedelta

from relaine_bot.domain.limits import REQUEST_MAX_LENGTH
from relaine_bot.domain.payloads import Request
from relaine_bot.domain.proposal import Proposal
from relaine_bot.domain.refusals import Refusal, Refused
from relaine_bot.domain.states import Status
from relaine_bot.evidence.canonical import JsonObject, Unrepresentable, timestamp
from relaine_bot.evidence.faults import BrokenLog
from relaine_bot.evidence.interceptor import Move
from relaine_bot.evidence.links import Actor, Step
from relaine_bot.gate.access import Access
from relaine_bot.gate.clicks import Click, Clicks
from relaine_bot.gate.custodian import Case, Custodian
from relaine_bot.gate.proposing import Draft, Proposing
from relaine_bot.store.transaction import EventKind, Transaction
from relaine_bot.store.writing import Store


class Intake:
    def __init__(
        self,
        store: Store,
        custodian: Custodian,
        clicks: Clicks,
        access: Access,
        proposing: Proposing,
        *,
        requests_per_minute: int,
    ) -> None:
        self._store = store
        self._custodian = custodian
        self._clicks = clicks
        self._access = access
        self._proposing = proposing
        self._requests_per_minute = requests_per_minute

    async def receive(self, actor: Actor, channel: str, text: str, *, source: str | None = None) -> Proposal:
        """Store the words, to be read in the background. Raises `Refused`, which has then been recorded."""
        async with self._clicks.recorded(Click(actor)):
            if len(text) > REQUEST_MAX_LENGTH:
                detail = f"That request has {len(text):,} characters; the limit is {REQUEST_MAX_LENGTH:,}."
                raise Refused(Refusal.TOO_LONG, detail)
            request = Request(channel=channel, text=text, source=source)
            return (await self._store.write(lambda tx: self.begin(tx, actor, request))).proposal

    async def submit(self, click: Click, draft: Draft) -> Proposal:
        """A form needs no reading, so it is frozen at once. Raises `InvalidInput` for the form to show."""

        async def freeze(tx: Transaction) -> Proposal:
            return await self._proposing.freeze(await self.begin(tx, click.actor, request), draft)

        request = Request(
            channel=draft.channel, action=draft.action, params=draft.params, source=draft.source
        )
        async with self._clicks.recorded(click):
            async with click.in_time():
                await self._access.member(click.actor)
                draft = await self._proposing.check(draft, acting_in=None)
            return await self._custodian.transact(freeze)

    async def record_refusal(self, actor: Actor, reason: Refusal) -> None:
        await self._store.write(lambda tx: tx.record(EventKind.REFUSAL, actor, reason=reason))

    async def begin(
        self, tx: Transaction, actor: Actor, request: Request, statement: JsonObject | None = None
    ) -> Case:
        recent = await tx.proposals.count_since(actor.id, timestamp(tx.now - timedelta(minutes=1)))
        if recent >= self._requests_per_minute:
            detail = f"You have reached the limit of {self._requests_per_minute} requests a minute."
            raise Refused(Refusal.TOO_MANY, detail)
        try:
            return await self._custodian.begin(
                tx, Move(Step.REQUEST, actor, Status.RECEIVED, request, statement or {})
            )
        except Unrepresentable as error:
            raise Refused(Refusal.UNREADABLE, f"The request's {error}") from error
        except BrokenLog as fault:
            raise Refused(Refusal.HALTED, str(fault)) from fault
