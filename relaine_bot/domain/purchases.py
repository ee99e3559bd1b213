"""What has been bought, and what may still be spent."""

import json
import unicodedata
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import Annotated, Literal, NamedTuple, Self

import regex

from relaine_bot.domain.money import Money
from relaine_bot.domain.payloads import Snapshot
from relaine_bot.domain.proposal import LATE_SUCCESS, Proposal
from relaine_bot.domain.spelling import Amount, AnyCase, Glob, glob_matches
from relaine_bot.domain.states import Status
from relaine_bot.evidence import Label, Record, Step, timestamp
from relaine_bot.evidence.exact import by_value

SUBJECT_MAX_LENGTH = 200
# The name, among a snapshot's before-values, of how often its subject had been bought.
TIMES_BOUGHT = "purchases"

_HASHED = "SHA256:"
_UNSEEN = regex.compile(r"[\p{Default_Ignorable_Code_Point}\p{Cf}]")
_GAPS = regex.compile(r"[\s\p{Cc}]+")
_SEPARATORS = regex.compile(r" ?([=,]) ?")


class Charge(StrEnum):
    RESERVED = "reserved"
    SPENT = "spent"
    # A person found that it did not happen. It frees the budget, but the subject stays bought.
    VOID = "void"


class Purchase(NamedTuple):
    proposal_id: str
    subject: str
    action: str
    buyer: str
    millionths: int
    currency: str
    at: str
    repeat_of: str | None
    charge: str

    @classmethod
    def of(cls, proposal: Proposal) -> Self | None:
        """None for what is free, was never claimed, or provably bought nothing."""
        offer = proposal.frozen and cls.offered_by(proposal.frozen)
        if not offer:
            return None
        last_word = proposal.contradiction or proposal.latest_move
        if not (charge := charge_for(proposal.status, last_word.statement.get("reason"))):
            return None
        return offer._replace(at=(proposal.sendings or proposal.links_of(Step.RESTORE))[0].at, charge=charge)

    @classmethod
    def offered_by(cls, call: Snapshot) -> Self | None:
        """With no time and no charge yet. None for what is free."""
        if not (call.cost and call.subject):
            return None
        price = call.cost.millionths, call.cost.currency
        buyer = call.requester.id
        return cls(call.proposal_id, call.subject, call.action, buyer, *price, "", call.repeat_of, "")

    @property
    def hashed(self) -> Self:
        return self._replace(subject=hashed_subject(str(self.subject)))

    @property
    def cost(self) -> Money:
        return Money.of(self.millionths, self.currency)


def charge_for(status: str | None, reason: str | None) -> Charge | None:
    match status, reason:
        case (Status.EXECUTING | Status.IN_DOUBT, _):
            return Charge.RESERVED
        # Neither an agent's word that its call failed nor an exit status shows that nobody billed for it.
        case (Status.SUCCEEDED, _) | (Status.FAILED, "agent_failed" | "command_failed"):
            return Charge.SPENT
        case (Status.FAILED, _) if reason == LATE_SUCCESS:
            return Charge.SPENT
        case (Status.FAILED, "did_not_happen"):
            return Charge.VOID
    return None


def normalised_subject(value: object) -> str:
    """Letter case, spacing, invisible characters and Unicode's other spellings do not make a new thing."""
    text = value if isinstance(value, str) else json.dumps(by_value(value), ensure_ascii=False)
    text = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", _UNSEEN.sub("", text)).casefold())
    # So that an agent's own "Clip = intro" is the subject that a declared action calls "clip=intro".
    return _SEPARATORS.sub(r"\1", _GAPS.sub(" ", text)).replace(",", ", ").strip()


def hashed_subject(subject: str) -> str:
    """What stands for a subject once its words are gone. No subject has capitals, so none passes for one."""
    return subject if is_hashed(subject) else _HASHED + Label.SUBJECT.digest(subject.encode())


def is_hashed(subject: str) -> bool:
    return subject.startswith(_HASHED)


class Period(NamedTuple):
    """Timestamps. It has an end, or a purchase stamped by a clock that ran ahead would count in every one."""

    since: str
    until: str


# What was bought this long before a moment can still count against a budget at that moment.
LONGEST_BUDGET = timedelta(days=31)


class Budget(Record):
    action: Glob
    limit: Amount
    per: Annotated[Literal["hour", "day", "week", "month"], AnyCase]

    def used(self, spent: Iterable[tuple[str, Money]]) -> Money:
        """The part of these amounts, each with its action, that counts against this budget."""
        currency = self.limit.currency
        covered = (money for action, money in spent if glob_matches(self.action, action))
        return Money.of(sum(money.millionths for money in covered if money.currency == currency), currency)

    def obstacle(self, cost: Money, used: Money) -> str | None:
        """The reason why this cost does not fit beside what has been used."""
        if cost.currency != self.limit.currency:
            return "other_currency"
        return "over_budget" if used.millionths + cost.millionths > self.limit.millionths else None

    def period(self, now: datetime) -> Period:
        """Periods follow the calendar in UTC, and a week begins on Monday."""
        hour = now.astimezone(UTC).replace(minute=0, second=0, microsecond=0)
        day = hour.replace(hour=0)
        week, month = day - timedelta(days=day.weekday()), day.replace(day=1)
        start, end = {
            "hour": (hour, hour + timedelta(hours=1)),
            "day": (day, day + timedelta(days=1)),
            "week": (week, week + timedelta(weeks=1)),
            "month": (month, (month + timedelta(days=31)).replace(day=1)),
        }[self.per]
        return Period(timestamp(start), timestamp(end))
