"""Finding a task from words of its title. This is done in code, so no stored title reaches the model."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import regex

from relaine_bot.reading.language import languages
from relaine_bot.reading.text import fold

_WORD = regex.compile(r"\w+")
_JOINT = regex.compile(r"_|(?<=\p{Ll})(?=\p{Lu})")
# Enough to tell most words apart, and few enough that "certificates" meets "certificat".
_STEM_LENGTH = 6
_MOST_CHOICES = 5


@dataclass(frozen=True)
class TaskSearch:
    # The tasks that fit best. Those with the fewest other words come first, then the newest.
    choices: tuple[int, ...] = ()
    # Whether their titles hold every word of the name.
    is_complete: bool = False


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


def search_tasks(name: str, tasks: Mapping[int, str]) -> TaskSearch:
    wanted = stems(name)
    shared = {number: len(wanted & stems(title)) for number, title in tasks.items()}
    most = max(shared.values(), default=0)
    if not most:
        return TaskSearch()
    best = [number for number, count in shared.items() if count == most]
    best = [number for number in best if fold(tasks[number]) == fold(name)] or best
    best.sort(key=lambda number: (len(stems(tasks[number])), -number))
    return TaskSearch(tuple(best[:_MOST_CHOICES]), is_complete=most == len(wanted))
