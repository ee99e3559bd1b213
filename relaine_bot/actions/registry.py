"""Every action that this installation knows, by name in any letter case."""

from collections.abc import Mapping

from relaine_bot.actions.declared import DeclaredAction
from relaine_bot.actions.http import HttpAction
from relaine_bot.actions.tasks import TASK_ACTIONS
from relaine_bot.actions.undeclared import Stated, UndeclaredAction
from relaine_bot.domain.actions import Action
from relaine_bot.errors import InvalidInput
from relaine_bot.policy import Config


class Registry:
    def __init__(self, config: Config, environment: Mapping[str, str] | None = None) -> None:
        """`environment` holds the values of `${NAME}`. Only what makes calls needs it."""
        declared = (
            HttpAction(name, action, environment or {}) if action.url else DeclaredAction(name, action)
            for name, action in config.actions.items()
        )
        self._actions: dict[str, Action] = {
            action.spec.name.casefold(): action for action in (*TASK_ACTIONS, *declared)
        }
        self.specs = {action.spec.name: action.spec for action in self._actions.values()}

    def check_secrets(self) -> None:
        for action in self._actions.values():
            if isinstance(action, HttpAction):
                action.check_secrets()

    def is_run_by_relaine(self, name: str) -> bool:
        action = self.get(name)
        return action in TASK_ACTIONS or isinstance(action, HttpAction)

    def get(self, name: str, stated: Stated | None = None) -> Action:
        """A name that is not declared is an agent's own call."""
        action = self._actions.get(name.casefold())
        if action and stated and (stated.cost or stated.subject):
            raise InvalidInput(f"The operator sets the terms of {name}. Leave out cost and subject.")
        return action or UndeclaredAction(name, stated or Stated())
