"""What people may type in place of the English words. Every language is understood in every workspace.

A language's `typed.toml` lists them under the English that they stand for.
"""

import tomllib
import unicodedata
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal

from relaine_bot.wording import language

Table = Literal["commands", "filters", "nouns", "replies"]


def in_english(words: Sequence[str], table: Table) -> tuple[list[str], int]:
    """The English for the longest phrase that these words begin with, and how many of them it stands for."""
    phrases, typed = _phrases(table), tuple(map(_folded, words))
    for length in range(len(typed), 0, -1):
        if english := phrases.get(typed[:length]):
            return english.split(), length
    return [], 0


def command(english: str) -> str:
    """How to type it in the language being spoken."""
    return _files().get(language(), {}).get("commands", {}).get(english, [english])[0]


@cache
def _files() -> dict[str, dict[Table, dict[str, list[str]]]]:
    paths = sorted(Path(__file__).parent.glob("*/typed.toml"))
    files: dict[str, Any] = {path.parent.name: tomllib.loads(path.read_text("utf-8")) for path in paths}
    return files


@cache
def _phrases(table: Table) -> dict[tuple[str, ...], str]:
    return {
        tuple(_folded(phrase).split()): english
        for file in _files().values()
        for english, phrases in file.get(table, {}).items()
        for phrase in phrases
    }


def _folded(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text.casefold().replace("’", "'"))
    return "".join(letter for letter in letters if not unicodedata.combining(letter))
