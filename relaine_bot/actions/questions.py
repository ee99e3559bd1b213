"""An agent's question. A person answers it, and nothing is ever run."""

from relaine_bot.actions.protocol import Action
from relaine_bot.domain import ActionSpec, Snapshot, shorten
from relaine_bot.evidence import JsonObject, Label
from relaine_bot.wording import _

OUR_PREFIX = "relaine."


class Ask(Action):
    """No rulebook lists it, so no form, reader or other route can reach it by name."""

    spec = ActionSpec(f"{OUR_PREFIX}ask", "A question", {"type": "object"})
    runner = "person"

    @property
    def definition(self) -> str:
        return Label.ACTION.of({"question": self.spec.name})

    async def normalise(self, params: JsonObject) -> JsonObject:
        return params

    def gist(self, snapshot: Snapshot) -> str:
        return _("Question: {question}", question=shorten(" ".join(snapshot.params["question"].split()), 160))


ASK = Ask()
