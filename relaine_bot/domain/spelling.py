"""The values that an operator writes by hand, each read the same however it is typed."""

import re
import unicodedata
from datetime import timedelta
from fnmatch import fnmatchcase
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from relaine_bot.domain.money import Money

# As an approver: any full member who can see the proposal.
EVERYONE = "*"
# These go into the audit log, which holds nobody's free text.
ACTION_NAME_PATTERN = r"^[A-Za-z0-9_][A-Za-z0-9_.:/-]{0,127}$"
AGENT_NAME_PATTERN = r"[a-z0-9][a-z0-9_.-]{0,63}"

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_SPAN = re.compile(
    r"([0-9]{1,9}(?:\.[0-9]+)?) ?(s(?:econd|ec)?|m(?:inute|in)?|h(?:r|our)?|d(?:ay)?|w(?:eek)?)s? ?"
)
_LONGEST = timedelta(days=365)


def folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


def glob_matches(glob: str, name: str) -> bool:
    return fnmatchcase(name.casefold(), folded(glob))


def slack_id(text: str, initials: str) -> str | None:
    """Ids always hold a digit or are written in capitals, which tells one from a word such as `sales`."""
    text = text.strip().removeprefix("<@").removesuffix(">")
    is_word = text.isalpha() and not text.isupper()
    is_id = re.fullmatch(rf"[{initials}][A-Z0-9]{{2,30}}", text.upper()) and not is_word
    return text.upper() if is_id else None


def _glob(text: str) -> str:
    """One that could match no name would, in a rule that denies, let everything through."""
    if not re.fullmatch(r"[a-z0-9_.:/*?!\[\]-]+", folded(text)):
        raise ValueError('Write one action\'s name, or a pattern such as "render_*"')
    return folded(text)


def _people(text: str) -> str:
    name = folded(text)
    if name == EVERYONE or re.fullmatch(r"@\S+", name):
        return name
    if found := slack_id(text, "UWS"):
        return found
    raise ValueError('Write a user group as "@finance", or a person by their Slack id, as "U024BE7LH"')


def _requester(text: str) -> str:
    if folded(text) == EVERYONE:
        raise ValueError("Leave requesters out for a rule that is for everyone")
    # An agent's name is in lower case, and may look like an id that is.
    if folded(text).startswith(("@", "<@")) or (slack_id(text, "UWS") and text.isupper()):
        return _people(text)
    if not re.fullmatch(AGENT_NAME_PATTERN, folded(text)):
        raise ValueError('Write a user group as "@support", a person as "U024BE7LH", or an agent\'s name')
    return folded(text)


def _channel(text: str) -> str:
    name = folded(text).removeprefix("#")
    if not re.fullmatch(r"[^\s#@]+", name):
        raise ValueError('Write a channel as "#approvals", or by its id')
    is_id = re.fullmatch(r"[cg](?=.*[0-9])[a-z0-9]{8,}", folded(text)) or re.fullmatch(r"[CG][A-Z]{9,}", text)
    return name.upper() if is_id else f"#{name}"


def seconds_in(text: object) -> float:
    typed = folded(text) if isinstance(text, str) else ""
    if not typed or _SPAN.sub("", typed) or re.search(r"[0-9] ?ms", typed):
        raise ValueError('Write a number and a unit (s, m, h, d or w) in quotes, as in "30m" or "1h 30m"')
    return sum(float(count) * _SECONDS[unit[0]] for count, unit in _SPAN.findall(typed))


def _duration(text: object) -> timedelta:
    if isinstance(text, timedelta):
        return text
    if not 0 < (seconds := seconds_in(text)) <= _LONGEST.total_seconds():
        raise ValueError("It must be more than nothing and at most 365 days")
    return timedelta(seconds=seconds)


def spoken(span: timedelta) -> str:
    seconds = span.total_seconds()
    unit = next((unit for unit in "dhm" if seconds % _SECONDS[unit] == 0), "s")
    return f"{seconds / _SECONDS[unit]:g}{unit}"


Glob = Annotated[str, AfterValidator(_glob)]
People = Annotated[str, AfterValidator(_people)]
Requester = Annotated[str, AfterValidator(_requester)]
Channel = Annotated[str, AfterValidator(_channel)]
Duration = Annotated[timedelta, BeforeValidator(_duration)]
Amount = Annotated[Money, BeforeValidator(Money.parse)]
AnyCase = BeforeValidator(lambda word: folded(word) if isinstance(word, str) else word)
