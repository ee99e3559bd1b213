"""One Ed25519 key for each role, the keys that others hold, and the list that a verifier trusts."""

import hmac
import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from enum import StrEnum
from functools import cached_property, lru_cache
from operator import not_
from pathlib import Path
from typing import Annotated, ClassVar, Self

from nacl.exceptions import CryptoError
from nacl.signing import SigningKey, VerifyKey
from pydantic import Field, model_validator

from relaine_bot.errors import InvalidInput
from relaine_bot.evidence.canonical import Label, Record, canonical
from relaine_bot.evidence.passkeys import Passkey

Position = Annotated[int, Field(strict=True, ge=0, lt=2**53)]
Name = Annotated[str, Field(pattern="^[0-9a-z]{1,128}$")]

ASK = (
    "Have Relaine's operator run `relaine keys show > trust.json` and hand you that file by a route that you "
    "trust, apart from the export. Then add --trust trust.json"
)


class Role(StrEnum):
    INTAKE = "intake"
    REVIEW = "review"
    POLICY = "policy"
    EXECUTION = "execution"
    AUDIT = "audit"


class _Key(Record):
    """Valid for a range of log positions rather than of times, which a signer could backdate."""

    id: str
    first_position: Position = 0
    last_position: Position | None = None

    def covers(self, log_position: int) -> bool:
        retired = self.last_position is not None and log_position > self.last_position
        return log_position >= self.first_position and not retired


class _Ed25519Key(_Key):
    public_key: str = Field(pattern="^[0-9a-f]{64}$")

    @model_validator(mode="after")
    def _is_named_by_its_hash(self) -> Self:
        if self.id != _key_id(bytes.fromhex(self.public_key)):
            raise ValueError("A key's id does not match the key")
        return self

    def signed(self, label: Label, body: bytes, signature: str) -> bool:
        return _is_signature(self.public_key, label.wrap(body), signature)


class TrustedKey(_Ed25519Key):
    role: Role


class HeldKey(_Key):
    """The public half of a key that someone other than Relaine holds. `ledger/held_keys.py` records it."""

    # The field of `Trust` that lists this kind. `_HELD` names each kind.
    listed_in: ClassVar[str]

    @property
    def holder(self) -> str:
        """As events name an actor."""
        raise NotImplementedError

    @property
    def is_revoked(self) -> bool:
        return self.last_position is not None

    @property
    def setting(self) -> str:
        return f"{_SETTING}{self.holder}:{self.id}"


class AgentKey(HeldKey, _Ed25519Key):
    listed_in = "agents"

    agent: str = Field(pattern="^[a-z0-9][a-z0-9_.-]{0,63}$")

    @classmethod
    def of(cls, agent: str, public_key: bytes) -> Self:
        return cls(id=_key_id(public_key), agent=agent, public_key=public_key.hex())

    @property
    def holder(self) -> str:
        return f"agent:{self.agent}"


class EnrolledPasskey(HeldKey, Passkey):
    """Its id is its code."""

    listed_in = "passkeys"

    @classmethod
    def of(cls, key: Passkey) -> Self:
        return cls(id=key.code, **key.to_json())

    @model_validator(mode="after")
    def _is_named_by_its_code(self) -> Self:
        if self.id != self.code:
            raise ValueError("A passkey's id does not match the key")
        return self

    @property
    def holder(self) -> str:
        return f"person:{self.person}"

    @property
    def key(self) -> Passkey:
        return Passkey(**{name: getattr(self, name) for name in Passkey.model_fields})


_SETTING = "key:"
# By the kind of actor that holds them.
_HELD: dict[str, type[HeldKey]] = {"agent": AgentKey, "person": EnrolledPasskey}


def held_keys_in(settings: Mapping[str, str | None]) -> list[HeldKey]:
    """Oldest first, with those that were revoked."""
    keys = []
    for name, value in settings.items():
        if name.startswith(_SETTING):
            # Only a damaged log holds what cannot be read, and its check says so.
            with suppress(ValueError, KeyError):
                keys.append(_HELD[name.split(":")[1]].model_validate_json(value or ""))
    return sorted(keys, key=lambda key: key.first_position)


class Signer:
    def __init__(self, role: Role, seed: bytes) -> None:
        self.role = role
        self._key = SigningKey(seed)
        public_key = bytes(self._key.verify_key)
        self.key_id = _key_id(public_key)
        self.public = TrustedKey(id=self.key_id, role=role, public_key=public_key.hex())

    def sign(self, label: Label, body: bytes) -> str:
        return self._key.sign(label.wrap(body)).signature.hex()

    def derived_key(self, purpose: Label) -> bytes:
        """For something other than signing. It tells nothing of this key."""
        return hmac.digest(bytes(self._key), purpose.encode(), "sha256")


class Succession(Record):
    """The old keys' word that new ones take over at `position`, after the event whose hash is `previous`."""

    installation: Name
    position: Annotated[Position, Field(ge=1)]
    previous: Name
    keys: tuple[TrustedKey, ...]
    signatures: dict[Role, Name] = Field(default_factory=dict)

    @property
    def body(self) -> bytes:
        return canonical({name: value for name, value in self.to_json().items() if name != "signatures"})

    def signed_by(self, signers: Iterable[Signer]) -> Self:
        signatures = {signer.role: signer.sign(Label.SUCCESSION, self.body) for signer in signers}
        return self.model_copy(update={"signatures": signatures})


class Trust(Record):
    """All that is needed to check one installation's evidence. It holds no secret."""

    installation: Name
    keys: tuple[TrustedKey, ...]
    successions: tuple[Succession, ...] = ()
    # Keys that others hold. The keys folder has none: see `with_held`. The first release refuses these names.
    agents: tuple[AgentKey, ...] = Field(default=(), exclude_if=not_)
    passkeys: tuple[EnrolledPasskey, ...] = Field(default=(), exclude_if=not_)

    @classmethod
    def parse(cls, content: bytes) -> Self:
        """Raises `ValueError`."""
        trust = cls.model_validate(json.loads(content))
        if set(trust.current) != set(Role):
            raise ValueError("A role has no key")
        return trust

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.parse(path.read_bytes())
        except OSError as error:
            raise InvalidInput(f"{path} cannot be read: {error.strerror}.") from error
        except (ValueError, RecursionError) as error:
            raise InvalidInput(
                f"{path} is not a file of trusted keys, or was edited. `relaine keys show` prints one."
            ) from error

    @cached_property
    def by_id(self) -> dict[str, TrustedKey]:
        return {key.id: key for key in self.keys}

    @cached_property
    def agent_keys(self) -> dict[str, AgentKey]:
        """By id, with those that were revoked."""
        return {key.id: key for key in self.agents}

    @property
    def held(self) -> list[HeldKey]:
        return [key for kind in _HELD.values() for key in getattr(self, kind.listed_in)]

    def holding(self, held: Sequence[HeldKey]) -> "Trust":
        """Relaine's own keys, and just these others. With none, the first release can read it."""
        lists = {kind.listed_in: [key for key in held if isinstance(key, kind)] for kind in _HELD.values()}
        own = {"installation": self.installation, "keys": self.keys, "successions": self.successions}
        return Trust.model_validate(own | lists)

    def with_held(self, settings: Mapping[str, str | None]) -> "Trust":
        """With the keys that these settings of the log record."""
        return self.holding(held_keys_in(settings))

    @property
    def current(self) -> Mapping[Role, TrustedKey]:
        return {key.role: key for key in self.keys if key.last_position is None}

    def is_current(self, signer: Signer) -> bool:
        return self.current[signer.role].id == signer.key_id

    def after(self, succession: Succession, *, is_vouched_for: bool = False) -> "Trust | None":
        """None unless every current key signed it, so that one stolen key cannot appoint the others.

        A lost key signs nothing, so the succession of a recovery counts only where it `is_vouched_for`.
        """
        current, position = self.current, succession.position
        is_sound = (
            succession.installation == self.installation
            and set(current) == set(Role)
            and sorted(key.role for key in succession.keys) == sorted(Role)
            and all((key.first_position, key.last_position) == (position, None) for key in succession.keys)
            and all(key.first_position < position for key in current.values())
            and all(
                key.signed(Label.SUCCESSION, succession.body, succession.signatures.get(role, ""))
                for role, key in current.items()
                if role in succession.signatures or not is_vouched_for
            )
        )
        if not is_sound:
            return None
        retired = (
            key.model_copy(update={"last_position": position - 1}) if key.last_position is None else key
            for key in self.keys
        )
        keys, successions = (*retired, *succession.keys), (*self.successions, succession)
        return Trust(installation=self.installation, keys=keys, successions=successions).holding(self.held)

    def joined_with(self, other: "Trust") -> "Trust | None":
        """The later of the two, or None unless the earlier leads to it. This one must be trusted.

        Of the keys that others hold it has only this one's. `other` is believed only that one was revoked.
        """
        earlier, later = sorted((self, other), key=lambda trust: len(trust.successions))
        reached: Trust | None = earlier
        for succession in later.successions[len(earlier.successions) :]:
            reached = reached.after(succession, is_vouched_for=later is self) if reached else None
        expected = (later.installation, set(later.keys), later.successions)
        is_same = reached and (reached.installation, set(reached.keys), reached.successions) == expected
        ends = {key.setting: {"last_position": key.last_position} for key in other.held}
        held = [key if key.is_revoked else key.model_copy(update=ends.get(key.setting)) for key in self.held]
        return later.holding(held) if is_same else None

    def why_not(self, other: "Trust") -> str:
        """Why `other` cannot be joined with these trusted keys, and what to do about it."""
        if other.installation != self.installation:
            return f"it is from installation {other.installation}, not the trusted {self.installation}. {ASK}"
        for succession in other.successions[len(self.successions) :]:
            if set(succession.signatures) != set(Role):
                claim = f"it says that keys were lost and replaced at event {succession.position}"
                return f"{claim}, which the trusted ones cannot confirm. {ASK}"
        return f"its keys are not the trusted ones, and no signed succession connects them. {ASK}"


def _key_id(public_key: bytes) -> str:
    return Label.KEY.digest(public_key)[:16]


# Each step checks the whole chain before it. The answer for the very same key and bytes cannot change.
@lru_cache(maxsize=4096)
def _is_signature(public_key: str, message: bytes, signature: str) -> bool:
    try:
        raw = bytes.fromhex(signature)
        VerifyKey(bytes.fromhex(public_key)).verify(message, raw)
    except (CryptoError, ValueError):
        return False
    return raw.hex() == signature
