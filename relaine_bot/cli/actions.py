"""`relaine actions test`: checks a call as the gate would, reads its preview, and sends nothing else."""

import json
from difflib import get_close_matches

from relaine_bot.actions.declared import DeclaredAction
from relaine_bot.actions.picking import as_text
from relaine_bot.actions.runners import declare
from relaine_bot.actions.surroundings import Surroundings
from relaine_bot.built_in import load_rulebook
from relaine_bot.cli.pasted import pasted_params
from relaine_bot.domain import visible
from relaine_bot.errors import InvalidInput
from relaine_bot.policy.file import DEFAULT_PATH, config_path
from relaine_bot.settings import Settings, environment


async def try_action(name: str, typed: str, *, as_json: bool, demo: bool) -> None:
    action = _declared(name.strip(), Settings.load(demo=demo))
    params = await action.normalise(pasted_params(typed))
    outgoing, asks = action.outgoing(params), action.reader.outgoing(params) if action.reader else None
    # These come first, since they are what explains a preview that fails.
    if not as_json:
        _print("Would go out", outgoing or "Nothing. An agent runs this action, once it is approved.")
        _print("Its preview asks", asks)
    action.check_secrets()
    await action.check()
    preview = await action.preview(params)
    if as_json:
        call = {"action": action.spec.name, "runner": action.runner, "params": params}
        print(json.dumps(call | {"outgoing": outgoing or None, "preview_outgoing": asks, "preview": preview}))
        return
    # A later line of a value is indented further, so that it cannot pass for another label.
    values = (f"{label}: {as_text(value)}".replace("\n", "\n    ") for label, value in preview.items())
    _print("Preview", "\n".join(values))
    print("Nothing was changed.")


def _declared(name: str, settings: Settings) -> DeclaredAction:
    """Only its own variables need be set."""
    path = config_path(settings.config)
    actions = load_rulebook(path).config.actions
    for known, config in actions.items():
        if known.casefold() == name.casefold():
            return declare(
                known, config, Surroundings(environment(), (path or DEFAULT_PATH).absolute().parent)
            )
    if not path:
        raise InvalidInput(f"There is no {DEFAULT_PATH} here, so no action is declared.")
    choices = ", ".join(get_close_matches(name, actions, n=1) or actions)
    raise InvalidInput(f"{path} declares no action {name}." + (f" Try {choices}." if choices else ""))


def _print(heading: str, text: str | None) -> None:
    if text:
        lines = (f"  {line}".rstrip() for line in visible(text, keep_lines=True).split("\n"))
        print(f"{heading}:", *lines, "", sep="\n", flush=True)
