"""For a long message the model writes its own title and description. Where they stray from the message,
the requester's words take their place."""

import regex

from relaine_bot.evidence.canonical import JsonObject
from relaine_bot.reading.language import language_of
from relaine_bot.reading.numbers import find_numbers
from relaine_bot.reading.request import Request
from relaine_bot.reading.task_names import stems
from relaine_bot.reading.text import Text, fold
from relaine_bot.reading.titles import title_wordings

_BETWEEN_SENTENCES = regex.compile(r"(?<=[.!?;]) |\n")
# The share of its words that a faithful summary has from the message.
_LEAST_SHARED = 0.5


def faithful(params: JsonObject, request: Request) -> JsonObject:
    kept = dict(params)
    title, description = params.get("title"), params.get("description")
    if isinstance(description, str) and _strays(description, request):
        kept["description"] = request.text.plain
    if isinstance(title, str) and _strays(title, request) and (own := _own_title(request)):
        kept |= {"title": own, "description": request.text.plain}
    return kept


def _strays(prose: str, request: Request) -> bool:
    """Whether it is in another language, has a figure of its own, or is mostly new words."""
    text = Text(prose)
    language = language_of(text)
    is_plainly_in_it = not language.common_words.isdisjoint(fold(prose).split())
    if is_plainly_in_it and language is not language_of(request.text):
        return True
    if any(
        said[0].isdigit() and number not in request.numbers for number, said in find_numbers(text).items()
    ):
        return True
    return len(stems(prose) & stems(request.text.plain)) < _LEAST_SHARED * len(stems(prose))


def _own_title(request: Request) -> str | None:
    """From the first sentence that asks for work."""
    for words in _BETWEEN_SENTENCES.split(request.text.plain):
        sentence = Request(Text(words), request.context)
        asks = sentence.has_cue("new_task") or sentence.has_cue("work")
        if asks and (wordings := title_wordings(sentence)):
            return wordings[0]
    return None
