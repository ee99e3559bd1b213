"""Takes people's requests in. A request is stored before anyone is told that it was received."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Self

from relaine_bot.domain import Context, Proposal, Refusal, Refused, Request, Status
from relaine_bot.domain.limits import REQUEST_MAX_LENGTH
from relaine_bot.evidence import Actor, Label, Move, Step, Unrepresentable, timestamp
from relaine_bot.gate.access import Access
from relaine_bot.gate.asking.freezing import Checked, Draft, Freezer
from relaine_bot.gate.asking.secret_words import refuse_secrets
from relaine_bot.gate.clicks import Click, Clicks
from relaine_bot.ledger import Ledger, Transaction
from relaine_bot.store.reading import Tables


@dataclass(frozen=True)
class Written:
    """Who wrote the message that a request is made from, and when."""

    # Empty where no person did.
    author: str
    at: datetime


@dataclass(frozen=True)
class Posted:
    """A message that is itself the request, and so is answered in its thread."""

    channel: str
    ts: str
    # The first message of its thread, which may be itself.
    thread: str

    @classmethod
    def of(cls, proposal: Proposal) -> Self | None:
        said = proposal.first.statement
        return cls(proposal.request.channel, said["message"], said["thread"]) if "thread" in said else None

    @property
    def is_direct(self) -> bool:
        return self.channel.startswith("D")

    @property
    def statement(self) -> dict[str, str]:
        key = Label.CALL.of({"channel": self.channel, "message": self.ts})
        return {"message": self.ts, "thread": self.thread, "key": key}


class Intake:
    def __init__(
        self, ledger: Ledger, access: Access, clicks: Clicks, freezer: Freezer, per_minute: int
    ) -> None:
        self._ledger = ledger
        self._access = access
        self._clicks = clicks
        self._freezer = freezer
        self._per_minute = per_minute

    async def receive(
        self,
        actor: Actor,
        channel: str,
        text: str,
        *,
        source: str | None = None,
        written: Written | None = None,
        posted: Posted | None = None,
    ) -> Proposal:
        """Store the words, to be read in the background. Raises `Refused`, which has then been recorded."""
        async with self._clicks.recorded(Click(actor)):
            if len(text) > REQUEST_MAX_LENGTH:
                detail = f"That request has {len(text):,} characters; the limit is {REQUEST_MAX_LENGTH:,}."
                raise Refused(Refusal.TOO_LONG, detail)
            refuse_secrets(text, self._ledger.rulebook, Context(self._ledger.clock()))
            request = Request(channel=channel, text=text, source=source)
            said = {"author": written.author, "written_at": timestamp(written.at)} if written else {}
            said |= posted.statement if posted else {}

            async def record(tx: Transaction) -> Proposal:
                # Slack repeats a message that was stored but never acknowledged.
                if posted and (known := await tx.proposals.under_key(said["key"])):
                    return await tx.proposal(known[0])
                return await self.begin(tx, actor, request, None, **said)

            return await self._ledger.write(record)

    async def submit(self, click: Click, draft: Draft, *, answers: str | None = None) -> Proposal:
        """A form needs no reading, so it is frozen at once. Raises `InvalidInput` for the form to show.

        `answers` is the request that got no card, and offered the form.
        """
        async with self._clicks.recorded(click):
            async with click.in_time():
                await self._access.member(click.actor)
                draft = replace(draft, channel=await self._access.channel_to_ask_in(draft.channel))
                checked = await self._freezer.check(draft)
            checked = await self._freezer.previewed(checked)
            params = checked.draft.hidden.concealed(draft.params)
            asked = Request(channel=draft.channel, action=draft.action, params=params, source=draft.source)

            async def record(tx: Transaction) -> Proposal:
                await _require_no_twin(tx, click.actor, checked)
                if answers:
                    await require_unanswered(tx, answers)
                key = {"key": _key_of_answer(answers)} if answers else {}
                return await self.begin(tx, click.actor, asked, checked, **key)

            return await self._ledger.write(record)

    async def begin(
        self, tx: Transaction, actor: Actor, request: Request, checked: Checked | None, **statement: str
    ) -> Proposal:
        """`checked` is None for words, which may yet turn out to be a call for any agent to run."""
        in_v1 = checked.in_v1 if checked else self._ledger.rulebook.has_agent_run_actions
        recent = await tx.proposals.count_since(actor.id, timestamp(tx.now - timedelta(minutes=1)))
        if recent >= self._per_minute:
            detail = f"You have reached the limit of {self._per_minute} requests a minute."
            raise Refused(Refusal.TOO_MANY, detail)
        try:
            move = Move(Step.REQUEST, actor, Status.RECEIVED, request, statement)
            return await self._ledger.begin(move, *(checked.steps if checked else ()), within=tx, in_v1=in_v1)
        except Unrepresentable as error:
            raise Refused(Refusal.UNREADABLE, f"The request's {error}") from error


async def require_unanswered(tables: Tables, request_id: str) -> None:
    """The offer of a form can outlive its use, since only a running process can take it back."""
    if made := await tables.proposals.under_key(_key_of_answer(request_id)):
        raise Refused(Refusal.ALREADY_ASKED, f"That request has already been proposed, as {made[0]}.")


def _key_of_answer(request_id: str) -> str:
    return Label.CALL.of({"answers": request_id})


async def _require_no_twin(tx: Transaction, actor: Actor, checked: Checked) -> None:
    """The same change twice could only leave one card stale. A button pressed again would ask for that."""
    target = checked.preview.target
    for row in await tx.proposals.pending_changes(actor.id) if target else ():
        if target and row.task_id == target.number:
            asked = (await tx.proposal(row.id)).snapshot
            if (asked.params, asked.before) == (checked.draft.params, checked.preview.before):
                raise Refused(
                    Refusal.ALREADY_ASKED, f"You have already asked for that, and {row.id} is waiting."
                )
