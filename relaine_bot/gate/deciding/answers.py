"""Records a person's answer to a question. The first ends it, and none lets anything run."""

from collections.abc import Collection
from functools import partial

from relaine_bot.domain import Proposal, Refusal, Refused, Status
from relaine_bot.domain.limits import ANSWER_MAX_LENGTH
from relaine_bot.domain.payloads import Reply
from relaine_bot.evidence import Actor, Move, Step
from relaine_bot.gate.access import Access
from relaine_bot.gate.clicks import Click, Clicks, require_pending
from relaine_bot.ledger import Entries, Moment
from relaine_bot.policy.deciding import Deciders


class Answers:
    """Each method raises `Refused`, which has then been recorded."""

    def __init__(self, access: Access, clicks: Clicks) -> None:
        self._access = access
        self._clicks = clicks

    async def answerable(self, click: Click) -> Proposal:
        """The question, if this person may answer it now."""
        async with self._clicks.admitted(click) as seen:
            _require_open_question(seen)
            await self._clicks.require_decider(click, seen)
            return seen

    async def answer(self, click: Click, given: str | int | None) -> Proposal:
        """With the person's words, the place of a choice, or None to decline. It returns once durable."""
        async with self._clicks.admitted(click) as seen:
            _require_open_question(seen)
            text = None if given is None else _text(given, seen.snapshot.params["choices"])
            async with click.in_time():
                groups = await self._access.groups_deciding(click.actor.id, seen)
            return await self._clicks.apply(click, partial(_answer, click.actor, groups, text))


def _answer(by: Actor, groups: Collection[str], text: str | None, question: Proposal, at: Moment) -> Entries:
    require_pending(question, at.now)
    deciders = Deciders.of(question, at.rulebook, at.now)
    if (refusal := deciders.refusal(by.id, groups)) or not deciders.rule:
        raise Refused(refusal or Refusal.NO_RULE)
    reply = Reply(fingerprint=question.reference.fingerprint, text=text)
    statement = {
        "decision": "answer" if text else "decline",
        "fingerprint": reply.fingerprint,
        "rulebook": at.rulebook.hash,
        "rule": deciders.rule.hash,
    }
    yield Move(Step.ANSWER, by, Status.SUCCEEDED if text else Status.REJECTED, reply, statement)


def _text(given: str | int, choices: list[str]) -> str:
    if isinstance(given, int) and given in range(len(choices)):
        return choices[given]
    if choices or isinstance(given, int):
        raise Refused(Refusal.INVALID, "That is not one of this question's choices.")
    if not 0 < len(given.strip()) <= ANSWER_MAX_LENGTH:
        raise Refused(Refusal.INVALID, f"An answer has from 1 to {ANSWER_MAX_LENGTH:,} characters.")
    return given.strip()


def _require_open_question(proposal: Proposal) -> None:
    if not proposal.is_question:
        raise Refused(Refusal.INVALID, "That is not a question, so it takes no answer.")
    require_pending(proposal)
