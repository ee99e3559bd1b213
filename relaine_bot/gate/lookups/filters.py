"""Reads the words after `audit`. They are a filter only if every one of them is understood."""

import re
from collections.abc import Iterable
from dataclasses import replace
from datetime import date, datetime, time, timedelta

from relaine_bot.domain import Status, parse_proposal_id
from relaine_bot.domain.limits import NUMBER_MAX
from relaine_bot.domain.spelling import folded, slack_id
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import timestamp
from relaine_bot.reading import resolve_past_day
from relaine_bot.store.events import REFUSED, AuditFilter
from relaine_bot.wording.typed import in_english

_MOST_WORDS = 16
_OUTCOMES = {str(status): str(status) for status in Status} | {
    "done": Status.SUCCEEDED,
    "edited": Status.SUPERSEDED,
    "edits": Status.SUPERSEDED,
    "approvals": Status.APPROVED,
    "rejections": Status.REJECTED,
    "waiting": Status.PENDING,
    REFUSED: REFUSED,
    "refusals": REFUSED,
}
_TASK = re.compile(r"(?<!\S)([^\s:]+)(?::|\s+)#?([0-9]{1,10})(?![^\s,])")
_SINCE = ("since", "from")
_UNTIL = ("until", "to")
_BEFORE = ("before",)
_ON = ("on",)
# Said for the sake of the sentence: "rejected by @ana", "for #12".
_FILLERS = ("by", "for", "of")


class NotAFilter(InvalidInput):
    def __init__(self, words: str) -> None:
        super().__init__(
            f'"{words}" is not a filter. Combine any of: a proposal id, #12, a user id, agent:NAME, '
            "action:NAME, an outcome such as rejected, and since, until or on with a day."
        )


def with_tasks_numbered(text: str) -> str:
    """`task 12`, `task #12` and `task:12` all become `#12`."""

    def numbered(found: re.Match[str]) -> str:
        is_task = found[1].lower() == "task" or in_english([found[1]], "nouns")[0] == ["task"]
        return f"#{found[2]}" if is_task else found[0]

    return _TASK.sub(numbered, text)


def parse_task(typed: str) -> int | None:
    """Where nothing else could be meant, so that a bare number will do."""
    number = re.fullmatch(r"#?([0-9]{1,10})", with_tasks_numbered(typed.strip()))
    return int(number[1]) if number and 0 < int(number[1]) <= NUMBER_MAX else None


def parse_filter(text: str, now: datetime, actions: Iterable[str]) -> AuditFilter:
    """Days are those of `now`'s time zone."""
    if task_id := parse_task(text):
        return AuditFilter(task_id=task_id)
    words = re.sub(r"(?i)\bin[ -]doubt\b", "in_doubt", with_tasks_numbered(text)).replace(",", " ").split()
    if len(words) > _MOST_WORDS:
        raise NotAFilter(" ".join(words[:_MOST_WORDS]))
    known, wanted = {folded(name) for name in actions}, AuditFilter()
    while words:
        read = words if folded(words[0]) in known else _with_english_head(words)
        found, used = _period(read, now)
        if found is None:
            found, used = _word(read[0], known), 1
        if found is None or any(value and getattr(wanted, name) for name, value in vars(found).items()):
            raise NotAFilter(" ".join(words))
        wanted = replace(wanted, **{name: value for name, value in vars(found).items() if value})
        words = read[used:]
    if text.strip() and wanted == AuditFilter():
        raise NotAFilter(text)
    return wanted


def _with_english_head(words: list[str]) -> list[str]:
    english, used = in_english(words, "filters")
    return [*english, *words[used:]]


def _word(typed: str, actions: set[str]) -> AuditFilter | None:
    word = folded(typed)
    kind, _, name = word.partition(":")
    if word in _FILLERS:
        return AuditFilter()
    if proposal_id := parse_proposal_id(typed):
        return AuditFilter(proposal_id=proposal_id)
    if word.startswith("#") and (task_id := parse_task(word)):
        return AuditFilter(task_id=task_id)
    if word in _OUTCOMES:
        return AuditFilter(outcome=_OUTCOMES[word])
    if word in actions or (kind == "action" and name):
        return AuditFilter(action=word if word in actions else name)
    if kind == "agent" and name:
        return AuditFilter(actor=word)
    if (user := slack_id(typed, "UW")) and (typed.startswith("<@") or not typed.isalpha()):
        return AuditFilter(actor=f"person:{user}")
    return None


def _period(words: list[str], now: datetime) -> tuple[AuditFilter | None, int]:
    """The longest run of these words that names a period, and how many words that took."""

    def start_of(day: date, days_later: int = 0) -> str:
        bounded = min(max(day, date(1970, 1, 1)), date(9000, 1, 1))
        return timestamp(datetime.combine(bounded + timedelta(days_later), time(), now.tzinfo))

    cue = folded(words[0])
    if cue in ("today", "yesterday"):
        day = now.date() - timedelta(cue == "yesterday")
        return AuditFilter(since=start_of(day), until=start_of(day, 1)), 1
    if cue in ("this", "last") and (unit := folded("".join(words[1:2]))) in ("week", "month"):

        def first_of(day: date) -> date:
            return day - timedelta(day.weekday()) if unit == "week" else day.replace(day=1)

        current = first_of(now.date())
        if cue == "this":
            return AuditFilter(since=start_of(current)), 2
        return AuditFilter(since=start_of(first_of(current - timedelta(1))), until=start_of(current)), 2
    if cue in (*_SINCE, *_UNTIL, *_BEFORE, *_ON):
        for used in range(min(len(words), 6), 1, -1):
            if found := resolve_past_day(" ".join(words[1:used]), now.date()):
                since = start_of(found) if cue in (*_SINCE, *_ON) else None
                until = None if cue in _SINCE else start_of(found, cue not in _BEFORE)
                return AuditFilter(since=since, until=until), used
    return None, 0
