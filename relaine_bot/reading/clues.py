"""A request word by word: where a value stands in it, and what the words beside that place say of it."""

from bisect import bisect_left, bisect_right
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise, takewhile

import regex

from relaine_bot.reading.language import after, find_cues, has_cue, languages, stems
from relaine_bot.reading.text import QUOTATION, Text, fold

# Consecutive words of a request, by their places.
Run = range
# What points at one parameter: stems and kinds of word, each with its weight.
Label = Mapping[str, float]

_WORD = regex.compile(r"[$€£¥%#]|\d+(?:[.,]\d+)*|[\p{L}\p{M}]+")
_JOINT = regex.compile(r"(?<=\p{Ll})(?=\p{Lu})")
_BREAK = regex.compile(r"[,;\n]|[.!?]\W*\s")
_SENTENCE_END = regex.compile(r"\n|[.!?]\W*\s")
# What joins the parts of "api-gateway", "v2.1" or an address. An apostrophe does not.
_GLUE = regex.compile(r"[^\s',;()\[\]=]*")
_CODE = regex.compile(r"\p{L}.*(\d|[_@/]|\.\p{L}{2})")
_LEAD = regex.compile(r"(?r)(?<!\S)[/~.@+-]+")
_TAIL = regex.compile(r"[/+]+(?![^\s.,;])")
_YEAR = regex.compile(r"(in|en) (19|20)\d\d")
_WORDS_BEFORE = 4
_WORDS_AFTER = 3
_SHORTEST_PREFIX = 4


@lru_cache(maxsize=4096)
def kinds_of(word: str) -> frozenset[str]:
    """As "euros" gives ":money" and ":money.eur". The colon keeps a kind from passing for a stem."""
    kinds = [kind for language in languages() for kind, words in language.kin.items() if word in words]
    return frozenset(f":{name}" for kind in kinds for name in (kind, kind.partition(".")[0]))


def units_among(kinds: Label | frozenset[str]) -> set[str]:
    return {kind for kind in kinds if kind.startswith(":") and "." in kind}


def words_of(text: str) -> list[str]:
    return _WORD.findall(fold(text))


def words_of_name(identifier: str) -> list[str]:
    return words_of(_JOINT.sub(" ", identifier))


def meaning(word: str) -> str:
    """Its stem, or nothing for a figure or a word that only links others."""
    stem = min(stems(word), default="") if word.isalpha() and ":link" not in kinds_of(word) else ""
    # So that "notify" meets "notified" and "notification".
    return f"{stem[:-1]}i" if stem[1:].endswith("y") else stem


def meanings(words: list[str]) -> set[str]:
    return {stem for word in words if (stem := meaning(word))}


def topics(words: list[str]) -> list[str]:
    """The stems that say what something is about, in order. "Get" and "details" do not."""
    return [stem for word in words if (stem := meaning(word)) and ":vague" not in kinds_of(word)]


def is_negative(word: str) -> bool:
    return has_cue("negation", word) or not kinds_of(word).isdisjoint((":without", ":off"))


def is_akin(stem: str, other: str) -> bool:
    """As "temp" is to "temperature"."""
    short, long = sorted((stem, other), key=len)
    return short == long or (len(short) >= _SHORTEST_PREFIX and long.startswith(short))


def is_among(stem: str, others: Iterable[str]) -> bool:
    return any(is_akin(stem, other) for other in others)


def label_of(name: str, description: str, *, common: Container[str]) -> Label:
    """A name says more than a description, and the stems `common` to the whole action say least."""
    label: dict[str, float] = {}
    for word in words_of(description):
        kinds = kinds_of(word) if meaning(word) else units_among(kinds_of(word))
        label |= dict.fromkeys([meaning(word), *kinds], 0.5 if meaning(word) in common else 1)
    for word in words_of_name(name):
        label |= dict.fromkeys(kinds_of(word), 2) | {meaning(word): 3}
    # The "a" of "a = 2" is a name, and no article.
    label[f"{fold(name)}="] = 3
    return {key: weight for key, weight in label.items() if key not in ("", ":link", ":vague")}


@dataclass(frozen=True)
class Word:
    start: int
    end: int
    folded: str
    stem: str
    # What stands between the word before and this one.
    gap: str

    @property
    def is_figure(self) -> bool:
        return self.folded[0].isdigit()

    @property
    def is_topic(self) -> bool:
        return len(self.stem) > 1 and ":vague" not in kinds_of(self.folded)

    @cached_property
    def opens_clause(self) -> bool:
        return bool(_BREAK.search(self.gap)) or has_cue("clause_break", self.folded)


class Clues:
    def __init__(self, text: Text) -> None:
        self._text = text
        self.words: list[Word] = []
        folded, end = fold(text.plain), 0
        for match in _WORD.finditer(folded):
            self.words.append(Word(*match.span(), match[0], meaning(match[0]), folded[end : match.start()]))
            end = match.end()

    def run(self, start: int, end: int) -> Run:
        """The words that these characters touch."""
        first = bisect_right(self.words, start, key=lambda word: word.end)
        return range(first, bisect_left(self.words, end, key=lambda word: word.start))

    def typed(self, run: Run) -> str:
        """With the marks that cling to it, as in "/var/log/" and "C++"."""
        if run in self.quotations:
            return self.quotations[run]
        plain, start, end = self._text.plain, self.words[run[0]].start, self.words[run[-1]].end
        lead, tail = _LEAD.match(plain, 0, start), _TAIL.match(plain, end)
        return plain[lead.start() if lead else start : tail.end() if tail else end]

    def find(self, value: str) -> list[Run]:
        """Each place that states it, in the singular or the plural. A unit may go by any of its names."""
        wanted = words_of(value)
        places = range(len(self.words) - len(wanted) + 1) if wanted else ()
        return [
            range(at, at + len(wanted))
            for at in places
            if all(self._is_same(at + step, word) for step, word in enumerate(wanted))
        ]

    def find_choice(self, choice: str) -> list[Run]:
        """A fixed choice may also be stated by other forms of its words, in any order."""
        wanted = meanings(words_of_name(choice))
        places = {word.stem: at for at, word in enumerate(self.words) if word.stem in wanted}
        if (found := self.find(choice)) or not wanted or len(places) < len(wanted):
            return found
        return [] if regex.search(r"\d", choice) else [range(at, at + 1) for at in places.values()]

    @cached_property
    def quotations(self) -> dict[Run, str]:
        plain = self._text.plain
        quoted = (match.span(1) for match in QUOTATION.finditer(self._text.masked))
        return {run: plain[start:end].strip() for start, end in quoted if (run := self.run(start, end))}

    @cached_property
    def tokens(self) -> list[Run]:
        """What is written with no space in it."""
        starts = [at for at, word in enumerate(self.words) if not at or not _GLUE.fullmatch(word.gap)]
        return [range(start, stop) for start, stop in pairwise([*starts, len(self.words)])]

    @cached_property
    def names(self) -> list[Run]:
        """Quotations, words in capitals inside a sentence, and codes such as A-17."""
        names: list[Run] = []
        for token in self.tokens:
            first, typed = self.words[token[0]], self.typed(token)
            if token[0] in self.in_quotations or first.gap.endswith("<@"):
                continue
            if _CODE.match(typed):
                names.append(token)
            elif token[0] and not _SENTENCE_END.search(first.gap) and typed[0].isupper() and typed != "I":
                goes_on = names and names[-1].stop == token[0] and first.gap == " "
                names.append(range(names.pop().start, token.stop) if goes_on else token)
        return [*self.quotations, *names]

    @cached_property
    def in_names(self) -> set[int]:
        return {at for name in self.names for at in name}

    @cached_property
    def in_quotations(self) -> set[int]:
        return {at for quotation in self.quotations for at in quotation}

    @cached_property
    def negations(self) -> list[Run]:
        runs = {*self.cued("negation"), *self.of_kind(":without")}
        # The "no" of "order no 12" is short for "number".
        numbered = {
            at for at, (it, then) in enumerate(pairwise(self.words)) if it.folded == "no" and then.is_figure
        }
        return sorted((run for run in runs if run[0] not in numbered), key=min)

    def cued(self, name: str) -> list[Run]:
        return [run for match in find_cues(name, self._text.masked) if (run := self.run(*match.span()))]

    def of_kind(self, kind: str) -> list[Run]:
        return [range(at, at + 1) for at, word in enumerate(self.words) if kind in kinds_of(word.folded)]

    def clause_from(self, run: Run) -> Run:
        rest = takewhile(lambda word: not word.opens_clause, self.words[run.stop : run.stop + _WORDS_BEFORE])
        return range(run.start, run.stop + len(list(rest)))

    def ends_a_phrase(self, run: Run) -> bool:
        if run.stop == len(self.words) or _SENTENCE_END.search(self.words[run.stop].gap):
            return True
        return bool(after("continues", self._text.masked, self.words[run[-1]].end))

    def negations_of(self, run: Run, taken: Container[int], *, is_switch: bool = False) -> list[Run]:
        """Each "not" or "without" that reaches it. A switch may also be followed by one, or by "off"."""
        reach = {at for at, _ in self._before(run, taken)}
        if not is_switch:
            return [it for it in self.negations if it[-1] in reach]
        following = self.clause_from(run)[len(run) :]
        # In "notify without delay", the negation is of what comes next.
        reach.update(
            at
            for at in following[:2]
            if at == following[-1] or after("negation", self._text.masked, self.words[at - 1].end)
        )
        return [it for it in (*self.negations, *self.of_kind(":off")) if it[-1] in reach]

    def beside(self, run: Run, taken: Container[int]) -> dict[str, float]:
        """The stems and kinds around it, each weighing less the further it stands."""
        near: dict[str, float] = {}
        inside = [(at, 1) for at in run if not self.words[at].stem and kinds_of(self.words[at].folded)]
        for at, distance in (*inside, *self._before(run, taken), *self._after(run, taken)):
            word = self.words[at]
            keys = [word.stem, *kinds_of(word.folded)] if word.stem or distance == 1 else []
            if at == run.start - 1 and regex.search("[=:]", self.words[run.start].gap):
                keys.append(f"{word.folded}=")
            for key in filter(None, keys):
                near[key] = max(near.get(key, 0), 1 / distance)
        if _YEAR.fullmatch(
            " ".join(word.folded for word in self.words[max(run.start - 1, 0) : run.stop][:3])
        ):
            near[":time.years"] = 1
        return near

    def units_of(self, run: Run) -> dict[str, int]:
        """The units that a figure is given in, each with its place."""
        sign = [at for at in (run.start - 1, run.start) if at >= 0 and self.words[at].folded in "$€£¥"]
        after = [at for at in range(run.stop, len(self.words))[:1] if self.words[at].gap in ("", " ", "-")]
        return {unit: at for at in (*sign, *after) for unit in units_among(kinds_of(self.words[at].folded))}

    def _is_same(self, at: int, other: str) -> bool:
        word = self.words[at]
        if word.folded == other or (other[2:] and word.folded.removesuffix("s") == other.removesuffix("s")):
            return True
        if word.gap == "'" or units_among(kinds_of(other)).isdisjoint(kinds_of(word.folded)):
            return False
        # US dollars are USD, and Canadian dollars are not.
        is_qualified = at - 1 in self.in_names and word.gap == " " and self.words[at - 1].folded.isalpha()
        return not (is_qualified and word.stem == "dollar") or other.startswith(self.words[at - 1].folded)

    def _before(self, run: Run, taken: Container[int]) -> Iterator[tuple[int, int]]:
        distance = 1
        for at in reversed(range(run.start)[-3 * _WORDS_BEFORE :]):
            word = self.words[at]
            if self.words[at + 1].opens_clause or word.is_figure or at in taken or distance > _WORDS_BEFORE:
                return
            # In "5 days 20 euros", the days are the 5's.
            if at and self.words[at - 1].is_figure and units_among(kinds_of(word.folded)):
                return
            yield at, distance
            distance += bool(word.stem)

    def _after(self, run: Run, taken: Container[int]) -> Iterator[tuple[int, int]]:
        """What it counts or measures, as in "3 more replicas" and "5 days of leave"."""
        distance = 1
        for at in range(run.stop, len(self.words))[: 3 * _WORDS_AFTER]:
            word = self.words[at]
            goes_on = word.stem or word.folded in ("of", "de", "d") or units_among(kinds_of(word.folded))
            if word.opens_clause or at in taken or not goes_on or distance > _WORDS_AFTER:
                return
            yield at, distance
            distance += bool(word.stem) and not units_among(kinds_of(word.folded))


def fit(label: Label, near: Mapping[str, float]) -> float:
    """How strongly the words near a place point at a parameter."""

    def weight(key: str) -> float:
        alike = (it for other, it in label.items() if key[0] != ":" and is_akin(key, other))
        return label.get(key) or max(alike, default=0)

    return round(sum(weight(key) * nearness for key, nearness in near.items()), 3)
