"""A call's parameters, as people paste them into a shell."""

import json
import sys

from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import JsonObject
from relaine_bot.evidence.exact import exact

_STRAIGHTENED = str.maketrans({**dict.fromkeys("“”„«»", '"'), **dict.fromkeys("\u00a0\u202f", " ")})
_LOOK_ALIKES = "curly quotes or non-breaking spaces"
_EXAMPLE = """Put it in single quotes, with double quotes inside: '{"amount": 150}'."""


def pasted_params(typed: str) -> JsonObject:
    """`-` is standard input. Curly quotes are straightened only where the text is not JSON as it stands."""
    try:
        text = (sys.stdin.read() if typed == "-" else typed).strip().strip("\ufeff'‘’") or "{}"
        try:
            params = json.loads(text)
        except ValueError:
            params = json.loads(text.translate(_STRAIGHTENED))
            print(f"The parameters had {_LOOK_ALIKES}, which were read as plain ones.", file=sys.stderr)
    except UnicodeDecodeError as error:
        raise InvalidInput("The parameters are not UTF-8 text.") from error
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"The parameters are not JSON ({_cause(text) or error}). {_EXAMPLE}") from error
    if not isinstance(params, dict):
        raise InvalidInput(f"The parameters must be one JSON object. {_EXAMPLE}")
    exact(params)
    return params


def _cause(text: str) -> str | None:
    if text != text.translate(_STRAIGHTENED) or set(text) & set("‘’"):
        return f"it has {_LOOK_ALIKES}"
    return "the shell may have removed its quotes" if ":" in text and '"' not in text else None
