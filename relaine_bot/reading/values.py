"""One typed value, read by its schema. What could mean two things is never guessed."""

import json
import re
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal

from relaine_bot.domain import DATE_FORMAT, PERSON_FORMAT, Context, shorten
from relaine_bot.domain.params import MOMENT_FORMAT, URL_FORMATS, type_of
from relaine_bot.domain.people import MENTION
from relaine_bot.domain.usage import folded
from relaine_bot.evidence import JsonObject
from relaine_bot.reading.date_phrases import whole_day
from relaine_bot.reading.dates import UnclearDay

_YES_OR_NO = dict.fromkeys(["yes", "y", "true", "on", "1", "oui", "vrai"], True)
_YES_OR_NO |= dict.fromkeys(["no", "n", "false", "off", "0", "non", "faux"], False)
_CHOICES_LISTED = 12
_LONGEST_NUMBER = 40
_CURRENCY = re.compile(r"[$€£¥₹]|(?<![a-z])(?:usd|eur|gbp|euros?|dollars?)(?![a-z])", re.IGNORECASE)
# A thousand and a half in some countries, and one and a half in others.
_EITHER_MARK = re.compile(r"([+-]?[1-9][0-9]{0,2})(?:,([0-9]{3})|\.([0-9]{2}0))")
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}([,.' ])[0-9]{3}(?:\1[0-9]{3})*(?:(?!\1)[.,][0-9]+)?")
_PLAIN_NUMBER = re.compile(r"[+-]?(?:[0-9]+(?:[.,][0-9]+)?|\.[0-9]+)")
_EMAIL = re.compile(r"(?:mailto:)?([^\s@<>(),]+@[^\s@<>(),.]+(?:\.[^\s@<>(),.]+)+)")
_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://\S+")
# How a link with words of its own reaches a reader. Words that hold an address are no mere label.
_LABELLED_LINK = re.compile(r"[^()@/]+ \((\S+)\)")
_CLOCK = re.compile(
    r"(?:^|,? (?:at |à )?|(?<=[0-9])t)(?P<hour>[0-9]{1,2})"
    r"(?:[:h](?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2}))?|h|(?= ?[ap]m))"
    r"(?: ?(?P<half>[ap])m)?(?: ?(?P<zone>z|utc|[+-][0-9]{2}:?[0-9]{2}))?$"
)


class Unreadable(Exception):
    """Its message completes a sentence that begins with what was typed."""


class Ambiguous(Unreadable):
    pass


def is_text(schema: JsonObject) -> bool:
    """Whether any words at all could be its value."""
    is_special = schema.get("format") in (DATE_FORMAT, MOMENT_FORMAT, PERSON_FORMAT, "email", *URL_FORMATS)
    return type_of(schema) == "string" and "enum" not in schema and not is_special


def read_value(typed: str, schema: JsonObject, context: Context) -> object:
    """Raises `Unreadable`."""
    if is_text(schema):
        return typed
    typed = " ".join(typed.split())
    if "enum" in schema:
        return _choice(typed, schema["enum"])
    match type_of(schema), schema.get("format"):
        case "array", _:
            return [read_value(item.strip(), schema["items"], context) for item in _items(typed, schema)]
        case "boolean", _:
            if (answer := _YES_OR_NO.get(folded(typed))) is None:
                raise Unreadable("is neither yes nor no")
            return answer
        case "integer" | "number" as kind, _:
            return _number(typed, is_whole=kind == "integer")
        case _, form if form == DATE_FORMAT:
            return _day(typed, context).isoformat()
        case _, form if form == MOMENT_FORMAT:
            return _moment(typed, context)
        case _, form if form == PERSON_FORMAT:
            return _person(typed, context)
        case _, form:
            return _address(typed, is_email=form == "email")


def _items(typed: str, schema: JsonObject) -> list[str]:
    items = typed.split(",")
    if not all(item.strip() and (" " not in item.strip() or not is_text(schema["items"])) for item in items):
        raise Unreadable("is not a list of single words with commas between them")
    return items


def _choice(typed: str, choices: list[object]) -> object:
    def loosely(text: str) -> str:
        return re.sub(r"(?<=\w)[ _-](?=\w)", " ", folded(text))

    names = [choice if isinstance(choice, str) else json.dumps(choice) for choice in choices]
    alike = [name for name in names if name == typed] or [it for it in names if loosely(it) == loosely(typed)]
    if len(alike) > 1:
        raise Ambiguous(f"could be {' or '.join(alike)}")
    if not alike:
        listed = ", ".join(shorten(name, 40) for name in names[:_CHOICES_LISTED])
        raise Unreadable(f"is not one of {listed}{', …' * (len(names) > _CHOICES_LISTED)}")
    return choices[names.index(alike[0])]


def _number(typed: str, *, is_whole: bool) -> int | float:
    if len(typed) > _LONGEST_NUMBER:
        raise Unreadable("is too long for a number")
    digits = typed.replace("−", "-").replace("’", "'")
    if _CURRENCY.search(digits) and re.search("[0-9]", digits):
        raise Ambiguous("names a currency, which Relaine cannot check or convert. Write the number alone")
    if (either := _EITHER_MARK.fullmatch(digits)) and not (is_whole and either[2]):
        whole, rest = either[1], either[2] or either[3]
        small = f"{whole}.{rest}".rstrip("0").rstrip(".")
        raise Ambiguous(f"could be {whole}{rest} or {small}. Write the one that you mean")
    if not _PLAIN_NUMBER.fullmatch(digits) or either:
        grouped = _GROUPED.fullmatch(digits)
        if not grouped:
            raise Unreadable("is not a number")
        digits = digits.replace(grouped[1], "")
    number = Decimal(digits.replace(",", "."))
    if number == int(number):
        return int(number)
    if is_whole:
        raise Unreadable("is not a whole number")
    if Decimal(str(float(number))) != number:
        raise Unreadable("has more digits than can be kept")
    return float(number)


def _day(typed: str, context: Context) -> date:
    try:
        day = whole_day(typed, context.now.date())
    except UnclearDay as unclear:
        raise Ambiguous(f"{unclear}. Write it like 3 April or YYYY-MM-DD") from unclear
    if day is None:
        raise Unreadable("is not a day. Write it like 3 April or YYYY-MM-DD")
    return day


def _moment(typed: str, context: Context) -> str:
    """In the requester's time zone, unless it names its own."""
    if clock := _CLOCK.search(typed.lower()):
        hour, half = int(clock["hour"]), clock["half"]
        with suppress(ValueError):
            if clock.start() and not (half and not 1 <= hour <= 12):
                hour = hour % 12 + 12 * (half == "p") if half else hour
                at = time(hour, int(clock["minute"] or 0), int(clock["second"] or 0))
                offset = (clock["zone"] or "").replace("utc", "z").upper()
                zone = datetime.strptime(offset, "%z").tzinfo if offset else context.now.tzinfo
                moment = datetime.combine(_day(typed[: clock.start()], context), at, zone)
                if moment.utcoffset() != moment.replace(fold=1).utcoffset():
                    raise Ambiguous("falls in a change of the clocks. Add its offset, such as +01:00")
                return moment.isoformat()
    raise Unreadable("is not a day and a time. Write it like 3 April 14:30")


def _person(typed: str, context: Context) -> str:
    if mention := MENTION.fullmatch(typed):
        return mention[1]
    if context.requester and folded(typed) in ("me", "myself", "moi"):
        return context.requester
    raise Unreadable("is not a person. Type @ and pick them from Slack's list, or write me")


def _address(typed: str, *, is_email: bool) -> str:
    link = _LABELLED_LINK.fullmatch(typed)
    address = link[1] if link else typed
    if is_email and (email := _EMAIL.fullmatch(address)):
        return email[1]
    if not is_email and _URL.fullmatch(address):
        return address
    raise Unreadable("is not an e-mail address" if is_email else "is not a whole URL, such as https://…")
