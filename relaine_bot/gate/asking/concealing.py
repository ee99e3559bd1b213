"""Parts a call from its hidden values, on its way into a snapshot."""

from relaine_bot.actions.protocol import Action
from relaine_bot.domain import InvalidParams
from relaine_bot.domain.hidden import MARK, NOTHING, Hidden, Place, markers, spelt, value_at
from relaine_bot.domain.scrubbing import leaves
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import JsonObject
from relaine_bot.evidence.exact import exact
from relaine_bot.policy.privacy import Hiding

# They bound the work of scrubbing.
_MOST_VALUES, _MOST_BYTES = 100, 32 * 1024
_MARK_AS_A_NAME = f'"{MARK}":'.encode()


async def settled(
    action: Action, hiding: Hiding, params: JsonObject, earlier: Hidden | None, were_hidden: tuple[Place, ...]
) -> tuple[JsonObject, Hidden]:
    """The normalised parameters, with a marker for each hidden value, and those values.

    `earlier` are the values of the proposal that is being edited. Raises `InvalidInput`, which holds none.
    """
    kept = _kept(params, earlier, were_hidden) if _MARK_AS_A_NAME in exact(params) else NOTHING
    if not (hiding or were_hidden):
        return await action.normalise(params), NOTHING
    params = kept.revealed(params)
    given = _found(params, hiding, were_hidden)
    try:
        params = await action.normalise(params)
    except InvalidParams as error:
        raise InvalidParams(
            {it: _complaint(it, said, given, kept) for it, said in error.problems.items()}
        ) from None
    except InvalidInput as error:
        raise InvalidInput(_complaint("", str(error), given, kept)) from None
    # A value that is kept keeps its marker too, so that the edit is not said to have changed it.
    found = _found(params, hiding, were_hidden).secrets
    hidden = Hidden({place: kept.secrets.get(place, secret) for place, secret in found.items()})
    return hidden.concealed(params), hidden


def _kept(params: JsonObject, earlier: Hidden | None, were_hidden: tuple[Place, ...]) -> Hidden:
    """A marker stands for a value only in an edit, and only in the place where it stood before."""
    kept = {}
    for place in markers(params):
        secret = earlier.secrets.get(place) if earlier else None
        if not secret or secret.marker != value_at(params, place):
            problem = f'Only Relaine may write "{MARK}". Give the value of {spelt(place) or "each"} itself.'
            if earlier is None and place in were_hidden:
                problem = f"The hidden {spelt(place)} is gone or was altered. Type it again."
            raise InvalidParams({str(place[0]) if place else "": problem})
        kept[place] = secret
    return Hidden(kept)


def _found(params: JsonObject, hiding: Hiding, were_hidden: tuple[Place, ...]) -> Hidden:
    """What was hidden once stays hidden through an edit, whatever the rules now say."""
    places = [*hiding.places(params), *were_hidden]
    values = [value_at(params, place) for place in places[: 2 * _MOST_VALUES + 1]]
    count = max(len(set(places)), len(set(leaves(values))))
    if count > _MOST_VALUES or len(exact(values[: len(set(places))], deepest=128)) > _MOST_BYTES:
        raise InvalidInput(
            f"A call holds at most {_MOST_VALUES} hidden values, of {_MOST_BYTES:,} bytes in all."
        )
    outermost = (it for it in places if not any(it[:end] in places for end in range(1, len(it))))
    return Hidden.of(params, outermost)


def _complaint(name: str, said: str, given: Hidden, kept: Hidden) -> str:
    """One that was shortened may quote too little of a value for it to be recognised."""
    unquotable = given if "…" in said else kept
    if any(name in ("", place[0]) for place in unquotable.places):
        return f"The {name or 'call'} is not valid. It holds a hidden value, so it is not quoted."
    # A blank for a kept value would confirm an editor's guess at it.
    return str(Hidden({at: it for at, it in given.secrets.items() if at not in kept.secrets}).scrubbed(said))
