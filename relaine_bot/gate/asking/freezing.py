"""The one way in. Whatever is asked for, and however, its snapshot is worked out here from its parameters."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from functools import partial

from relaine_bot.actions.enrolment import ENROL
from relaine_bot.actions.protocol import Action, Preview, Target, Terms, UnknownTarget
from relaine_bot.actions.questions import ASK
from relaine_bot.actions.reviews import Reviewed
from relaine_bot.actions.undeclared import Stated
from relaine_bot.domain import (
    EVERYONE,
    InvalidParams,
    Proposal,
    Reader,
    Snapshot,
    Status,
    is_person_id,
    shorten,
)
from relaine_bot.domain.grants import OWN_VOTE
from relaine_bot.domain.hidden import NOTHING, Hidden, blanked, spelt
from relaine_bot.domain.limits import RATIONALE_MAX_LENGTH, SHOWN_MAX_BYTES
from relaine_bot.domain.params import DATE_FORMAT, PERSON_FORMAT, ActionSpec
from relaine_bot.domain.paths import STEPS_SHOWN, Path
from relaine_bot.domain.payloads import PREVIEW, Decision
from relaine_bot.domain.people import DirectoryUnavailable, Standing
from relaine_bot.domain.purchases import TIMES_BOUGHT, Purchase
from relaine_bot.domain.text import shown_bytes
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import Actor, JsonObject, Move, Role, Step, timestamp
from relaine_bot.gate.access import Access
from relaine_bot.gate.asking import paths
from relaine_bot.gate.asking.concealing import settled
from relaine_bot.gate.running.grants import Grants, unless_covered
from relaine_bot.gate.running.previewing import Previews, has_preview
from relaine_bot.gate.running.steps import RUN_IF_BUILT_IN
from relaine_bot.ledger import AnyStep, Deposit, Entries, Ledger, Moment, Transaction, WithFacts
from relaine_bot.policy.privacy import Hiding
from relaine_bot.policy.rules import Question, Rule, Ruling, revisers_of
from relaine_bot.reading.dates import note_if_past

# What one step of a path takes in a view, beside its statement.
_STEP_BYTES = 600
_OUT_OF_CUSTODY = (
    "These values cannot be edited, since they would not have come by the path that the rules ask for. "
    "Reject the call, and have its agents make a new parcel."
)
_UNFIT = {
    Standing.DEACTIVATED: "has been deactivated",
    Standing.BOT: "is a bot",
    Standing.OUTSIDER: "is not in this workspace",
}


class NoChange(InvalidInput):
    def __init__(self, target: Target) -> None:
        super().__init__(f"{target.label.capitalize()} is already that way, so there is nothing to approve.")


class TooLargeToShow(InvalidInput):
    def __init__(self) -> None:
        super().__init__(
            f"A person must approve this, and it is too large to show whole in Slack "
            f"(about {SHOWN_MAX_BYTES:,} bytes, with escapes). Send less at a time."
        )


class NowhereToAsk(InvalidInput):
    def __init__(self) -> None:
        super().__init__(
            "Relaine cannot post this card in a channel, and the rules name nobody to send it to. "
            "Ask in a channel, after /invite @Relaine if it is not there yet."
        )


class NotTheirsToRevise(InvalidInput):
    def __init__(self) -> None:
        super().__init__(
            "The rules would not let you, or an earlier editor, ask for this on the same terms as its "
            "requester. Leave it to them, or make a request of your own."
        )


@dataclass(frozen=True)
class Draft:
    action: str
    params: JsonObject
    rationale: str
    drafted_by: Reader
    requester: Actor
    # Where it was asked.
    channel: str
    # Those who count as requesters besides: an agent's owner, an editor.
    also_requested_by: tuple[str, ...] = ()
    on_behalf_of: str | None = None
    note: str | None = None
    source: str | None = None
    stated: Stated | None = None
    # Keeps `allow` rules away from what they might otherwise cover.
    needs_person: bool = False
    is_question: bool = False
    is_review: bool = False
    is_enrolment: bool = False
    # If not, and its sender is to claim it, it could not read a chain in which a grant follows a wait.
    reads_v2: bool = True
    # For an edit or a renewal: what its requesters have been shown already, and which of them is acting.
    earlier: Snapshot | None = None
    reviser: str | None = None
    # The freezer moves them here from `params`, and leaves their markers there.
    hidden: Hidden = NOTHING
    # Of the parcel whose payload `params` is. An edit or a renewal takes its own from `earlier`.
    path: Path | None = None

    @property
    def blanked(self) -> JsonObject:
        """Its parameters, for whatever is worked out from them and must not depend on a salt."""
        return blanked(self.params, self.hidden.places)

    def without(self, hidden: Hidden) -> "Draft":
        """With those values taken out of its asker's words."""
        scrubbed, stated = hidden.scrubbed, self.stated
        stated = stated and replace(stated, subject=scrubbed(stated.subject))
        return replace(self, rationale=scrubbed(self.rationale), note=scrubbed(self.note), stated=stated)

    @property
    def requesters(self) -> tuple[str, ...]:
        return tuple(sorted({self.requester.id, *self.also_requested_by}))

    @property
    def askers(self) -> frozenset[str]:
        return frozenset(filter(None, (*self.requesters, self.on_behalf_of)))


@dataclass(frozen=True)
class Checked:
    """A draft with its values and its channel settled, and what the action and the rules make of it."""

    draft: Draft
    action: Action
    preview: Preview
    ruling: Ruling
    rulebook_hash: str
    lacks_preview: bool
    # Its hidden values, encrypted.
    sealed: str | None
    # None where no grant may cover it. Otherwise those that may not, for want of word from Slack.
    doubted_grants: frozenset[str] | None = None

    @property
    def terms(self) -> Terms:
        return self.action.terms(self.draft.blanked)

    @property
    def in_v1(self) -> bool:
        """An agent is to claim it, and has not shown that it reads more than the first client."""
        draft = self.draft
        is_askers = draft.requester.kind == "agent" and draft.reads_v2
        is_readable = draft.earlier.salt if draft.earlier else is_askers
        return self.action.runner == "agent" and not (is_readable or draft.hidden)

    @property
    def steps(self) -> list[AnyStep]:
        """They take a request to `pending`, or to what a rule decides."""
        if self.lacks_preview:
            raise RuntimeError("A checked draft must go through `Freezer.previewed`.")
        propose, rule = WithFacts(self._look, partial(_propose, self)), partial(_rule, self)
        if self.doubted_grants is not None:
            return unless_covered(propose, self.doubted_grants)
        return [propose] if self.ruling.effect == "review" else [propose, rule, *RUN_IF_BUILT_IN]

    async def _look(self, tx: Transaction, proposal: Proposal, at: Moment) -> list[Purchase]:
        if self.draft.path:
            paths.require_unused(tx, self.draft.path, proposal.request.supersedes)
        subject = self.terms.subject
        return await tx.bought(subject) if subject else []


class Freezer:
    def __init__(self, ledger: Ledger, access: Access) -> None:
        self._ledger = ledger
        self._access = access
        self._previews = Previews()
        self._grants = Grants(ledger, access)

    async def check(self, draft: Draft, *, acting_in: str | None = None) -> Checked:
        """All that precedes the transaction, but for the preview. Raises `InvalidInput`."""
        rulebook = self._ledger.rulebook
        action = ASK if draft.is_question else rulebook.action(draft.action, draft.stated)
        # Nobody could answer what they cannot read.
        hiding = Hiding(None) if draft.is_question else rulebook.hiding(draft.action)
        if (action is ENROL) != draft.is_enrolment:
            raise InvalidInput("A passkey can be proposed only from its own page. Run /relaine passkey.")
        if draft.stated is None and action is not ENROL and action.spec.name not in rulebook.specs:
            raise InvalidInput(f"Relaine has no action named {draft.action}.")
        were_hidden = (draft.earlier and draft.earlier.hidden) or ()
        earlier = await self._ledger.hidden_values(draft.earlier)
        params, hidden = await settled(action, hiding, draft.params, earlier, were_hidden)
        use = self._review_of(action) if draft.is_review else action.spec.name
        path = draft.path and paths.leading_to(draft.path, use, draft.params, params, hidden)
        if draft.earlier and draft.earlier.path and draft.reviser:
            path = paths.revised(
                draft.earlier.path, draft.earlier, draft.params, params, hidden, draft.reviser
            )
        draft = replace(draft, action=action.spec.name, params=params, hidden=hidden, path=path)
        if hidden:
            # A blank in the reason of an editor who never knew a value would confirm a guess at it.
            is_stranger = draft.reviser not in (None, draft.requester.id)
            draft = draft.without(hidden.apart_from(earlier) if earlier and is_stranger else hidden)
            action = rulebook.action(draft.action, draft.stated)

        if draft.is_review:
            action = _reviewed(action, draft)

        preview = await self._ledger.look(partial(action.stored, params))
        if target := preview.target:
            await self._require_sight(draft, preview, target, acting_in)
            if all(params[name] == value for name, value in preview.before.items()):
                raise NoChange(target)
            draft = replace(draft, channel=await self._channel_for(draft, target))
        if action.spec.is_built_in:
            await self._require_fit(_formatted(action.spec, params, PERSON_FORMAT))
        # An agent's note is shown as the agent's, so nothing is added to it.
        if "agent" not in (draft.drafted_by.kind, action.runner):
            draft = await self._noting_the_past(draft, _formatted(action.spec, params, DATE_FORMAT))

        needs_person = draft.needs_person or draft.drafted_by.kind == "model" or draft.earlier is not None
        needs_person |= draft.is_enrolment or draft.is_review
        terms = action.terms(draft.blanked)
        revisers = (*revisers_of(draft.earlier), draft.reviser) if draft.earlier and draft.reviser else ()
        hands = path.hands_for(is_review=draft.is_review) if path else ()
        asked = Question(draft.action, params, draft.requester.id, terms.cost, needs_person, revisers, hands)
        await self._access.learn_groups(draft.reviser or draft.requester.id, draft.action)
        await rulebook.prepare(asked)
        ruling = rulebook.decide(asked)
        if ruling.reason == "groups_unknown":
            raise DirectoryUnavailable
        if ruling.reason == "reviser":
            raise NotTheirsToRevise
        if ruling.reason == "custody" and path and path.edited_by:
            raise InvalidInput(_OUT_OF_CUSTODY)
        if ruling.effect == "review":
            draft = replace(draft, channel=await self._channel_under(ruling.rule, draft, action, target))
        draft = replace(draft, rationale=shorten(draft.rationale, RATIONALE_MAX_LENGTH))
        if ruling.effect == "review" and _size(draft, terms) > SHOWN_MAX_BYTES:
            raise TooLargeToShow
        if ruling.effect == "review" and _reaches_too_few(draft, ruling.rule):
            raise NowhereToAsk
        if draft.on_behalf_of and not (draft.earlier or draft.is_question):
            await self._require_other_approvers(draft, ruling)
        # Nothing is read for someone who may not ask.
        lacks_preview = has_preview(action) and ruling.effect != "deny"
        sealed = self._ledger.vault.seal(hidden) if hidden else None
        has_grants = ruling.effect == "review" and ruling.rule.grant and draft.requester.kind == "agent"
        is_coverable = has_grants and not (needs_person or terms.cost)
        doubted = await self._grants.doubted(draft.requester, draft.action) if is_coverable else None
        return Checked(draft, action, preview, ruling, rulebook.hash, lacks_preview, sealed, doubted)

    def _review_of(self, action: Action) -> str:
        """It leaves the parcel free for a call of that action, and for a review that a rotation calls for."""
        return f"review of {action.spec.name} by {self._ledger.writer.log.trust.current[Role.REVIEW].id}"

    async def previewed(self, checked: Checked) -> Checked:
        """Apart from `check`, since a provider may take longer than Slack waits. Raises `InvalidInput`."""
        if not checked.lacks_preview:
            return checked
        draft = checked.draft
        asker = Actor(kind="person", id=draft.reviser) if draft.reviser else draft.requester
        before = await self._previews.before(checked.action, draft.blanked, draft.hidden, asker)
        size = _size(draft, checked.terms) + shown_bytes(dict(before.get(PREVIEW, ())), "")
        if checked.ruling.effect == "review" and size > SHOWN_MAX_BYTES:
            raise TooLargeToShow
        return replace(checked, preview=Preview(before), lacks_preview=False)

    async def each_previewed(self, checked: Sequence[Checked]) -> list[Checked | InvalidInput]:
        """Side by side. Each is the call, or why it cannot be proposed."""

        async def attempt(call: Checked) -> Checked | InvalidInput:
            try:
                return await self.previewed(call)
            except InvalidInput as error:
                return error

        return await asyncio.gather(*map(attempt, checked))

    async def _require_sight(
        self, draft: Draft, preview: Preview, target: Target, acting_in: str | None
    ) -> None:
        """The card shows its requesters the target's name and values."""
        asker, was = draft.requester, draft.earlier
        if asker.kind == "agent" and target.audience.agent != asker.id:
            raise UnknownTarget(target.label)
        if was is None:
            is_agent = asker.kind == "agent"
            if not (is_agent or await self._access.sees(asker.id, target.audience, acting_in=acting_in)):
                raise UnknownTarget(target.label)
            return
        # Someone can be asked to approve a change to a private thing, and not be able to see the thing.
        news = [name for name, value in preview.before.items() if (name, value) not in was.before.items()]
        if not news and target.name == was.target:
            return
        for person in filter(is_person_id, dict.fromkeys([draft.reviser or "", *was.requesters])):
            if not await self._access.sees(person, target.audience):
                who = "You" if person == draft.reviser else "Someone who asked for this"
                problem = f"{who} cannot see this {target.kind}, and the new card would show more of it."
                raise InvalidParams(dict.fromkeys(news or [""], problem))

    async def _require_fit(self, people: dict[str, str]) -> None:
        """It guards nothing but good sense, so it does not hold a request back while Slack is away."""
        for name, user in people.items():
            with suppress(DirectoryUnavailable):
                if unfit := _UNFIT.get((await self._access.directory.person(user)).standing):
                    raise InvalidParams({name: f"The {name} {unfit}. Choose someone else."})

    async def _require_other_approvers(self, draft: Draft, ruling: Ruling) -> None:
        """An agent never sees the card's warning, and would wait for nothing."""
        lacking, quorum = partial(self._access.lacking, ruling, escalated=True), ruling.rule.quorum
        with suppress(DirectoryUnavailable):
            if (short := await lacking(draft.askers)) and not await lacking(draft.requesters):
                raise InvalidInput(
                    f"This is on behalf of {draft.on_behalf_of}, who therefore cannot approve it. "
                    f"That leaves {quorum - short or 'nobody'} who can, and it needs {quorum}. "
                    "An operator can name more approvers, or set self_approval in the rule."
                )

    async def _noting_the_past(self, draft: Draft, days: dict[str, str]) -> Draft:
        """As of the asker's today."""
        asker = draft.reviser or draft.requester.id
        if not days or not is_person_id(asker):
            return draft
        today = self._ledger.clock().astimezone((await self._access.directory.person(asker)).zone).date()
        note = draft.note or ""
        for day in days.values():
            with suppress(ValueError):
                past = note_if_past(date.fromisoformat(day), today)
                note = note if past in note else f"{note} {past}".strip()
        return replace(draft, note=note or None)

    async def _channel_for(self, draft: Draft, target: Target) -> str:
        """The target's name and values must not leave a private channel."""
        home = target.audience.channel or ""
        if home == draft.channel or home in await self._access.directory.public_channels():
            return draft.channel
        return await self._access.open_channel(home)

    async def _channel_under(self, rule: Rule, draft: Draft, action: Action, target: Target | None) -> str:
        """The rule's channel, unless that would carry something out of a private place."""
        access, here = self._access, draft.channel
        # An enrolment, like an agent's call, was asked for in no channel.
        is_persons = draft.requester.kind == "person" and not draft.is_enrolment
        if is_persons and (rule.channel or has_preview(action)):
            # A conversation with Relaine is the requester's alone, and so is no place for a preview.
            here = await access.channel_to_ask_in(here)
        if not rule.channel:
            return here
        origins = [target.audience.channel or ""] if target else []
        if draft.earlier or draft.source or (is_persons and here):
            origins.append(here)
        there = await access.card_channel(rule.channel)
        if not origins or {there, *await access.directory.public_channels()}.issuperset(origins):
            return there
        # The operator chose who reads its preview, which a channel of the requester's own must not undo.
        return "" if has_preview(action) and not await access.is_card_channel(here) else here


def _reviewed(action: Action, draft: Draft) -> Action:
    if action.spec.is_built_in:
        raise InvalidInput(f"{draft.action} is built in. Review a parcel under an action of your own.")
    if draft.hidden:
        name = spelt(draft.hidden.places[0])
        raise InvalidInput(f"The operator hides {name}, and nobody can vouch for what they cannot read.")
    return Reviewed(action)


def _size(draft: Draft, terms: Terms) -> int:
    """Its destination is shown too, and may repeat its values."""
    said = [step.statement for _, step in draft.path.numbered(STEPS_SHOWN)] if draft.path else []
    words = "".join([draft.rationale, terms.destination or "", *said])
    return shown_bytes(draft.params, words) + _STEP_BYTES * len(said)


def _formatted(spec: ActionSpec, params: JsonObject, form: str) -> dict[str, str]:
    names = [name for name, schema in spec.properties.items() if schema.get("format") == form]
    return {name: params[name] for name in names if isinstance(params.get(name), str)}


def _reaches_too_few(draft: Draft, rule: Rule) -> bool:
    """With no channel, a card that is for anyone goes to its requesters alone."""
    if draft.channel or draft.requester.kind != "person" or rule.approvers != (EVERYONE,):
        return False
    return draft.is_enrolment or not rule.self_approval or len(draft.requesters) < rule.quorum


def _propose(checked: Checked, bought: list[Purchase], proposal: Proposal, at: Moment) -> Entries:
    draft, action, target = checked.draft, checked.action, checked.preview.target
    terms, requester = checked.terms, draft.requester
    snapshot = Snapshot(
        installation=at.installation,
        proposal_id=proposal.id,
        channel=draft.channel,
        action=draft.action,
        definition=action.definition,
        params=draft.params,
        before=checked.preview.before | ({TIMES_BOUGHT: len(bought)} if terms.cost else {}),
        target=target.name if target else None,
        rationale=draft.rationale,
        note=draft.note,
        source=draft.source,
        drafted_by=draft.drafted_by,
        requester=requester,
        requesters=draft.requesters,
        on_behalf_of=draft.on_behalf_of,
        expires_at=timestamp(at.now + checked.ruling.rule.expires_after),
        runner=action.runner,
        destination=terms.destination,
        agent=requester.id if action.runner == "agent" and requester.kind == "agent" else terms.agent,
        timeout_seconds=terms.timeout.total_seconds() if terms.timeout else None,
        cost=terms.cost,
        subject=terms.subject,
        undeclared=terms.undeclared or None,
        renews=proposal.request.renews,
        supersedes=proposal.request.supersedes,
        repeat_of=bought[-1].proposal_id if bought else None,
        hidden=draft.hidden.places or None,
        path=draft.path,
    )
    statement: JsonObject = {"action": draft.action} | ({"task_id": target.number} if target else {})
    status = Status.PENDING if checked.ruling.effect == "review" else Status.RECEIVED
    is_unreadable = action.runner == "agent" and not draft.reads_v2
    if status is Status.PENDING and not snapshot.needs_person and (draft.needs_person or is_unreadable):
        statement[OWN_VOTE] = True
    yield Move(Step.PROPOSE, draft.drafted_by.actor, status, snapshot, statement)
    if checked.sealed:
        yield Deposit(checked.sealed)


def _rule(checked: Checked, proposal: Proposal, at: Moment) -> Entries:
    ruling = checked.ruling
    allows = ruling.effect == "allow"
    decision = Decision(decision="allow" if allows else "deny", fingerprint=proposal.reference.fingerprint)
    statement = decision.to_json() | {"rulebook": checked.rulebook_hash, "rule": ruling.rule.hash}
    if not allows:
        lacks_person = ruling.reason == "no_rule" and ruling.passed_over
        statement["reason"] = "needs_person" if lacks_person else ruling.reason
    actor = Actor(kind="rule", id=str(ruling.number or "default"))
    yield Move(Step.RULE, actor, Status.APPROVED if allows else Status.DENIED, decision, statement)
