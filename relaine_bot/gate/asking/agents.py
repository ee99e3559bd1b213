"""Takes agents' calls in. Asking twice is safe: it leads to the same proposal, never to a second card."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from relaine_bot.actions.questions import ASK, OUR_PREFIX
from relaine_bot.actions.undeclared import Stated
from relaine_bot.client.wire import UPGRADE, key_name
from relaine_bot.domain import (
    Agent,
    Context,
    Proposal,
    Reader,
    Refusal,
    Refused,
    Request,
    Runner,
    Status,
    may_follow,
)
from relaine_bot.domain.hidden import NOTHING, Hidden, Place, blanked, spelt
from relaine_bot.domain.limits import FINDINGS_PER_PROPOSAL
from relaine_bot.domain.payloads import Remark
from relaine_bot.domain.purchases import normalised_subject
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import JsonObject, Label, Move, Step
from relaine_bot.evidence.exact import bytes_by_value, exact
from relaine_bot.evidence.parcels import BrokenParcel
from relaine_bot.gate.access import Access
from relaine_bot.gate.asking.batching import put_on_one_card
from relaine_bot.gate.asking.freezing import Checked, Draft, Freezer
from relaine_bot.gate.asking.paths import unpacked
from relaine_bot.gate.asking.revising import withdraw
from relaine_bot.gate.asking.secret_words import refuse_secrets
from relaine_bot.gate.clicks import require_words
from relaine_bot.gate.pausing import in_force
from relaine_bot.gate.reported_faults import record_fault
from relaine_bot.gate.running.steps import claim
from relaine_bot.ledger import AnyStep, Entries, Ledger, Moment, Transaction
from relaine_bot.policy.rulebook import Rulebook
from relaine_bot.policy.visibility import require_own


@dataclass(frozen=True)
class Call:
    action: str
    params: JsonObject
    rationale: str = ""
    note: str | None = None
    stated: Stated = Stated()  # noqa: RUF009 - it is frozen
    runner: Runner | None = None
    # If not, its sender would run the markers of hidden values.
    reads_v2: bool = True
    on_behalf_of: str | None = None
    is_question: bool = False
    is_review: bool = False
    # As it travelled, and yet to be verified. Its payload takes the place of `params`.
    parcel: JsonObject | None = None


@dataclass(frozen=True)
class Key:
    """An idempotency key, with all that was sent under it."""

    text: str
    content: JsonObject

    @classmethod
    def of(cls, header: str | None, content: JsonObject) -> Self | None:
        """The header's standard form is in quotes, which most senders leave out."""
        return cls(header.strip('"'), content) if header else None

    def hidden(self, places: Sequence[Sequence[Place]]) -> list[Hidden]:
        """What each of its calls holds in those places."""
        calls = self.content.get("calls", [self.content])
        return [Hidden.of(call.get("params", {}), at) for call, at in zip(calls, places, strict=False)]

    def without(self, hidden: Sequence[Hidden]) -> Self:
        """Its hash is exported, and would let guesses at a hidden value be tried."""
        if not any(hidden):
            return self
        calls = zip(self.content.get("calls", [self.content]), hidden, strict=False)
        params = [blanked(call["params"], own.places) for call, own in calls]
        return replace(
            self, content={"params": params, "all": Hidden.joined(hidden).scrubbed(_words(self.content))}
        )

    def name(self, agent: Agent) -> str:
        return key_name(agent.name, self.text)

    def statement(self, agent: Agent) -> JsonObject:
        # A step that is replayed from a workflow's store may have had its values respelled there.
        return {"key": self.name(agent), "content": Label.CALL.digest(bytes_by_value(self.content))}


class AgentRequests:
    def __init__(self, ledger: Ledger, access: Access, freezer: Freezer) -> None:
        self._ledger = ledger
        self._access = access
        self._freezer = freezer

    async def receive(
        self, agent: Agent, text: str, key: Key | None, on_behalf_of: str | None = None
    ) -> Proposal:
        """Words, to be read in the background like a person's."""

        async def store(tx: Transaction) -> Proposal:
            if known := await self._under_key(tx, agent, key):
                return known[0]
            named = _naming(on_behalf_of)
            statement = _statement(agent, {"text": text} | named, key) | named
            in_v1 = self._ledger.rulebook.has_agent_run_actions
            return (await self._begin(tx, agent, request, statement, in_v1=in_v1))[0]

        refuse_secrets(text, self._ledger.rulebook, Context(self._ledger.clock()))
        request = Request(channel=await self._access.approvals_channel(), text=text)
        return await self._ledger.write(store)

    async def propose(
        self, agent: Agent, calls: Sequence[Call], key: Key | None, *, title: str | None = None
    ) -> list[Proposal]:
        """All or none. With a title, those that wait for a person share a card."""

        async def store(tx: Transaction) -> list[Proposal]:
            if known := await self._under_key(tx, agent, key):
                return known
            made = [
                await self._freeze(tx, agent, *pair, kept_key) for pair in zip(calls, checked, strict=True)
            ]
            if title is None:
                return [proposal for proposal, _ in made]
            begun = [proposal for proposal, is_new in made if is_new]
            bundled = await put_on_one_card(self._ledger, tx, agent.actor, title, begun)
            return [bundled.get(proposal.id, proposal) for proposal, _ in made]

        async def replayed() -> list[Proposal]:
            return await self._ledger.write(lambda tx: self._under_key(tx, agent, key)) if key else []

        checked: list[Checked] = []
        try:
            for call in calls:
                checked.append(await self._check(agent, call))
            if any(item.lacks_preview for item in checked):
                if known := await replayed():
                    return known
                found, checked = await self._freezer.each_previewed(checked), []
                for item in found:
                    if isinstance(item, InvalidInput):
                        raise item
                    checked.append(item)
        except BrokenParcel as fault:
            if known := await replayed():
                return known
            place = "" if title is None else f"calls.{len(checked)}: "
            raise await self._recorded(agent, call.action, fault, place) from fault
        except InvalidInput as error:
            # A replay gets its receipt even where the same call would no longer be taken.
            if known := await replayed():
                return known
            if title is None:
                raise
            raise InvalidInput(f"calls.{len(checked)}: {error}") from error
        drafts = [item.draft for item in checked]
        if not key and _holds_a_call_twice(drafts):
            raise InvalidInput("The batch holds the same call twice.")
        kept_key = key and key.without(key.hidden([it.hidden.places for it in drafts]))
        if title and (hidden := Hidden.joined(it.hidden for it in drafts)):
            title = hidden.scrubbed(title)
            checked = [replace(item, draft=item.draft.without(hidden)) for item in checked]
        return await self._ledger.write(store)

    async def propose_and_claim(
        self, agent: Agent, call: Call, nonce: str, *, ask_nobody: bool = False
    ) -> tuple[Proposal, Hidden | None]:
        """One commit for a new call that a rule or a grant allows. Any other is only proposed, with None."""

        async def store(tx: Transaction) -> tuple[Proposal, bool]:
            made, is_new = await self._freeze(tx, agent, call, checked, None, take)
            if is_unwanted and not made.grant_use:
                raise needs_person
            return made, is_new

        try:
            checked = await self._check(agent, replace(call, runner="agent"))
        except BrokenParcel as fault:
            raise await self._recorded(agent, call.action, fault) from fault
        is_unwanted = ask_nobody and checked.ruling.effect == "review"
        needs_person = InvalidInput(f"A person must decide {call.action}, and ask_nobody was set.")
        if is_unwanted and checked.doubted_grants is None:
            raise needs_person
        take = claim(agent.actor, {"nonce": nonce})
        made, is_new = await self._ledger.write(store)
        return made, checked.draft.hidden if is_new and made.status is Status.EXECUTING else None

    async def inspect(
        self,
        agent: Agent,
        proposal_id: str,
        findings: Remark,
        stated: Stated | None = None,
        *,
        reads_v2: bool = True,
    ) -> tuple[Proposal, Proposal | None]:
        """Returns the proposal, and the retry that the findings recommend. No rule allows that."""

        async def record(tx: Transaction) -> tuple[Proposal, Proposal | None]:
            proposal = await self._ledger.apply(seen.id, partial(_inspect, agent, findings), within=tx)
            if retry is None:
                return proposal, None
            # The same findings again must not put up another card for a retry already bought or refused.
            priced = _terms(stated) if stated and stated.cost else {}
            hidden = retry[1].draft.hidden
            content = priced | {"params": retry[0].params} if hidden else priced
            key = Key(f"{seen.id}\n{proposal.remarks.index(findings)}", content)
            if known := await self._under_key(tx, agent, key):
                return proposal, known[0]
            twin = await self._identical(tx, _statement(agent, _identity(retry[1].draft), None), hidden)
            if twin and twin.status is Status.PENDING:
                return proposal, twin
            made, _ = await self._freeze(tx, agent, *retry, key.without(key.hidden([hidden.places])))
            return proposal, made

        seen, retry = require_own(agent, await self._ledger.get(proposal_id)), None
        require_words(seen)
        if seen.is_question or not (seen.frozen and may_follow(seen.status, Step.INSPECT, seen.status)):
            raise Refused(Refusal.NOT_RUN, proposal=seen)
        if (params := findings.retry_params) is not None:
            terms = Stated.kept_from(seen.snapshot, params, stated)
            call = Call(
                seen.snapshot.action,
                params,
                f"A retry of {seen.id}.",
                stated=terms,
                reads_v2=reads_v2,
                on_behalf_of=seen.on_behalf_of,
            )
            retry = call, await self._freezer.previewed(await self._check(agent, call, needs_person=True))
        given = retry[1].draft.hidden if retry else NOTHING
        if known := Hidden.joined([given, await self._ledger.hidden_values(seen.snapshot) or NOTHING]):
            findings = Remark(
                text=known.scrubbed(findings.text), retry_params=params and blanked(params, given.places)
            )
        return await self._ledger.write(record)

    async def withdraw(self, agent: Agent, proposal_id: str) -> Proposal:
        return await self._ledger.apply(proposal_id, partial(_withdraw, agent))

    async def _recorded(self, agent: Agent, action: str, fault: BrokenParcel, place: str = "") -> Refused:
        last = fault.verified[-1].hash if fault.verified else None
        await self._ledger.write(
            lambda tx: record_fault(tx, agent, fault.flaw, fault.position, fault.by, last, action)
        )
        return Refused(Refusal.BROKEN_PARCEL, f"{place}{fault}")

    async def _check(self, agent: Agent, call: Call, *, needs_person: bool = False) -> Checked:
        if not agent.may_ask_for(call.action):
            detail = f"This token may ask only for {', '.join(agent.actions)}."
            raise Refused(Refusal.ACTION_FORBIDDEN, detail)
        _require_usable_name(call, self._ledger.rulebook)
        if call.runner and self._ledger.rulebook.action(call.action).runner != "agent":
            raise InvalidInput(
                f"{call.action} is an action that Relaine runs. Give yours another name or a prefix."
            )
        params, path = (
            (call.params, None) if call.parcel is None else await unpacked(self._ledger, call.parcel)
        )
        draft = Draft(
            action=call.action,
            params=params,
            path=path,
            rationale=call.rationale,
            drafted_by=Reader(kind="agent", name=agent.name),
            requester=agent.actor,
            channel=await self._access.approvals_channel(),
            also_requested_by=(agent.owner,) if agent.owner else (),
            on_behalf_of=call.on_behalf_of,
            note=call.note,
            stated=call.stated,
            needs_person=needs_person or call.is_question,
            is_question=call.is_question,
            is_review=call.is_review,
            reads_v2=call.reads_v2,
        )
        checked = await self._freezer.check(draft)
        if checked.draft.hidden and checked.action.runner == "agent" and not call.reads_v2:
            name = spelt(checked.draft.hidden.places[0])
            raise InvalidInput(f"The operator hides {name}, and this client would run its hash. {UPGRADE}")
        return checked

    async def _freeze(
        self, tx: Transaction, agent: Agent, call: Call, checked: Checked, key: Key | None, *then: AnyStep
    ) -> tuple[Proposal, bool]:
        if call.is_review and (known := await self._same_review(tx, agent, checked.draft)):
            return known, False
        hidden = checked.draft.hidden
        params = None if checked.draft.path else hidden.concealed(call.params)
        request = Request(channel=checked.draft.channel, action=call.action, params=params)
        statement = _statement(agent, _identity(checked.draft), key)
        return await self._begin(
            tx, agent, request, statement, *checked.steps, *then, hidden=hidden, in_v1=checked.in_v1
        )

    async def _begin(
        self,
        tx: Transaction,
        agent: Agent,
        request: Request,
        statement: JsonObject,
        *steps: AnyStep,
        hidden: Hidden = NOTHING,
        in_v1: bool,
    ) -> tuple[Proposal, bool]:
        """The flag is false where the call joined an open proposal."""
        if "key" not in statement and (joined := await self._identical(tx, statement, hidden)):
            return joined, False
        for pause in in_force(self._ledger.writer):
            # An agent that was paused by name may be running away, so it piles up no cards and no approvals.
            if pause.agent and pause.covers(request.action or "", agent.name):
                raise Refused(Refusal.PAUSED, pause.explanation)
        move = Move(Step.REQUEST, agent.actor, Status.RECEIVED, request, statement)
        return await self._ledger.begin(move, *steps, within=tx, in_v1=in_v1), True

    async def _same_review(self, tx: Transaction, agent: Agent, draft: Draft) -> Proposal | None:
        """One that a person has decided, so that an agent which was away meanwhile learns what they said."""
        for name in tx.memory.holders(draft.path.marks) if draft.path else ():
            known = await self._ledger.apply(name, within=tx)
            path = known.frozen.path if known.frozen and known.agent == agent.name else None
            if path and draft.path and path.head == draft.path.head:
                return known
        return None

    async def _under_key(self, tx: Transaction, agent: Agent, key: Key | None) -> list[Proposal]:
        if key is None:
            return []
        names = await tx.proposals.under_key(key.name(agent))
        known = [await self._ledger.apply(name, within=tx) for name in names]
        # The key stays used, and neither what was sent under it nor its result can be given again.
        for proposal in known:
            require_words(proposal)
        if known and not await self._was_sent_under(tx, agent, key, known):
            detail = "That Idempotency-Key was already used with other content."
            raise Refused(Refusal.KEY_REUSED, detail, proposal=known[0])
        return known

    async def _was_sent_under(self, tx: Transaction, agent: Agent, key: Key, known: list[Proposal]) -> bool:
        """By what was hidden then. Once a hidden value has been erased, any other passes for it."""
        given = key.hidden([(it.frozen and it.frozen.hidden) or () for it in known])
        for proposal, own in zip(known, given, strict=False):
            kept = await self._ledger.hidden_values(proposal.frozen, within=tx)
            if kept and not kept.includes(own):
                return False
        return bool(known[0].hashes["content"] == key.without(given).statement(agent)["content"])

    async def _identical(self, tx: Transaction, statement: JsonObject, hidden: Hidden) -> Proposal | None:
        """Not one that waits for people whom the rules have since taken away."""
        for name in await tx.proposals.open_calls(statement["call"]):
            known = await self._ledger.apply(name, within=tx)
            # The first release kept no spelling, so a proposal of its own fits any.
            if known.hashes.get("spelling", statement["spelling"]) != statement["spelling"]:
                continue
            kept = await self._ledger.hidden_values(known.frozen, within=tx)
            if kept is None or not kept.includes(hidden):
                continue
            if known.status is not Status.PENDING or self._access.deciders(known).rule:
                return known
        return None


def _require_usable_name(call: Call, rulebook: Rulebook) -> None:
    """An action that the operator declared keeps its name, even one of Relaine's."""
    name = call.action.casefold()
    if call.is_question and name in rulebook.actions:
        raise InvalidInput(f"Questions need the name {ASK.spec.name}. The operator must rename their action.")
    if not call.is_question and name.startswith(OUR_PREFIX) and name not in rulebook.actions:
        way_on = "Ask a question at /v1/questions." if name == ASK.spec.name else "Choose another."
        raise InvalidInput(f"Action names that begin with {OUR_PREFIX} are Relaine's own. {way_on}")


def _inspect(agent: Agent, findings: Remark, proposal: Proposal, at: Moment) -> Entries:
    require_words(proposal)
    if findings not in proposal.remarks:
        if len(proposal.remarks) >= FINDINGS_PER_PROPOSAL:
            raise InvalidInput(f"A proposal holds at most {FINDINGS_PER_PROPOSAL} findings.")
        yield Move(Step.INSPECT, agent.actor, proposal.status, findings)


def _withdraw(agent: Agent, proposal: Proposal, at: Moment) -> Entries:
    if require_own(agent, proposal).requester != agent.actor:
        raise Refused(Refusal.NOT_THE_REQUESTER, proposal=proposal)
    if proposal.status is not Status.WITHDRAWN:
        yield from withdraw(agent.actor, proposal, at)


def _identity(draft: Draft) -> JsonObject:
    """What makes two calls the same. A model words its rationale differently each time."""
    call: JsonObject = {"action": draft.action, "params": draft.blanked}
    call |= {"parcel": draft.path.head} if draft.path else {}
    call |= {"review": True} if draft.is_review else {}
    return call | _terms(draft.stated or Stated()) | _naming(draft.on_behalf_of)


def _holds_a_call_twice(drafts: Sequence[Draft]) -> bool:
    calls = (exact(it.hidden.revealed(it.params)) + exact(_identity(it)) for it in drafts)
    return len(drafts) > 1 and len(set(calls)) < len(drafts)


def _naming(person: str | None) -> JsonObject:
    return {"on_behalf_of": person} if person else {}


def _words(content: JsonObject) -> JsonObject:
    """All that was sent beside the parameters."""
    calls = [_words(call) for call in content.get("calls", ())]
    return content | {"params": None, "calls": calls}


def _terms(stated: Stated) -> JsonObject:
    return {"cost": str(stated.cost or ""), "subject": normalised_subject(stated.subject or "")}


def _statement(agent: Agent, identity: JsonObject, key: Key | None) -> JsonObject:
    call = identity | {"agent": agent.name}
    hashes = {"call": Label.CALL.digest(bytes_by_value(call)), "spelling": Label.CALL.digest(exact(call))}
    return hashes | (key.statement(agent) if key else {})
