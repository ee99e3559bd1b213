"""What an operator has stopped. A pause is a setting in the audit log, and has no row of its own."""

import re
from collections.abc import Mapping
from typing import NamedTuple, Self

from relaine_bot.domain.people import agent_name
from relaine_bot.domain.proposal import Proposal
from relaine_bot.domain.spelling import folded, glob_matches
from relaine_bot.errors import InvalidInput

EVERYTHING = "*"
GLOB = re.compile(r"[a-z0-9_.:/*?!\[\]-]{1,128}")
_PREFIX = "pause:"

Settings = Mapping[str, str | None]


class Pause(NamedTuple):
    glob: str = EVERYTHING
    # Empty for whoever asks.
    agent: str = ""

    @classmethod
    def typed(cls, glob: str | None, agent: str | None) -> Self:
        """An empty argument is refused, since an unset variable must not mean everything."""
        if glob is not None and not GLOB.fullmatch(folded(glob)):
            raise InvalidInput(f"Give one action's name or one glob, such as render_*, and not {glob!r}.")
        try:
            return cls(folded(glob or EVERYTHING), "" if agent is None else agent_name(agent))
        except ValueError as error:
            raise InvalidInput(f"{error}.") from error

    @classmethod
    def of_setting(cls, setting: str) -> Self:
        glob, _, agent = setting.removeprefix(_PREFIX).partition(" ")
        return cls(glob, agent)

    @property
    def setting(self) -> str:
        return f"{_PREFIX}{self.glob} {self.agent}".rstrip()

    def covers(self, action: str, agent: str | None) -> bool:
        return self.agent in ("", agent) and glob_matches(self.glob, action)

    def __str__(self) -> str:
        calls = "all calls" if self.glob == EVERYTHING else f"calls of {self.glob}"
        return f"{calls} by the agent {self.agent}" if self.agent else calls

    @property
    def explanation(self) -> str:
        """For an agent, and the model behind it."""
        return f"An operator has paused {self}. Nothing ran, and none will until they resume."


class Pauses(tuple[Pause, ...]):
    def covering(self, action: str, agent: str | None) -> Pause | None:
        return next((pause for pause in self if pause.covers(action, agent)), None)

    def holding(self, proposal: Proposal) -> Pause | None:
        """Nothing runs on a question or a review, so none holds it."""
        call = proposal.frozen if self else None
        if call is None or call.is_question or call.is_review:
            return None
        return self.covering(call.action, proposal.agent)


def pauses_in(settings: Settings) -> Pauses:
    names = sorted(name for name, value in settings.items() if value and name.startswith(_PREFIX))
    return Pauses(map(Pause.of_setting, names))
