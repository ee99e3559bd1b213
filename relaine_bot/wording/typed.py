"""What people may type in place of the English words. Every language is understood in every workspace.

A language's `typed.toml` lists them under the English that they stand for.
"""

import tomllib
import unicodedata
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Literal

Table = Literal["commands", "filters", "nouns", "replies"]


def in_english(words: Sequence[str], table: Table) -> tuple[list[str], int]:
    """The English for the longest phrase that these words begin with, and how many of them it stands for."""
    phrases, typed = _phrases(table), tuple(map(_folded, words))
    for length in range(len(typed), 0, -1):
        if english := phrases.get(typed[:length]):
            return english.split(), length
    return [], 0


@cache
def _phrases(table: Table) -> dict[tuple[str, ...], str]:
    return {
        tuple(_folded(phrase).split()): english
        for file in sorted(Path(__file__).parent.glob("*/typed.toml"))
        for english, phrases in tomllib.loads(file.read_text("utf-8")).get(table, {}).items()
        for phrase in phrases
    }


def _folded(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text.casefold().replace("’", "'"))
    return "".join(letter for letter in letters if not unicodedata.combining(letter))
