"""What a declaration refers to outside itself: `${NAME}` in the environment, and paths beside its file."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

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


def without_secrets(text: str, secrets: Iterable[str]) -> str:
    """Providers quote what they were sent in their errors, and a reply goes on to people and agents."""
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = re.sub("".join(map(_spellings, secret)), "[hidden]", text)
    return text


def _spellings(character: str) -> str:
    """As it is, or as one encoder or another would escape it in JSON, JSON within JSON, a URL or HTML."""
    code, itself = ord(character), re.escape(character)
    escapes = rf"\\{{1,3}}u{code:04x}|%{code:02x}|&#0*{code};|&#x0*{code:x};"
    return rf"(?:(?i:{escapes})|\\{{0,3}}{itself})"
