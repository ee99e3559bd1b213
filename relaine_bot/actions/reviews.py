"""An action as a person reviews a parcel under it: its name and its parameters, and no way to run."""

from relaine_bot.actions.protocol import Action, Terms
from relaine_bot.evidence import JsonObject


class Reviewed(Action):
    runner = "review"

    def __init__(self, action: Action) -> None:
        self.spec = action.spec
        self._action = action

    @property
    def definition(self) -> str:
        return self._action.definition

    async def normalise(self, params: JsonObject) -> JsonObject:
        return await self._action.normalise(params)

    def terms(self, params: JsonObject) -> Terms:
        return Terms(undeclared=self._action.terms(params).undeclared)
