"""A person's passkey, and the assertion by which it signs their vote.

`webauthn` is imported where it is used: it is slow to load, and an agent's client never needs it.
"""

from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import Field

from relaine_bot.evidence.canonical import JsonObject, Label, Record

Base64Url = Annotated[str, Field(pattern="^[A-Za-z0-9_-]+$", max_length=2048)]


class Passkey(Record):
    person: str
    # Where it was made, such as `https://relaine.example.com`. It signs nowhere else.
    origin: Annotated[str, Field(pattern=r"^https?://\S+$")]
    credential_id: Base64Url
    # A COSE key.
    public_key: Base64Url

    @property
    def code(self) -> str:
        """Short enough to read aloud, and too long for anyone to make another key that has it."""
        digits = Label.PASSKEY.of({name: getattr(self, name) for name in Passkey.model_fields}).upper()
        return "-".join(digits[start : start + 4] for start in range(0, 16, 4))


class Assertion(Record):
    """What a vote's link keeps. It holds its key, so that one link is enough to check the signature."""

    key: Passkey
    authenticator_data: Base64Url
    client_data: Base64Url
    signature: Base64Url

    @classmethod
    def sent(cls, key: Passkey, credential: JsonObject) -> Self | None:
        """From the JSON of `navigator.credentials.get()`. None where it is not of that form."""
        try:
            said = credential["response"]
            data, client, signature = said["authenticatorData"], said["clientDataJSON"], said["signature"]
            return cls(key=key, authenticator_data=data, client_data=client, signature=signature)
        except (KeyError, TypeError, ValueError):
            return None

    def approves(self, installation: str, fingerprint: str, person: str) -> bool:
        """Whether its key signed this, having verified its user. Not whether that key is enrolled."""
        import webauthn

        key = self.key
        response = {
            "authenticatorData": self.authenticator_data,
            "clientDataJSON": self.client_data,
            "signature": self.signature,
        }
        named = {"id": key.credential_id, "rawId": key.credential_id, "type": "public-key"}
        try:
            webauthn.verify_authentication_response(
                credential=named | {"response": response},
                expected_challenge=challenge(installation, fingerprint, person),
                expected_rp_id=relying_party(key.origin),
                expected_origin=key.origin,
                credential_public_key=webauthn.base64url_to_bytes(key.public_key),
                # Synced passkeys do not count, and no challenge serves twice.
                credential_current_sign_count=0,
                require_user_verification=True,
            )
        except Exception:  # The library lets its parsers' own errors through.
            return False
        return key.person == person


def challenge(installation: str, fingerprint: str, person: str) -> bytes:
    vote = {"decision": "approve", "fingerprint": fingerprint, "installation": installation, "person": person}
    return bytes.fromhex(Label.VOTE.of(vote))


def relying_party(origin: str) -> str:
    return urlsplit(origin).hostname or ""
