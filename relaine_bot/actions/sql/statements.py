"""One statement as the operator wrote it, cut at its `:name` parameters. No value ever enters its text."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import regex

from relaine_bot.domain import InvalidParams
from relaine_bot.evidence import JsonObject

_TOKEN = regex.compile(
    r"""
      (?P<comment> --[^\r\n]* | (?P<block> /\* (?: [^/*]++ | /(?!\*) | \*(?!/) | (?&block) )*+ \*/ ) )
    | [eE]' (?: [^'\\] | \\. | '' )*+ '
    | '[^']*' | "[^"]*" | `[^`]*`
    | (?P<tag> \$ (?: [^\W\d]\w* )? \$ ) .*? (?P=tag)
    | (?P<unclosed> ['"`] | /\* | \$\$ )
    | (?P<foreign> \$?\{\w+\} | \$\w+ )
    | :: | (?<![\w\])]) : (?P<name> [^\W\d]\w* )
    | \w[\w$]* | .
    """,
    regex.VERBOSE | regex.DOTALL,
)
_READS = ("SELECT", "WITH", "VALUES", "TABLE")
_COUNTED = (*_READS, "INSERT", "UPDATE", "DELETE", "REPLACE", "MERGE")
_MANAGE_TRANSACTIONS = (
    "BEGIN",
    "START",
    "COMMIT",
    "END",
    "ROLLBACK",
    "ABORT",
    "SAVEPOINT",
    "RELEASE",
    "PREPARE",
)
_REACH_OUTSIDE = ("ATTACH", "DETACH", "VACUUM", "PRAGMA", "COPY", "LOAD")


@dataclass(frozen=True)
class Statement:
    # The text around the parameters. Comments are left out, since the engines disagree on where one ends.
    pieces: tuple[str, ...]
    names: tuple[str, ...]
    verb: str

    @classmethod
    def parse(cls, text: str) -> Self:
        """Raises `ValueError`."""
        if "\0" in text:
            raise ValueError("A statement cannot hold a NUL character. Remove it")
        pieces, names, has_ended = [""], [], False
        for token in _TOKEN.finditer(text):
            if token["comment"]:
                pieces[-1] += " "
            elif token[0] == ";":
                has_ended = True
            elif has_ended and not token[0].isspace():
                raise ValueError("Write one statement. An action's sql may also be a list of them")
            elif token["unclosed"]:
                raise ValueError(f"A {token[0]} is never closed. Close it")
            elif token["foreign"]:
                raise ValueError(f"{token[0]} would not be filled in. Write a parameter as :name")
            elif token["name"]:
                names.append(token["name"])
                pieces.append("")
            else:
                pieces[-1] += token[0]
        return cls(tuple(pieces), tuple(names), _verb(pieces[0]))

    @property
    def is_query(self) -> bool:
        """By its first word only. It is the engine that keeps a preview from writing."""
        return self.verb in _READS

    @property
    def is_counted(self) -> bool:
        """Whether the engine says how many rows it touched."""
        return self.verb in _COUNTED

    def marked(self, marks: Iterable[str]) -> str:
        """With the engine's own mark in the place of each parameter."""
        return "".join(piece + mark for piece, mark in zip(self.pieces, (*marks, ""), strict=True))


def check_statement(text: str) -> str:
    Statement.parse(text)
    return text


def check_query(text: str) -> str:
    if not Statement.parse(text).is_query:
        raise ValueError("A preview only reads. Write a select")
    return text


def check_names(texts: Iterable[str], schema: JsonObject) -> None:
    """Raises `ValueError` for a name that a call could leave out."""
    for name in (name for text in texts for name in Statement.parse(text).names):
        own = schema.get("properties", {}).get(name)
        if name not in schema.get("required", ()) and not (isinstance(own, dict) and "default" in own):
            advice = f'Add "{name}" to required in params, or give it a default'
            raise ValueError(f":{name} is not a required parameter. {advice}")


def require_bindable(names: Iterable[str], params: JsonObject) -> None:
    """Raises `InvalidParams` for what either engine would refuse, or cut short."""
    if problems := {name: f"The {name} {fault}." for name in names for fault in _faults(params.get(name))}:
        raise InvalidParams(problems)


def _faults(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in (*value, *value.values()) if isinstance(value, dict) else value:
            yield from _faults(item)
    elif isinstance(value, str) and "\0" in value:
        yield "cannot hold a NUL character"
    elif isinstance(value, int) and not -(2**63) <= value < 2**63:
        yield "is too large a number for a database. Send it as text"


def _verb(text: str) -> str:
    if not (first := regex.match(r"[\s(]*([A-Za-z]+)", text)):
        raise ValueError("It is not a statement. Begin it with a word such as update or select")
    verb: str = first[1].upper()
    if verb in _MANAGE_TRANSACTIONS:
        raise ValueError(f"Relaine begins and ends the transaction itself. Remove {verb}")
    if verb in _REACH_OUTSIDE:
        raise ValueError(f"{verb} reaches outside the action's transaction. Remove it")
    return verb
