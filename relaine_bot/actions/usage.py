"""The mistakes that a `usage` can have. Each raises `ValueError`."""

import re
from collections.abc import Iterable, Mapping
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from relaine_bot.actions.mistakes import Misfit
from relaine_bot.domain import ActionSpec
from relaine_bot.domain.params import type_of
from relaine_bot.domain.usage import Usage, folded
from relaine_bot.evidence import JsonObject

_OWN_COMMANDS = """
    help, aide, tasks, pending, show, list, audit, history, verify, spend, export, approve, reject,
    show tasks, show pending, show audit, show spend, list tasks, list pending, list audit, list spend,
    audit log, audit trail, add, add task, create, create task, new, new task, task, todo, remind, remind me,
    done, close, close task, complete, finish, resolve, mark, start, start task, begin, resume, reopen,
    cancel, cancel task, drop, abandon, assign, reassign, unassign, take, give, move, push, postpone,
    reschedule, rename, set, make, change, update, edit, remove, remove the, clear,
    ajoute, cree, rappelle-moi, termine, commence, rouvre, annule, assigne, desassigne, donne-moi, reporte,
    grants, show grants, list grants, passkey, passkeys,
    retire, renomme, mets
"""
# What the lookups and the quick syntax for tasks begin with.
OWN_HEADS = frozenset(tuple(command.split()) for command in _OWN_COMMANDS.split(","))
_WORD = re.compile(r"\w[\w'’./:-]*")
_SCALARS = ("string", "integer", "number", "boolean")
_LONGEST = 200


def _well_formed(written: str) -> str:
    usage = Usage(written)
    if len(written) > _LONGEST:
        raise ValueError(f"Keep it to {_LONGEST} characters")
    if written.lstrip().startswith("/"):
        raise ValueError("Leave out /relaine, and write only what follows it")
    if odd := [part.text for part in usage.parts if not (part.is_value or _WORD.fullmatch(part.text))]:
        raise ValueError(
            f'"{odd[0]}" is neither a word nor a {{name}}. Put a space on each side of a {{name}}'
        )
    if not usage.head:
        raise ValueError('Begin with a word, as in "refund {order}"')
    if usage.head in OWN_HEADS:
        head = " ".join(usage.head)
        raise ValueError(
            f'"{head}" begins a command of Relaine\'s own. Choose another word, or add one after it'
        )
    if twice := [name for name in usage.names if usage.names.count(name) > 1]:
        raise ValueError(f"It names {{{twice[0]}}} twice. Remove one")
    return written


Usages = Annotated[
    tuple[Annotated[str, AfterValidator(_well_formed)], ...],
    BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
    Field(min_length=1, max_length=10),
]


def check_against_schema(usages: Iterable[str], schema: JsonObject, subject: Iterable[str]) -> None:
    known = ActionSpec("", "", schema).properties
    needed = [
        name for name in (*schema.get("required", ()), *subject) if "default" not in known.get(name, {})
    ]
    for usage in map(Usage, usages):
        for name in usage.names:
            if name not in known:
                advice = f"Choose from {', '.join(known)}" if known else "Describe it in params"
                raise ValueError(f'"{usage.written}" names {{{name}}}, which is no parameter. {advice}')
            if not _can_be_typed(known[name]):
                advice = "Give it a plain type or an enum, or leave it to the form"
                raise ValueError(
                    f'"{usage.written}" names {{{name}}}, which cannot be typed in a line. {advice}'
                )
        if absent := [name for name in needed if name not in usage.names]:
            advice = f"Add {{{absent[0]}}}, or give it a default"
            raise ValueError(f'"{usage.written}" cannot fill {absent[0]}, which is required. {advice}')


def check_apart(usages: Mapping[str, Iterable[str]]) -> None:
    """By action. An action's name is taken too, since that alone opens its form."""
    owners: dict[tuple[str, ...], str] = {(folded(name),): name for name in usages}
    for name, written in usages.items():
        for usage in map(Usage, written):
            if (owner := owners.setdefault(usage.head, name)) != name:
                taken = f'"{" ".join(usage.head)}" already asks for {owner}'
                told = f'actions.{name} has usage = "{usage.written}", but {taken}. Begin it otherwise'
                raise Misfit(told, "actions", name, "usage")


def _can_be_typed(schema: JsonObject) -> bool:
    items = schema.get("items")
    if type_of(schema) == "array" and isinstance(items, dict):
        return "enum" in items or type_of(items) == "string"
    return "enum" in schema or type_of(schema) in _SCALARS
