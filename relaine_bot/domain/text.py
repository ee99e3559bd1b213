"""People's text, made safe to judge by eye."""

import json
from collections.abc import Mapping

import regex

_HIDDEN = regex.compile(
    r"""
    # The selector and the joiner that ordinary emoji are built from hide nothing.
    (?P<emoji>\p{Extended_Pictographic}[\uFE0F\p{Emoji_Modifier}]?(?:\u200D(?=\p{Extended_Pictographic}))?)
    | [\p{C}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}\u2800]
    # A typed escape must not pass for a real one.
    | \\(?=u\{)
    """,
    regex.VERBOSE,
)


def visible(text: str, *, keep_lines: bool = False) -> str:
    r"""Show invisible, control and direction-changing characters as escapes such as `\u{200B}`."""

    def escape(match: regex.Match[str]) -> str:
        if match["emoji"] or (keep_lines and match[0] == "\n"):
            return match[0]
        return escaped(match[0])

    return _HIDDEN.sub(escape, text)


def escaped(character: str) -> str:
    return f"\\u{{{ord(character):04X}}}"


def shorten(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1].rstrip() + "…"


def shown_bytes(params: Mapping[str, object], rationale: str) -> int:
    """At most this much of a view is needed to show a call in full, escapes and markup included."""
    text = json.dumps([params, rationale], ensure_ascii=False)
    return len(json.dumps(visible(text))) + 400 * len(params) + 1000
