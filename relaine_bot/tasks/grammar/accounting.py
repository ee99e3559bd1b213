"""Every word of a request ends up in the title, in a value, or in a note to the requester.

Both readers end here. They say which stretches they spent on the command and on values, and whatever is
in none of those, nor in the draft's own text, is what the requester is told about.
"""

import re
from collections.abc import Iterable

from relaine_bot.reading.language import has_cue, stems
from relaine_bot.reading.text import Text, fold

Span = tuple[int, int]

_EDGE = " ,.;:!?-()\"'«»“”„‘’`"
_CLAUSE_BREAK = re.compile(r"[,;.!?](?= |$)|\n")
_BETWEEN_SENTENCES = re.compile(r"(?<=[.!?;]) |\n")


def sentences(text: Text) -> list[str]:
    return _BETWEEN_SENTENCES.split(text.plain)


def unaccounted(text: Text, spent: Iterable[Span], kept: Iterable[str]) -> list[str]:
    """The stretches that say something which is neither `spent` nor in the texts that are `kept`."""
    folded, taken = fold(text.plain), {index for span in spent for index in range(*span)}
    reworded: set[str] = set()
    for words in kept:
        # Not `regex`, whose time to prepare a long literal that repeats itself is cubic.
        if whole := re.search(rf"(?<!\w){re.escape(fold(words))}(?!\w)", folded):
            taken.update(range(*whole.span()))
        reworded |= stems(words)
    rest = "".join("\n" if index in taken else letter for index, letter in enumerate(text.plain))
    stretches = (_lacking(stretch.strip(_EDGE), reworded) for stretch in _CLAUSE_BREAK.split(rest))
    return list(dict.fromkeys(filter(None, stretches)))


def _lacking(stretch: str, kept: set[str]) -> str:
    """Without the words at its ends that the draft has. Nothing, if the rest says nothing."""
    words = stretch.split(" ")
    places = [at for at, word in enumerate(words) if stems(word) - kept or has_cue("negation", fold(word))]
    if not places:
        return ""
    known = [at for at, word in enumerate(words) if stems(word) and at not in places]
    start = max((at + 1 for at in known if at < places[0]), default=0)
    end = min((at for at in known if at > places[-1]), default=len(words))
    return " ".join(words[start:end])
