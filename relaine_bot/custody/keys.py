"""One Ed25519 key for each role, and the list of public keys that a verifier trusts."""

from enum import StrEnum
from functools import cached_property

from nacl.exceptions import CryptoError
from nacl.signing import SigningKey, VerifyKey
from pydantic import Field

from relaine_bot.custody.canonical import Label, Record


class Role(StrEnum):
    INTAKE = "intake"
    REVIEW = "review"
    POLICY = "policy"
    EXECUTION = "execution"
    AUDIT = "audit"


class TrustedKey(Record):
    """Valid for a range of log positions rather than of times, which a signer could backdate."""

    id: str
    role: Role
    public_key: str = Field(pattern="^[0-9a-f]{64}$")
    first_position: int = 0
    last_position: int | None = None

    def covers(self, log_position: int) -> bool:
        retired = self.last_position is not None and log_position > self.last_position
        return log_position >= self.first_position and not retired

    def signed(self, label: Label, body: bytes, signature: str) -> bool:
        try:
            raw = bytes.fromhex(signature)
            VerifyKey(bytes.fromhex(self.public_key)).verify(label.wrap(body), raw)
        except (CryptoError, ValueError):
            return False
        return raw.hex() == signature


class Trust(Record):
    """All that is needed to check one installation's evidence. It holds no secret."""

    installation: str
    keys: tuple[TrustedKey, ...]

    @cached_property
    def by_id(self) -> dict[str, TrustedKey]:
        return {key.id: key for key in self.keys}


class Signer:
    def __init__(self, role: Role, seed: bytes) -> None:
        self.role = role
        self._key = SigningKey(seed)
        public_key = bytes(self._key.verify_key)
        self.key_id = Label.KEY.digest(public_key)[:16]
        self.public = TrustedKey(id=self.key_id, role=role, public_key=public_key.hex())

    def sign(self, label: Label, body: bytes) -> str:
        return self._key.sign(label.wrap(body)).signature.hex()
