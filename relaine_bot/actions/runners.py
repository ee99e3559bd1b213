"""From a declaration to the action that carries it out."""

from relaine_bot.actions.config import ActionConfig
from relaine_bot.actions.declared import DeclaredAction
from relaine_bot.actions.http import HttpAction
from relaine_bot.actions.protocol import Action
from relaine_bot.actions.surroundings import Surroundings


def declare(name: str, config: ActionConfig, around: Surroundings) -> Action:
    if config.url:
        return HttpAction(name, config, around)
    return DeclaredAction(name, config)
