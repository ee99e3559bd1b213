"""Takes agents' calls in. Asking twice is safe: it leads to the same proposal, never to a second card."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from relaine_bot.actions.undeclared import Stated
from relaine_bot.domain.agents import Agent
from relaine_bot.domain.ids import new_batch_id
from relaine_bot.domain.limits import SHOWN_MAX_BYTES
from relaine_bot.domain.payloads import Batch, Member, Request, Runner
from relaine_bot.domain.proposal import Proposal
from relaine_bot.domain.purchases import normalised_subject
from relaine_bot.domain.reading import Reader
from relaine_bot.domain.refusals import Refusal, Refused
from relaine_bot.domain.states import Status
from relaine_bot.domain.text import shown_bytes
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence.canonical import JsonObject, Label
from relaine_bot.evidence.interceptor import Move
from relaine_bot.evidence.links import Step
from relaine_bot.gate.access import Access
from relaine_bot.gate.custodian import Case, Custodian
from relaine_bot.gate.proposing import Draft, Proposing, TooLargeToShow
from relaine_bot.store.outbox import Parcel, Topic
from relaine_bot.store.transaction import Transaction


@dataclass(frozen=True)
class Call:
    action: str
    params: JsonObject
    rationale: str = ""
    note: str | None = None
    stated: Stated = Stated()  # noqa: RUF009 - it is frozen
    runner: Runner | None = None


@dataclass(frozen=True)
class Key:
    """An idempotency key, with all that was sent under it."""

    text: str
    content: JsonObject

    @classmethod
    def of(cls, header: str | None, content: JsonObject) -> Self | None:
        """The header's standard form is in quotes, which most senders leave out."""
        return cls(header.strip('"'), content) if header else None

    def statement(self, agent: Agent) -> JsonObject:
        return {
            "key": Label.CALL.of({"agent": agent.name, "key": self.text}),
            "content": Label.CALL.of(self.content),
        }


class AgentRequests:
    def __init__(self, custodian: Custodian, access: Access, proposing: Proposing) -> None:
        self._custodian = custodian
        self._access = access
        self._proposing = proposing

    async def receive(self, agent: Agent, text: str, key: Key | None) -> Proposal:
        """Words, to be read in the background like a person's."""

        async def store(tx: Transaction) -> Proposal:
            if known := await self._under_key(tx, agent, key):
                return known[0]
            statement = _statement(agent, {"text": text}, key)
            joined = None if key else await self._identical(tx, statement)
            return joined or (await self._begin(tx, agent, request, statement)).proposal

        request = Request(channel=await self._access.approvals_channel(), text=text)
        return await self._custodian.transact(store)

    async def propose(
        self, agent: Agent, calls: Sequence[Call], key: Key | None, *, title: str | None = None
    ) -> list[Proposal]:
        """All or none. With a title, those that wait for a person share a card."""

        async def store(tx: Transaction) -> list[Proposal]:
            if known := await self._under_key(tx, agent, key):
                return known
            proposals, begun = [], []
            for call, draft in zip(calls, drafts, strict=True):
                case, is_new = await self.freeze(tx, agent, call, draft, key)
                proposals.append(case)
                begun += [case] if is_new else []
            if title is not None:
                await _bundle(tx, agent, title, begun)
            return [case.proposal for case in proposals]

        async def checked(number: int, call: Call) -> Draft:
            try:
                return await self.draft(agent, call)
            except InvalidInput as error:
                if title is None:
                    raise
                raise InvalidInput(f"calls.{number}: {error}") from error

        try:
            drafts = [await checked(number, call) for number, call in enumerate(calls)]
        except InvalidInput:
            # A replay gets its receipt even where the same call would no longer be taken.
            if key and (known := await self._custodian.transact(lambda tx: self._under_key(tx, agent, key))):
                return known
            raise
        if not key and len({Label.CALL.of(_identity(draft)) for draft in drafts}) < len(drafts):
            raise InvalidInput("The batch holds the same call twice.")
        return await self._custodian.transact(store)

    async def draft(self, agent: Agent, call: Call) -> Draft:
        if not agent.may_ask_for(call.action):
            detail = f"This token may ask only for {', '.join(agent.actions)}."
            raise Refused(Refusal.ACTION_FORBIDDEN, detail)
        if call.runner and self._proposing.runs_itself(call.action):
            raise InvalidInput(
                f"{call.action} is an action that Relaine runs. Give yours another name or a prefix."
            )
        draft = Draft(
            action=call.action,
            params=call.params,
            rationale=call.rationale,
            drafted_by=Reader(kind="agent", name=agent.name),
            requester=agent.actor,
            channel=await self._access.approvals_channel(),
            also_requested_by=(agent.owner,) if agent.owner else (),
            note=call.note,
            stated=call.stated,
        )
        return await self._proposing.check(draft, acting_in=None)

    async def recommend(self, tx: Transaction, agent: Agent, call: Call, draft: Draft, key: Key) -> Proposal:
        """A retry that findings ask for. Findings authorise nothing, so no rule allows it."""
        if known := await self._under_key(tx, agent, key):
            return known[0]
        twin = await self._identical(tx, _statement(agent, _identity(draft), None))
        if twin and twin.status is Status.PENDING:
            return twin
        case, _ = await self.freeze(tx, agent, call, replace(draft, needs_person=True), key)
        return case.proposal

    async def freeze(
        self, tx: Transaction, agent: Agent, call: Call, draft: Draft, key: Key | None
    ) -> tuple[Case, bool]:
        """The flag is false where the call joined an open proposal."""
        statement = _statement(agent, _identity(draft), key)
        if not key and (joined := await self._identical(tx, statement)):
            return self._custodian.take_over(tx, joined), False
        request = Request(channel=draft.channel, action=call.action, params=call.params)
        case = await self._begin(tx, agent, request, statement)
        await self._proposing.freeze(case, draft)
        return case, True

    async def _begin(self, tx: Transaction, agent: Agent, request: Request, statement: JsonObject) -> Case:
        return await self._custodian.begin(
            tx, Move(Step.REQUEST, agent.actor, Status.RECEIVED, request, statement)
        )

    async def _under_key(self, tx: Transaction, agent: Agent, key: Key | None) -> list[Proposal]:
        if key is None:
            return []
        statement = key.statement(agent)
        known = [
            (await self._custodian.open(tx, name)).proposal
            for name in await tx.proposals.under_key(statement["key"])
        ]
        if known and known[0].first.statement["content"] != statement["content"]:
            raise Refused(
                Refusal.KEY_REUSED,
                "That Idempotency-Key was already used with other content.",
                proposal=known[0],
            )
        return known

    async def _identical(self, tx: Transaction, statement: JsonObject) -> Proposal | None:
        name = await tx.proposals.open_call(statement["call"])
        return (await self._custodian.open(tx, name)).proposal if name else None


def _identity(draft: Draft) -> JsonObject:
    """What makes two calls the same. A model words its rationale differently each time."""
    stated = draft.stated or Stated()
    return {
        "action": draft.action,
        "params": draft.params,
        "cost": str(stated.cost or ""),
        "subject": normalised_subject(stated.subject or ""),
    }


def _statement(agent: Agent, identity: JsonObject, key: Key | None) -> JsonObject:
    return {"call": Label.CALL.of(identity | {"agent": agent.name})} | (key.statement(agent) if key else {})


async def _bundle(tx: Transaction, agent: Agent, title: str, cases: list[Case]) -> None:
    subjects = [case.proposal.snapshot.subject for case in cases if case.proposal.snapshot.subject]
    if len(set(subjects)) < len(subjects):
        raise InvalidInput("The batch buys one subject twice. A repeat needs a proposal of its own.")
    waiting = [
        case
        for case in cases
        if case.proposal.status is Status.PENDING and not case.proposal.snapshot.repeat_of
    ]
    # A change to a private task is posted in that task's channel, and so keeps its own card.
    members = [case for case in waiting if case.proposal.channel == waiting[0].proposal.channel]
    snapshots = [case.proposal.snapshot for case in members]
    if (
        sum(shown_bytes(item.params | {"": item.before}, item.rationale) for item in snapshots)
        > SHOWN_MAX_BYTES
    ):
        raise TooLargeToShow
    listed = (
        Member(proposal_id=case.proposal.id, fingerprint=case.proposal.reference.fingerprint)
        for case in members
    )
    batch = Batch(id=new_batch_id(), title=title, members=tuple(listed))
    for case in members:
        await case.advance(Move(Step.BATCH, agent.actor, Status.PENDING, batch, {"batch": batch.id}))
        await tx.outbox.forget(case.proposal.id)
    if members:
        await tx.send(Parcel(batch.id, Topic.APPROVERS))
