"""Reads a command by a declared action's `usage`, with no model.

The words are split once, and each part of a usage takes its share from the left and never gives it back, so
the time is linear. Every word ends up in a value, in the reason or in a question.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from itertools import takewhile

import regex

from relaine_bot.actions.usage import OWN_HEADS
from relaine_bot.domain import ActionSpec, Context, Reader, Reading, Setback, shorten
from relaine_bot.domain.limits import RATIONALE_MAX_LENGTH
from relaine_bot.domain.params import type_of
from relaine_bot.domain.usage import Usage, folded
from relaine_bot.evidence import JsonObject
from relaine_bot.reading.draft import QUICK_RATIONALE, Draft
from relaine_bot.reading.values import Ambiguous, Unreadable, is_text, read_value

# No quotation can hold its own opening mark, which keeps the search linear when nothing closes.
_WORD = regex.compile(
    r"""(?|["“”„]([^"“”„]*+)["“”]|«\s*+([^«»]*+)»|```([^`]++)```|`([^`]++)`"""
    r"""|['‘’]((?:[^'‘’]|(?<=\w)['’](?=\w))*+)['’])[,.]?(?!\S)|\S++"""
)
_UNCLOSED = regex.compile(r"""["“”„«][^"“”»]*+""")
_THOUSANDS = regex.compile(r"[0-9]{3}(?:[.,][0-9]+)?")
_CURRENCIES = ("$", "€", "£", "usd", "eur", "gbp", "euro", "euros", "dollar", "dollars")
# These begin a reason wherever they stand. The others could also be a part of a text.
_SURE_REASONS = ("why:", "reason:", "raison:", "motif:")
_BECAUSE = ("because", "parce")
_REASONS = (*_SURE_REASONS, *_BECAUSE, "--", "—", "–")
_MOST_WORDS_IN_A_VALUE = 12
_LIKENESS_OF_A_SLIP = 0.8


@dataclass(frozen=True)
class _Word:
    start: int
    end: int
    # Without its quotation marks.
    text: str
    is_quoted: bool

    @property
    def key(self) -> str:
        """For comparing with a usage's own words, which a quotation never is."""
        return "" if self.is_quoted else folded(self.text)


@dataclass
class Matched:
    """What a command says, whether or not it is whole. No value has been held against its bounds."""

    usage: Usage
    draft: Draft
    reason: str = ""
    # Where in the text each parameter was typed, even one that could not be read.
    spans: dict[str, tuple[int, int]] = field(default_factory=dict)
    # How many of the usage's parts had something typed for them.
    reached: int = 0


def match_usage(text: str, specs: Iterable[ActionSpec], context: Context) -> Matched | None:
    """Pure and quick. None where the text does not begin like any usage."""
    usages = [(spec, usage) for spec in specs for usage in spec.usages]
    words = _words(text) if usages else []
    if not words:
        return None

    def begun(usage: Usage) -> tuple[str, ...]:
        return tuple(word.key.rstrip(":,") for word in words[: len(usage.head)])

    def read(spec: ActionSpec, usage: Usage, start: int) -> Matched:
        return _Matcher(text, words, context, Matched(usage, Draft(spec)), start).read()

    found = [read(spec, usage, len(usage.head)) for spec, usage in usages if begun(usage) == usage.head]
    if found:
        return max(found, key=_fit)
    if (words[0].key,) in OWN_HEADS and len(words) > 1 and words[1].text.startswith("#"):
        return None
    for spec, usage in usages:
        is_named = words[0].key == folded(spec.name) and (words[0].key,) not in OWN_HEADS
        if is_named or is_slip(begun(usage), usage.head):
            near = read(spec, usage, 1 if is_named else len(usage.head))
            # A sentence can begin with a word like a usage's. It is a slip only if the rest fits closely.
            if is_named or (not near.draft.questions and (near.reason or len(words) == len(usage.parts))):
                near.draft.ask("", Setback.AMBIGUOUS, f"Did you mean “{' '.join(usage.head)}”?")
                return near
    return None


def read_by_usage(text: str, specs: Iterable[ActionSpec], context: Context) -> Reading | None:
    matched = match_usage(text, specs, context)
    return reading_of(matched) if matched else None


def reading_of(matched: Matched) -> Reading:
    spec = matched.draft.action
    # A default is the action's to apply, so its parameter is not missing.
    required = [it for it in spec.schema.get("required", ()) if "default" not in spec.properties.get(it, {})]
    draft = replace(matched.draft, action=replace(spec, schema=spec.schema | {"required": required}))
    reading = draft.finish(Reader(kind="quick"), matched.reason or QUICK_RATIONALE)
    if reading.outcome == "draft":
        return reading
    how = f"Write it as: {' or '.join(map(str, spec.usages))}"
    return reading.model_copy(update={"message": f"{reading.message} {how}", "rationale": matched.reason})


def form_asked_for(text: str, specs: Iterable[ActionSpec]) -> ActionSpec | None:
    """The declared action whose name, or whose usage's first words, are all that was typed."""
    typed = tuple(folded(text).split())
    for spec in specs:
        heads = [usage for usage in spec.usages if usage.head == typed]
        is_whole_command = any(len(usage.parts) == len(typed) for usage in heads)
        if (heads or typed == (folded(spec.name),)) and not (is_whole_command or spec.is_built_in):
            return spec
    return None


def _words(text: str) -> list[_Word]:
    def word(found: regex.Match[str]) -> _Word:
        inner = found[0] if found[1] is None else found[1]
        return _Word(*found.span(), inner.rstrip() if found[0][0] == "«" else inner, found[1] is not None)

    return list(map(word, _WORD.finditer(text)))


def _fit(matched: Matched) -> tuple[int, int, bool, int]:
    """A longer usage with a question beats a shorter one whose last text would swallow the doubt."""
    usage = matched.usage
    return len(usage.head), matched.reached, not matched.draft.questions, -len(usage.names)


def is_slip(typed: tuple[str, ...], head: tuple[str, ...]) -> bool:
    one, other = " ".join(typed), " ".join(head)
    if typed in OWN_HEADS or (typed[:1] in OWN_HEADS and typed[0] != head[0]) or len(one) > 2 * len(other):
        return False
    return SequenceMatcher(None, one, other).ratio() >= _LIKENESS_OF_A_SLIP


@dataclass
class _Matcher:
    text: str
    words: list[_Word]
    context: Context
    matched: Matched
    # The next word to read.
    at: int

    def read(self) -> Matched:
        matched, usage = self.matched, self.matched.usage
        for place, part in enumerate(usage.parts[len(usage.head) :], len(usage.head) + 1):
            word = self.words[self.at] if self.at < len(self.words) else None
            if not part.is_value and word and word.key == folded(part.text):
                self.at += 1
            elif word is None or (word.key in _REASONS and self.words[self.at + 1 :]):
                absent = f"The {part.text} is missing." if part.is_value else f"“{part.text}” is missing."
                self._ask(part.text if part.is_value else "", Setback.MISSING_PARAMETER, absent)
                continue
            elif part.is_value:
                following = usage.parts[place] if place < len(usage.parts) else None
                is_before_text = following and following.is_value and is_text(self._schema(following.text))
                self._value(part.text, is_last=following is None, is_before_text=bool(is_before_text))
            else:
                where = f"“{self._rest()}” stands where “{part.text}” should."
                self._ask("", Setback.AMBIGUOUS, f"{where} Put a value that has spaces in quotes.")
                return matched
            matched.reached += 1
        self._reason()
        return matched

    def _value(self, name: str, *, is_last: bool, is_before_text: bool) -> None:
        schema, first = self._schema(name), self.words[self.at]
        if is_last and is_text(schema):
            count = self._length_of_last_text(name)
        elif first.is_quoted or is_text(schema):
            count = 1
        else:
            count = self._length_of_value(name, is_before_text=is_before_text)
        typed = self._typed(count, is_whole=is_last and is_text(schema))
        self.matched.spans[name] = first.start, self.words[self.at + count - 1].end
        self.at += count
        try:
            if not first.is_quoted and _UNCLOSED.fullmatch(typed):
                raise Unreadable("opens a quotation and does not close it")
            self.matched.draft.params[name] = read_value(typed, schema, self.context)
        except Unreadable as cause:
            setback = Setback.AMBIGUOUS if isinstance(cause, Ambiguous) else Setback.INVALID_PARAMETER
            self._ask(name, setback, f"The {name}, “{shorten(typed, 60)}”, {cause}.")

    def _length_of_last_text(self, name: str) -> int:
        rest = self.words[self.at :]
        if rest[0].is_quoted and (len(rest) == 1 or rest[1].key in _REASONS):
            return 1
        marks = [(place, word.key) for place, word in enumerate(rest) if place and word.key in _REASONS]
        if sure := [place for place, key in marks if key in _SURE_REASONS]:
            return sure[0]
        if marks and "pattern" in self._schema(name):
            return marks[0][0]
        if marks:
            doubt = f"“{rest[marks[0][0]].text}” could be part of the {name}, or begin your reason."
            self._ask(name, Setback.AMBIGUOUS, f"{doubt} Put the {name} in quotes, or write “why:”.")
        return len(rest)

    def _length_of_value(self, name: str, *, is_before_text: bool) -> int:
        """The most words that make one value, as "3 April 2027" and "in progress" do."""
        schema, rest = self._schema(name), self.words[self.at : self.at + _MOST_WORDS_IN_A_VALUE]
        if type_of(schema) in ("integer", "number") and "enum" not in schema:
            after = rest[1].key if rest[1:] else ""
            if is_before_text and _THOUSANDS.fullmatch(after) and len(rest[0].text) <= 3:
                doubt = (
                    f"“{self._typed(2)}” could be one number. Write it without spaces, or quote what follows."
                )
                self._ask(name, Setback.AMBIGUOUS, doubt)
            return 2 if is_before_text and after in _CURRENCIES else 1
        if type_of(schema) == "array":
            # A comma promises another item, so a wrong one must not pass for the next value.
            items = takewhile(lambda word: word.text.endswith(","), self.words[self.at : -1])
            if commas := len(list(items)):
                return commas + 1
        for count in range(len(rest), 1, -1):
            try:
                read_value(self._typed(count), schema, self.context)
            except Unreadable as cause:
                if not isinstance(cause, Ambiguous):
                    continue
            return count
        return 1

    def _reason(self) -> None:
        rest = self.words[self.at :]
        if len(rest) > 1 and rest[0].key in _REASONS:
            # "Because of the delay" needs its first word.
            self.at += rest[0].key not in _BECAUSE
            self.matched.reason = self._typed(len(self.words) - self.at, is_whole=True)
            if (length := len(self.matched.reason)) > RATIONALE_MAX_LENGTH:
                too_long = f"The reason has {length:,} characters; the limit is {RATIONALE_MAX_LENGTH:,}."
                self._ask("the reason", Setback.INVALID_PARAMETER, too_long)
        elif rest:
            advice = "Put a value that has spaces in quotes, and “because” before a reason."
            self._ask("the rest", Setback.AMBIGUOUS, f"“{self._rest()}” is left over. {advice}")

    def _typed(self, count: int, *, is_whole: bool = False) -> str:
        first, last = self.words[self.at], self.words[self.at + count - 1]
        if count == 1 and first.is_quoted:
            return first.text
        typed = self.text[first.start : last.end]
        # A comma after a value only parts it from the next.
        return typed if is_whole else typed.removesuffix(",") or typed

    def _rest(self) -> str:
        return shorten(self.text[self.words[self.at].start :], 60)

    def _schema(self, name: str) -> JsonObject:
        return self.matched.draft.action.properties[name]

    def _ask(self, name: str, setback: Setback, question: str) -> None:
        self.matched.draft.ask(name, setback, question)
