"""Approve similar, which is a vote that also gives a grant, and Revoke."""

from dataclasses import replace
from datetime import timedelta
from functools import partial

from relaine_bot.domain import Proposal, Refusal, Refused, Status
from relaine_bot.domain.grants import Bounds, End, Grant
from relaine_bot.evidence import Actor, Move, Step, timestamp
from relaine_bot.gate.access import Access
from relaine_bot.gate.clicks import Click, Clicks, require_pending
from relaine_bot.gate.deciding.votes import Votes
from relaine_bot.gate.running.grants import Grants, Offer, watch
from relaine_bot.ledger import Entries, EventKind, Ledger, Moment, Transaction
from relaine_bot.ledger.grants import Standing, end_grant
from relaine_bot.ledger.steps import PureStep
from relaine_bot.policy.deciding import Deciders
from relaine_bot.policy.rules import GrantLimits
from relaine_bot.store.outbox import Letter, Topic
from relaine_bot.wording import _


class Granting:
    """Each method raises `Refused`, which has then been recorded."""

    def __init__(self, ledger: Ledger, access: Access, clicks: Clicks, votes: Votes) -> None:
        self.grants = Grants(ledger, access)
        self._ledger = ledger
        self._access = access
        self._clicks = clicks
        self._votes = votes

    async def offer(self, click: Click) -> Offer:
        async with self._clicks.admitted(click) as seen:
            limits, rule = await self._require_giver(click, seen)
            said = {"rule": rule, "self_approval": self._is_self_approved(seen)}
            vote = seen.last.link.model_copy(update={"actor": click.actor, "statement": said})
            would_be = Grant(seen, vote, Bounds(calls=limits.calls, until=vote.at, same=limits.same))
            return Offer(seen, limits, rule, len(await self.grants.waiting(would_be)))

    async def give(self, click: Click, rule: str, *, calls: int, span: timedelta) -> tuple[Grant, int]:
        """Returns it with the number of waiting cards that it approved."""

        async def record(tx: Transaction) -> Grant:
            origin = await self._ledger.apply(seen.id, giving, *then, within=tx)
            if not (grant := Grant.of(origin)):
                raise Refused(Refusal.NOT_GRANTABLE)
            await tx.record(
                EventKind.GRANT, click.actor, proposal_id=origin.id, action=origin.snapshot.action
            )
            await watch(tx, grant)
            await tx.send(Letter(grant.id, Topic.GRANT))
            return grant

        async with self._clicks.admitted(click) as seen:
            await self._require_giver(click, seen)
            vote, *then = await self._votes.approval(click, seen)
            giving = partial(_giving, vote, rule, calls, span)
            grant = await self._ledger.write(record)
        return grant, await self.grants.cover_waiting(grant)

    async def revoke(self, by: Actor, grant_id: str) -> tuple[Standing, bool]:
        """It only takes away, so whoever answers for the agent may too. False where it had been ended."""
        click = Click(by)
        async with self._clicks.recorded(click):
            grant = (await self.grants.get(grant_id)).grant
        origin = grant.origin
        async with self._clicks.admitted(click := replace(click, reference=origin.reference)):
            if by.id != grant.giver and by.id not in origin.snapshot.requesters:
                async with click.in_time():
                    if await self._access.refusal(by.id, origin) not in (None, Refusal.OWN_REQUEST):
                        raise Refused(Refusal.NOT_AN_APPROVER)
            has_ended = await self._ledger.write(lambda tx: end_grant(tx, grant.id, by, End.REVOKED))
        return await self.grants.get(grant_id), has_ended

    async def _require_giver(self, click: Click, seen: Proposal) -> tuple[GrantLimits, str]:
        require_pending(seen)
        await self._clicks.require_decider(click, seen)
        deciders = self._access.deciders(seen)
        if not (deciders.rule and deciders.grant_limits):
            raise Refused(Refusal.NOT_GRANTABLE, _("The rules offer no grant for this call."))
        async with click.in_time():
            if not await self.grants.is_named_by(deciders.rule, click.actor.id):
                detail = _("An escalation lets you decide this card, but not approve similar calls.")
                raise Refused(Refusal.NOT_GRANTABLE, detail)
        return deciders.grant_limits, deciders.rule.hash

    def _is_self_approved(self, seen: Proposal) -> bool:
        rule = self._access.deciders(seen).rule
        return bool(rule and rule.self_approval)


def _giving(
    vote: PureStep, rule: str, calls: int, span: timedelta, proposal: Proposal, at: Moment
) -> Entries:
    deciders = Deciders.of(proposal, at.rulebook, at.now)
    if not (deciders.rule and deciders.rule.hash == rule and (limits := deciders.grant_limits)):
        raise Refused(Refusal.NOT_GRANTABLE, _("Its rule changed while the form was open. Open it again."))
    if not (1 <= calls <= limits.calls and timedelta() < span <= limits.max):
        raise Refused(Refusal.NOT_GRANTABLE, _("That is more than the rule lets anyone grant."))
    bounds = Bounds(calls=calls, until=timestamp(at.now + span), same=limits.same)
    for entry in vote(proposal, at):
        if isinstance(entry, Move) and (entry.step, entry.status) == (Step.REVIEW, Status.APPROVED):
            yield replace(entry, statement=entry.statement | {"grant": bounds.to_json()})
        else:
            yield entry
