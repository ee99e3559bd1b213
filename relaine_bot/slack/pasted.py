"""What a person saw as they typed. Slack sends bold, italics and code as marks, and emoji as codes.

Marks between quotation marks are meant. So is a strike-through, which says that its words do not count.
"""

import emoji
import regex

from relaine_bot.reading.text import HIDDEN, QUOTED, fold

# No body can hold its own mark, which keeps each search linear.
_EMPHASIS = regex.compile(
    r"(?<![^\s(])(?P<marks>\*\*?_?|_\*?)(?=[^\s*_])"
    r"(?:[^*_\n]|(?<=\w)_(?=\w))++(?<=\S)(?P<marks>_?\*\*?|\*_|_)(?![^\s).,;:!?])"
)
# To the readers code is a quotation, which a whole command, its first word or an id never is.
_CODE = regex.compile(r"(?|\A```([^`]++)```\Z|\A`([^`]++)`\Z|\A`(\w++)`|`(#[0-9]++|[Pp]-\w{8})`)")
# Not in code, nor in a word, so that an address such as `fe80::a:b:c` is left alone.
_EMOJI = regex.compile(r"`[^`]++`(*SKIP)(*FAIL)|(?<![\w:/])(?::[a-z0-9_+-]++:)++(?!\w)")
_SKIN_TONE = regex.compile(r":skin-tone-([2-6]):")
_SKIN_TONES = dict(zip("23456", "🏻🏼🏽🏾🏿", strict=True))


def unformatted(text: str) -> str:
    text = _without_emphasis(text.strip().removeprefix("> "))
    return _EMOJI.sub(_pictures, _without_code(text)).strip()


def _without_emphasis(text: str) -> str:
    masked = QUOTED.sub(lambda quotation: HIDDEN * len(quotation[0]), fold(text))
    marks = set[int]()
    for found in _EMPHASIS.finditer(masked):
        opening, closing = found.captures("marks")
        if opening == closing[::-1]:
            marks.update(*(range(*span) for span in found.spans("marks")))
    return "".join(character for place, character in enumerate(text) if place not in marks)


def _without_code(text: str) -> str:
    quotations = [range(*found.span()) for found in QUOTED.finditer(fold(text)) if found[0][0] != "`"]
    quoted = set[int]().union(*quotations)
    return _CODE.sub(lambda code: code[0] if code.start() in quoted else code[1], text)


def _pictures(codes: regex.Match[str]) -> str:
    """A code that is not known, such as a workspace's own, stays as it is."""
    return emoji.emojize(_SKIN_TONE.sub(lambda tone: _SKIN_TONES[tone[1]], codes[0]), language="alias")
