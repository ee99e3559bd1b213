"""Words are stored, and may go to the model, before anyone knows what they mean. These must not be."""

import re

from relaine_bot.actions.usage import OWN_HEADS
from relaine_bot.domain import ActionSpec, Context, Reading, Setback
from relaine_bot.domain.usage import folded
from relaine_bot.errors import InvalidInput
from relaine_bot.policy.privacy import Hiding
from relaine_bot.policy.rulebook import Rulebook
from relaine_bot.reading.usage import Matched, is_slip, match_usage


class MayHoldSecrets(InvalidInput):
    def __init__(self, action: ActionSpec) -> None:
        super().__init__(
            f"{action.name} takes a hidden value, so these words were not stored or sent to the model."
        )
        self.action = action


def refuse_secrets(text: str, rulebook: Rulebook, context: Context) -> None:
    if action := _action_with_secrets(text, rulebook, context):
        raise MayHoldSecrets(action)


def without_secrets(reading: Reading, rulebook: Rulebook) -> Reading:
    """For words that gave no sign of holding one, and so were stored. They get no card."""
    if not (reading.action and (places := rulebook.hiding(reading.action).places(reading.params))):
        return reading
    message = (
        "These words seem to hold a hidden value, which Relaine could not tell before it had stored them. "
        "Treat that value as exposed, and give a new one in a form or as a call's parameter."
    )
    params = {name: value for name, value in reading.params.items() if name not in {at[0] for at in places}}
    return Reading(
        outcome="needs_input",
        read_by=reading.read_by,
        action=reading.action,
        params=params,
        setback=Setback.INVALID_PARAMETER,
        message=message,
    )


def _action_with_secrets(text: str, rulebook: Rulebook, context: Context) -> ActionSpec | None:
    """The action with a hidden parameter that the words begin like, name, or name that parameter of."""
    expected = {name: names for name in rulebook.specs if (names := rulebook.hiding(name).expected)}
    if not expected:
        return None
    if matched := match_usage(text, rulebook.specs.values(), context):
        return matched.draft.action if matched.draft.action.name in expected else None
    said = _spaced(text)
    is_own = tuple(said.split()[:1]) in OWN_HEADS
    if is_own and re.search('["“«#]', text):
        return None
    named = [action for action in expected if _spaced(action) in said]
    named += [action for action, names in expected.items() if any(_spaced(it) in said for it in names)]
    named += [action for action in expected if not is_own and _hints_at(rulebook.specs[action], said)]
    return rulebook.specs[named[0]] if named else None


def _hints_at(action: ActionSpec, said: str) -> bool:
    """The words hold the beginning of one of its usages, or begin with a slip for it."""
    heads = [tuple(_spaced(" ".join(usage.head)).split()) for usage in action.usages]
    return any(f" {' '.join(it)} " in said or is_slip(tuple(said.split()[: len(it)]), it) for it in heads)


def may_spill(text: str, matched: Matched, hiding: Hiding) -> bool:
    """A hidden value with a space in it would run on into a later text, which a card shows."""
    ends = [end for name, (_, end) in matched.spans.items() if hiding.hides(name)]
    return any(
        start > min(ends, default=start)
        and len(typed.split()) > 1
        and matched.draft.params.get(name) == typed
        for name, (start, end) in matched.spans.items()
        if (typed := text[start:end]) and not hiding.hides(name)
    )


def _spaced(text: str) -> str:
    """So that `api_key` is found in "the API key: …"."""
    return " ".join(["", *re.findall(r"[^\W_]+", folded(text)), ""])
