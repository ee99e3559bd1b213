"""Editing, withdrawing and proposing again. A snapshot never changes, and a new one has no votes."""

from dataclasses import replace
from functools import partial

from relaine_bot.actions.undeclared import Stated
from relaine_bot.domain import InvalidParams, Proposal, Reader, Refusal, Refused, Request, Snapshot
from relaine_bot.domain.states import Status, may_follow
from relaine_bot.errors import InvalidInput, RelaineError
from relaine_bot.evidence import RELAINE, Actor, JsonObject, Step
from relaine_bot.evidence.exact import changed_names
from relaine_bot.gate.access import Access
from relaine_bot.gate.asking.batching import put_on_one_card
from relaine_bot.gate.asking.freezing import Checked, Draft, Freezer
from relaine_bot.gate.asking.people import Intake
from relaine_bot.gate.clicks import Click, Clicks, adopt_card, require_call, require_pending, require_words
from relaine_bot.ledger import Entries, Ledger, Moment, Transaction, ending
from relaine_bot.store.outbox import Letter, Topic

_ONLY_THE_AGENT_CAN_PRICE = (
    "The agent stated this call's cost, and only it can say what other values cost. Reject it with a reason."
)


class TooFewApprovers(RelaineError):
    """The new proposal could not reach its quorum, as the old one could. The person may go on regardless."""

    def __init__(self, old: Proposal, reviser: str, quorum: int, able: int, *, is_the_cause: bool) -> None:
        super().__init__(f"The new proposal would need {quorum} to approve, and {able} could.")
        self.old, self.reviser, self.quorum, self.able = old, reviser, quorum, able
        # Whether it is so because the reviser, an approver, would count as a requester.
        self.is_the_cause = is_the_cause


class Revising:
    def __init__(
        self, ledger: Ledger, access: Access, clicks: Clicks, freezer: Freezer, intake: Intake
    ) -> None:
        self._ledger = ledger
        self._access = access
        self._clicks = clicks
        self._freezer = freezer
        self._intake = intake

    async def editable(self, click: Click) -> Proposal:
        """The proposal, if this person may edit it now."""
        async with self._clicks.admitted(click) as seen:
            require_call(seen)
            require_pending(seen)
            if click.actor.id not in seen.snapshot.requesters:
                await self._clicks.require_decider(click, seen)
            if seen.snapshot.has_stated_price:
                raise Refused(Refusal.INVALID, _ONLY_THE_AGENT_CAN_PRICE)
            return seen

    async def edit(
        self, click: Click, seen: Proposal, params: JsonObject, rationale: str, *, warn_first: bool = False
    ) -> Proposal:
        """`seen` comes from `editable`. Raises `InvalidInput`, and `TooFewApprovers` if it is to warn."""

        async def supersede(tx: Transaction) -> Proposal:
            # An agent that asks again for the same call then joins the edit, rather than undoing it.
            call = {name: value for name, value in seen.hashes.items() if name != "content"}
            new = await self._intake.begin(tx, click.actor, request, checked, **call)
            await self._ledger.apply(seen.id, partial(_supersede, click.actor, new.id), within=tx)
            return new

        was, spec = seen.snapshot, self._ledger.rulebook.action(seen.snapshot.action).spec
        if spec.target and params.get(spec.target) != was.params[spec.target]:
            raise InvalidParams({"": f"An edit cannot move a change to another {was.runner}."})
        async with self._clicks.recorded(click):
            async with click.in_time():
                draft = await self._again(was, click.actor, params)
                # An agent's note may say where it will run the call, which no edit changes.
                note = was.own_note if was.runner == "agent" else None
                edited = replace(draft, rationale=rationale, drafted_by=Reader(kind="form"), note=note)
                checked = await self._freezer.check(edited)
                if not changed_names(was.params, checked.draft.params):
                    raise InvalidParams({"": "Nothing was changed. Change a value, or close this form."})
                if warn_first:
                    await self._require_enough(seen, click.actor.id, checked)
            checked = await self._freezer.previewed(checked)
            params = checked.draft.hidden.concealed(params)
            request = Request(channel=draft.channel, action=draft.action, params=params, supersedes=seen.id)
            return await self._ledger.write(supersede)

    async def propose_again(self, click: Click, *, warn_first: bool = False) -> Proposal:
        """The same parameters, against the values as they are now. It warns as `edit` does."""
        async with self._clicks.admitted(click) as seen:
            [again] = await self._previewed([await self._check_again(click, seen, warn_first)])
            return await self._ledger.write(partial(self._renew, click, again))

    async def propose_batch_again(self, click: Click, *, warn_first: bool = False) -> list[Proposal]:
        """Each of its calls that can be, on one new card. Raises `TooFewApprovers`."""

        async def renew(tx: Transaction) -> list[Proposal]:
            begun = [await self._renew(click, each, tx) for each in again]
            bundled = await put_on_one_card(self._ledger, tx, click.actor, bundle.title, begun)
            return [bundled.get(proposal.id, proposal) for proposal in begun]

        async with self._clicks.admitted_to_batch(click) as bundle:
            async with self._ledger.read() as tables:
                left = [it for it in bundle.renewable if not await tables.proposals.renewal_of(it.id)]
            again, refused = [], Refused(Refusal.ALREADY_RENEWED, "No call is left to propose again.")
            for seen in left:
                try:
                    again.append(await self._check_again(click, seen, warn_first))
                except Refused as error:
                    if (refused := error).reason is not Refusal.NOT_RENEWABLE:
                        raise
            if not again:
                raise refused
            again = await self._previewed(again)
            return await self._ledger.write(renew)

    async def withdraw(self, click: Click) -> Proposal:
        async with self._clicks.admitted(click) as seen:
            # An agent may withdraw its call, and lends no more than that to the person whom it names.
            if click.actor.id not in seen.snapshot.askers:
                raise Refused(Refusal.NOT_THE_REQUESTER)
            return await self._clicks.apply(click, partial(withdraw, click.actor))

    async def withdraw_unseen(self, proposal_id: str, cause: str) -> None:
        """End a proposal whose card cannot be posted, so that nothing waits where nobody can see it."""
        await self._ledger.apply(proposal_id, partial(_withdraw_unseen, cause))

    async def _check_again(self, click: Click, seen: Proposal, warn_first: bool) -> tuple[Request, Checked]:
        if seen.snapshot.hidden and not seen.is_open:
            raise Refused(
                Refusal.NOT_RENEWABLE, "Its hidden values were erased when it ended. Ask for it afresh."
            )
        if not seen.can_be_renewed:
            raise Refused(Refusal.NOT_RENEWABLE, proposal=seen)
        try:
            async with click.in_time():
                draft = await self._again(seen.snapshot, click.actor, seen.snapshot.params)
                checked = await self._freezer.check(draft)
                target = checked.preview.target
                if target and not await self._access.sees(click.actor.id, target.audience):
                    raise InvalidInput(f"Only someone who can see the {target.kind} can do that.")
                if warn_first:
                    await self._require_enough(seen, click.actor.id, checked)
        except InvalidInput as error:
            raise Refused(Refusal.NOT_RENEWABLE, str(error)) from error
        return Request(channel=draft.channel, renews=seen.id), checked

    async def _previewed(self, again: list[tuple[Request, Checked]]) -> list[tuple[Request, Checked]]:
        """Those whose previews can be read. The others can be proposed again later."""
        found = await self._freezer.each_previewed([checked for _, checked in again])
        pairs = zip((request for request, _ in again), found, strict=True)
        if not (read := [(request, it) for request, it in pairs if isinstance(it, Checked)]):
            raise Refused(Refusal.NOT_RENEWABLE, str(found[0]))
        return read

    async def _renew(self, click: Click, again: tuple[Request, Checked], tx: Transaction) -> Proposal:
        request, checked = again
        seen = await self._ledger.apply(str(request.renews), _redraw, within=tx)
        require_words(seen)
        if renewal := await tx.proposals.renewal_of(seen.id):
            raise Refused(Refusal.ALREADY_RENEWED, f"{seen.id} was already proposed again, as {renewal}.")
        await adopt_card(tx, click)
        if seen.batch and await tx.cards.places(seen.id):
            await tx.send(Letter(seen.id, Topic.CARD))
        return await self._intake.begin(tx, click.actor, request, checked)

    async def _require_enough(self, old: Proposal, reviser: str, new: Checked) -> None:
        was, ruling = old.snapshot, new.ruling
        lacking = await self._access.lacking(ruling, new.draft.askers)
        before = self._ledger.rulebook.decide_again(was, needs_person=True)
        if lacking > await self._access.lacking(before, was.askers):
            quorum = ruling.rule.quorum
            is_the_cause = lacking > await self._access.lacking(ruling, was.askers)
            raise TooFewApprovers(old, reviser, quorum, quorum - lacking, is_the_cause=is_the_cause)

    async def _again(self, was: Snapshot, person: Actor, params: JsonObject) -> Draft:
        """It stays the first requester's, so the same rules apply. The person becomes a requester too."""
        is_agents = was.requester.kind == "agent"
        return Draft(
            action=was.action,
            params=params,
            rationale=was.rationale,
            drafted_by=was.drafted_by,
            requester=was.requester,
            channel=was.channel if is_agents else await self._access.channel_to_ask_in(was.channel),
            also_requested_by=(*was.requesters, person.id),
            on_behalf_of=was.on_behalf_of,
            note=was.own_note,
            source=was.source,
            stated=Stated.kept_from(was, params) if was.undeclared else None,
            is_review=was.is_review,
            earlier=was,
            reviser=person.id,
        )


def withdraw(requester: Actor, proposal: Proposal, at: Moment) -> Entries:
    if not may_follow(proposal.status, Step.WITHDRAW, Status.WITHDRAWN):
        raise Refused(Refusal.NOT_PENDING, proposal=proposal)
    yield ending(Step.WITHDRAW, requester, Status.WITHDRAWN, "by_requester")


def _withdraw_unseen(cause: str, proposal: Proposal, at: Moment) -> Entries:
    if proposal.status is Status.PENDING:
        yield ending(Step.WITHDRAW, RELAINE, Status.WITHDRAWN, cause)
        yield from (Letter(proposal.id, Topic.UNDELIVERABLE, person) for person in proposal.requesting_people)


def _supersede(editor: Actor, edit_id: str, proposal: Proposal, at: Moment) -> Entries:
    require_pending(proposal, at.now)
    yield ending(Step.SUPERSEDE, editor, Status.SUPERSEDED, "edited", by=edit_id)


def _redraw(proposal: Proposal, at: Moment) -> Entries:
    yield Letter(proposal.card_id, Topic.CARD)
