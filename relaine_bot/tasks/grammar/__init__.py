"""How tasks are asked for in words."""

from collections.abc import Sequence

from relaine_bot.domain import ActionSpec
from relaine_bot.reading import Grammar, OllamaModel, Readers
from relaine_bot.tasks.grammar import facts, intent, quick, settling, sketching
from relaine_bot.tasks.types import CREATE_TASK


def readers(specs: Sequence[ActionSpec], model: OllamaModel) -> Readers:
    can_create = any(spec.name == CREATE_TASK.name for spec in specs)
    hint = ' If you meant a new task, write add "Title".' if can_create else ""
    grammar = Grammar(
        quick.read_quickly, facts.search, intent.ruled_out, settling.settlement, sketching.sketch, hint
    )
    return Readers(specs, model, grammar)
