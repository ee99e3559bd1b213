"""What a declaration refers to outside itself: `${NAME}` in the environment, and paths beside its file."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from relaine_bot.domain.scrubbing import Scrubber
from relaine_bot.errors import SettingsError

VARIABLE = re.compile(r"\$\{(\w+)\}")

# A shorter value is no secret, and hiding it would garble the reply.
_SHORTEST_SECRET = 6


@dataclass(frozen=True)
class Surroundings:
    environment: Mapping[str, str] = field(default_factory=dict)
    # Where `relaine.toml` is.
    folder: Path = Path()

    def expanded(self, template: str, action: str) -> str:
        def value(variable: re.Match[str]) -> str:
            if found := self.environment.get(variable[1], "").strip():
                return found
            advice = "Add it to the environment or .env."
            raise SettingsError(f"actions.{action} uses {variable[0]}, which is not set. {advice}")

        return VARIABLE.sub(value, template)

    def secrets_in(self, templates: Iterable[str], action: str) -> set[str]:
        return {self.expanded(found[0], action) for found in VARIABLE.finditer(" ".join(templates))}


def scrubber_of(secrets: Iterable[str]) -> Scrubber:
    """Providers quote what they were sent in their errors, and a reply goes on to people and agents."""
    return Scrubber(secret for secret in secrets if len(secret) >= _SHORTEST_SECRET)
