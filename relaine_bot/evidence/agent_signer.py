"""The private half of an agent's key, and the file that holds it. Relaine never keeps one."""

import json
from pathlib import Path
from typing import Self

from nacl.signing import SigningKey

from relaine_bot.errors import SettingsError
from relaine_bot.evidence.canonical import Label
from relaine_bot.evidence.keys import AgentKey


class AgentSigner:
    def __init__(self, agent: str, seed: bytes) -> None:
        self.agent = agent
        self._key = SigningKey(seed)
        self.public = AgentKey.of(agent, bytes(self._key.verify_key))
        self.key_id = self.public.id

    @classmethod
    def generate(cls, agent: str) -> Self:
        return cls(agent, bytes(SigningKey.generate()))

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            saved = json.loads(path.read_bytes())
            return cls(saved["agent"], bytes.fromhex(saved["private_key"]))
        except OSError as error:
            raise SettingsError(f"The agent's key in {path} cannot be read: {error.strerror}.") from error
        except (ValueError, LookupError, TypeError):
            # The cause could quote the secret.
            advice = "`relaine agent key NAME --output FILE` makes one."
            raise SettingsError(f"{path} is not an agent's key file. {advice}") from None

    def to_file(self) -> bytes:
        halves = {"public_key": self.public.public_key, "private_key": bytes(self._key).hex()}
        return json.dumps({"agent": self.agent, **halves}, indent=2).encode() + b"\n"

    def sign(self, label: Label, body: bytes) -> str:
        return self._key.sign(label.wrap(body)).signature.hex()
