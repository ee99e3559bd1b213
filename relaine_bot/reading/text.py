"""A request in two forms of equal length, so that a match in one is a slice of the other."""

import unicodedata
from copy import copy
from functools import lru_cache

import regex

# Stands for each character between quotation marks. No pattern matches it.
HIDDEN = "\ufffc"
MENTION = regex.compile(r"<@[uw][a-z0-9]{1,30}>")
QUOTATION = regex.compile(f'"({HIDDEN}*+)"')

_LOOK_ALIKES = {"‘": "'", "’": "'", "ʼ": "'", "‐": "-", "‑": "-", "–": "-", "—": "-", HIDDEN: "_"}
_LABELLED_MENTION = regex.compile(r"<@(\w{1,31})\|[^<>]*+>")
_SPACES = regex.compile(r"[^\S\n]+")
_LINK = regex.compile(r"(?<!\S)(?:[(<]?(?:https?://|www\.)\S*[^\s.,;!?]|[\w.+-]++@[\w-]++\.[\w.]*\w)")
# No body can hold its own opening mark, which keeps the search linear when nothing closes.
QUOTED = regex.compile(
    r"""«[^«»]*+»|“[^“”"]*+[”"]|„[^„“”]*+[“”]|["”][^"“”]*+["”]|`[^`]++`"""
    r"""|(?<![\w'])'(?=\w)(?:[^']|(?<=\w)'(?=\w))++(?<=\S)'(?!\w)"""
)
# Any word of under four letters may be an abbreviation. So are these, as in "Sept. 3".
_IN_A_DATE = r"(?<=\b(?:janv|fevr|juill?|sept|tues|weds|thurs?))\. \d"
# Nor do the dots of "22. 3. 2027" or "22. March 2027" end a sentence.
_DOTTED_DATE = r"(?<![#\w])\d\d? ?\. \w{1,9}(?: ?\.)? 20\d\d\b(*SKIP)(*FAIL)"
_SENTENCE_BREAK = regex.compile(rf"{_DOTTED_DATE}|\n|(?:\w{{4}}(?!{_IN_A_DATE})|\d|[\">)]) ?[.!?]+ \S|; \S")


@lru_cache(maxsize=4096)
def _unaccented(character: str) -> str:
    return _LOOK_ALIKES.get(character) or unicodedata.normalize("NFD", character)[0]


def strip_accents(text: str) -> str:
    return text if text.isascii() else "".join(map(_unaccented, text))


def fold(text: str) -> str:
    """Lower case with no accents, character for character."""
    return strip_accents(text).lower()


class Text:
    """`plain` is as typed, with tidy spaces. `masked` is folded, with quotations and links hidden."""

    def __init__(self, typed: str) -> None:
        tidy = _SPACES.sub(" ", unicodedata.normalize("NFC", typed)).strip()
        self.plain: str = _LABELLED_MENTION.sub(r"<@\1>", tidy)
        unquoted = QUOTED.sub(lambda quote: f'"{HIDDEN * (len(quote[0]) - 2)}"', fold(self.plain))
        self.masked: str = _LINK.sub(lambda link: "_" * len(link[0]), unquoted)
        self.is_one_sentence = not _SENTENCE_BREAK.search(self.masked)

    def quoting(self, start: int, end: int) -> "Text":
        """As if that stretch had been typed between quotation marks, whatever marks it holds."""
        quoted = copy(self)
        quoted.plain = f'{self.plain[:start]}"{self.plain[start:end]}"{self.plain[end:]}'
        quoted.masked = f'{self.masked[:start]}"{HIDDEN * (end - start)}"{self.masked[end:]}'
        quoted.is_one_sentence = not _SENTENCE_BREAK.search(quoted.masked)
        return quoted
