"""Tidying a title that a model copied too much into."""

from collections.abc import Sequence

from relaine_bot.interpret.fact import Fact
from relaine_bot.interpret.grounding import Request
from relaine_bot.interpret.language import has_cue, languages
from relaine_bot.interpret.text import Text, fold

_EDGE = " ,.;:!?-"


def tidy_title(title: str, used: Sequence[Fact], request: Request) -> str:
    """Drop "remind me to" from its start, and from its ends whatever has a parameter of its own."""
    is_quoted = fold(title) in request.folded and fold(title) not in request.text.masked
    if is_quoted:
        return title
    title = Text(title).plain
    phrases = {request.folded[fact.start : fact.end] for fact in used} | {fold(fact.words) for fact in used}
    while (shorter := _shortened(title, sorted(phrases, key=len, reverse=True))) not in ("", title):
        title = shorter
    return title


def _shortened(title: str, phrases: Sequence[str]) -> str:
    folded = fold(title)
    for language in languages():
        if preamble := language.cues["preamble"].match(folded):
            return title[preamble.end() :].lstrip(_EDGE)
    for phrase in phrases:
        if folded.endswith(f" {phrase}") and not has_cue("dangling", folded[: -len(phrase)].rstrip(_EDGE)):
            return title[: -len(phrase)].rstrip(_EDGE)
        if folded.startswith((f"{phrase},", f"{phrase}:")):
            return title[len(phrase) :].lstrip(_EDGE)
    return title
