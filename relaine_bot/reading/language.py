"""A language is one file in `languages/`. This module turns each into compiled patterns.

`languages/en.toml` explains the notation and every key.
"""

import threading
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, lru_cache
from importlib.resources import files

import regex

from relaine_bot.evidence import JsonObject, Record
from relaine_bot.reading.text import HIDDEN, MENTION, Text, fold, strip_accents

Pattern = regex.Pattern[str]
Match = regex.Match[str]
Phrases = str | list[str]

_PLACEHOLDER = regex.compile(r"\{([a-z_]+)\}")
_WORD = regex.compile(r"\w+")
_JOINT = regex.compile(r"_|(?<=\p{Ll})(?=\p{Lu})")
# Enough to tell most words apart, and few enough that "certificates" meets "certificat".
_STEM_LENGTH = 6
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_MONTHS = "january february march april may june july august september october november december"
_SHORTEST_NAME = 3
# A request that arrives while a thread is loading waits for it, and does not load a second copy.
_LOADING = threading.Lock()
_SHARED_PIECES = {
    "mention": MENTION.pattern,
    # As an escape, since folding a phrase would replace the character itself.
    "quoted": rf'"\u{ord(HIDDEN):04x}*+"',
    "title": r"(?P<title>\S.*?)",
    "name": r'(?P<name>(?!\d+\b)[^\s"#][^"#]{0,80}?)',
    "number": r"(?P<number>\d{1,12})(?![.,/]\d)",
    "year": r"(?P<year>(?:19|20)\d\d)",
    "short_year": r"(?P<short_year>\d\d)",
    "first": r"(?P<first>\d{1,2})",
    "second": r"(?P<second>\d{1,2})",
    # Between the parts of a date, however it is spaced.
    "gap": r"(?: ?[.,/\\-] ?| )",
    "slash": r"(?: ?[./\\-] ?)",
    "weak": "(?P<weak>)",
    "relative": "(?P<relative>)",
}


class Command(Record):
    action: str
    patterns: list[str]
    sets: JsonObject = {}  # noqa: RUF012 - pydantic copies defaults
    clears: str | None = None
    needs: str | None = None
    refuses: tuple[str, ...] = ()


class Example(Record):
    request: str
    reply: JsonObject


class Holiday(Record):
    names: str
    month: int | None = None
    day: int = 1
    weekday: int | None = None
    easter: bool = False
    plus: int = 0


class _Table(Record):
    day_first: bool
    decimal_mark: str
    common_words: str
    numbers: str
    ordinals: str
    tens: dict[str, int]
    multipliers: dict[str, int]
    kin: dict[str, str]
    holidays: list[Holiday]
    pieces: dict[str, Phrases]
    cues: dict[str, Phrases]
    before: dict[str, Phrases]
    after: dict[str, Phrases]
    units: dict[str, Phrases]
    days: dict[str, Phrases]
    values: dict[str, dict[str, Phrases]]
    commands: list[Command]
    examples: list[Example]


class Language:
    def __init__(self, code: str, table: _Table) -> None:
        self.code = code
        self.day_first = table.day_first
        self.decimal_mark = table.decimal_mark
        self.multipliers = table.multipliers
        self.kin = {kind: frozenset(fold(words).split()) for kind, words in table.kin.items()}
        self.examples = table.examples
        self.holidays = table.holidays
        self.common_words = frozenset(fold(table.common_words).split())
        self.numbers = _numbered(table.numbers)
        self.ordinals = _numbered(table.ordinals)
        self.tens = table.tens
        self.weekdays = _calendar_names(code, _WEEKDAYS)
        self.months = _calendar_names(code, _MONTHS)
        units = "|".join(f"(?P<{unit}>{_either(words)})" for unit, words in table.units.items())
        self._pieces: dict[str, Phrases] = {
            **_SHARED_PIECES,
            "weekday": f"(?P<weekday>{_any_of(self.weekdays)})",
            "month": f"(?P<month>{_any_of(self.months)})",
            "number_word": _any_of(self.numbers),
            "ordinal_word": _any_of(self.ordinals),
            "tens": _any_of(self.tens),
            "unit": units,
            "holiday": "|".join(f"(?P<h{index}>{one.names})" for index, one in enumerate(table.holidays)),
            **table.pieces,
        }
        self.opening = regex.compile(self._expand("{opening}"))
        self.number_words = self._whole_words("{number_word}")
        self.cues = {name: self._whole_words(phrases) for name, phrases in table.cues.items()}
        # The longest phrase is taken, so that "Easter Monday" is not Easter.
        self.days = {name: self._whole_words(phrases, regex.POSIX) for name, phrases in table.days.items()}
        self.values = {
            kind: {value: self._whole_words(phrases) for value, phrases in values.items()}
            for kind, values in table.values.items()
        }
        # Matched backwards, taking the longest phrase.
        self.before = {
            name: regex.compile(rf"(?<!\w){self._expand(phrases)} ?", regex.REVERSE | regex.POSIX)
            for name, phrases in table.before.items()
        }
        self.after = {name: regex.compile(self._expand(phrases)) for name, phrases in table.after.items()}
        self.commands = [
            (command, regex.compile(self._expand(f"{{opening}}(?:{_either(command.patterns)}){{closing}}")))
            for command in table.commands
        ]

    def number(self, word: str) -> int:
        """The value of digits or of a number word, cardinal or ordinal. Any other word is "a"."""
        if digits := regex.match(r"\d+", word):
            return int(digits[0])
        word = word.replace(" ", "-")
        for tens, value in self.tens.items():
            rest = word.removeprefix(f"{tens}-")
            if word == tens or (rest != word and rest in self.numbers):
                return value + self.numbers.get(rest, 0)
        return self.numbers.get(word) or self.ordinals.get(word, 1)

    def _whole_words(self, phrases: Phrases, flags: int = 0) -> Pattern:
        return regex.compile(
            rf"(?<![\w{HIDDEN}])(?=[^\s{HIDDEN}]){self._expand(phrases)}(?!(?<=\w)\w)", flags
        )

    def _expand(self, phrases: Phrases) -> str:
        pattern = strip_accents(_either(phrases))
        return f"(?:{_PLACEHOLDER.sub(lambda piece: self._expand(self._pieces[piece[1]]), pattern)})"


def languages() -> tuple[Language, ...]:
    """Every language, English first. The first call imports dateparser and compiles the tables."""
    with _LOADING:
        return _load_languages()


@cache
def _load_languages() -> tuple[Language, ...]:
    folder = files(__package__) / "languages"
    tables = {
        file.name.removesuffix(".toml"): _Table.model_validate(tomllib.loads(file.read_text("utf-8")))
        for file in folder.iterdir()
        if file.name.endswith(".toml")
    }
    english_first = sorted(tables, key=lambda code: (code != "en", code))
    return tuple(Language(code, tables[code]) for code in english_first)


def language_of(text: Text) -> Language:
    """The likeliest language. A tie goes to English, where `3/4` is a question and not a guess."""
    words = _WORD.findall(text.masked)

    def evidence(language: Language) -> int:
        common = sum(word in language.common_words for word in words)
        return common + len(language.cues["about_tasks"].findall(text.masked))

    return max(languages(), key=evidence)


def find_cues(name: str, masked: str) -> Iterator[Match]:
    """People mix languages, so a cue counts in any of them."""
    return (match for language in languages() for match in language.cues[name].finditer(masked))


def has_cue(name: str, masked: str) -> bool:
    return any(language.cues[name].search(masked) for language in languages())


def before(name: str, masked: str, position: int) -> tuple[Match, Language] | None:
    """The phrase of this name that ends at `position`, in the first language that has one."""
    for language in languages():
        if match := language.before[name].match(masked, 0, position):
            return match, language
    return None


def after(name: str, masked: str, position: int) -> Match | None:
    matches = (language.after[name].match(masked, position) for language in languages())
    return next(filter(None, matches), None)


@lru_cache(maxsize=16384)
def stems(text: str) -> frozenset[str]:
    """The words that carry meaning, without their endings."""
    words = set(_WORD.findall(fold(text))).difference(*(language.common_words for language in languages()))
    return frozenset(_stem(word) for word in words)


def stems_of_name(identifier: str) -> frozenset[str]:
    """The same for a name in code, such as `send_invoice` or `dueDate`."""
    return stems(_JOINT.sub(" ", identifier))


def _stem(word: str) -> str:
    if not word.isalpha() or len(word) <= 3:
        return word
    return regex.sub(r"(?<=...)(ing|ed|er|ez|es|e|s)$", "", word)[:_STEM_LENGTH]


def _either(phrases: Phrases) -> str:
    return phrases if isinstance(phrases, str) else "|".join(phrases)


def _any_of(words: Iterable[str]) -> str:
    """Longest first, and grouped by initial, so that a word is compared with few of them."""
    endings = defaultdict(list)
    for word in sorted(words, key=len, reverse=True):
        endings[word[0]].append(word[1:].replace("-", "[- ]"))
    return "|".join(f"{initial}(?:{_either(rest)})" for initial, rest in endings.items())


def _numbered(words: str) -> Mapping[str, int]:
    places = enumerate(fold(words).split(), start=1)
    return {word: number for number, spellings in places for word in spellings.split("|")}


def _calendar_names(code: str, english_names: str) -> Mapping[str, int]:
    """The language's names and abbreviations for these days or months, numbered from 1."""
    from dateparser.languages.loader import default_loader

    known = default_loader.get_locale(code).info
    return {
        fold(name): number
        for number, english in enumerate(english_names.split(), start=1)
        for name in known[english]
        if len(name) >= _SHORTEST_NAME and name.isalpha()
    }
