"""A passkey in software, which answers as a browser's `navigator.credentials` does."""

import hashlib
import json
import secrets

import cbor2
from nacl.signing import SigningKey
from webauthn.helpers import bytes_to_base64url as text

from relaine_bot.evidence.passkeys import Passkey

ORIGIN = "https://relaine.example.com"
PRESENT, VERIFIED, ATTESTED = 0x01, 0x04, 0x40


class Authenticator:
    def __init__(self, origin=ORIGIN):
        self.origin = origin
        self._key, self._id = SigningKey.generate(), secrets.token_bytes(16)
        self._public = cbor2.dumps({1: 1, 3: -8, -1: 6, -2: bytes(self._key.verify_key)})

    def as_key_of(self, person):
        named, public = text(self._id), text(self._public)
        return Passkey(person=person, origin=self.origin, credential_id=named, public_key=public)

    def create(self, options, flags=PRESENT | VERIFIED):
        credential = bytes(16) + len(self._id).to_bytes(2) + self._id + self._public
        data = _data(options["rp"]["id"], flags | ATTESTED) + credential
        attestation = cbor2.dumps({"fmt": "none", "attStmt": {}, "authData": data})
        return self._credential(clientDataJSON=self._client("create", options), attestationObject=attestation)

    def get(self, options, flags=PRESENT | VERIFIED):
        data, client = _data(options["rpId"], flags), self._client("get", options)
        signature = self._key.sign(data + hashlib.sha256(client).digest()).signature
        return self._credential(clientDataJSON=client, authenticatorData=data, signature=signature)

    def _client(self, act, options):
        said = {"type": f"webauthn.{act}", "challenge": options["challenge"], "origin": self.origin}
        return json.dumps(said).encode()

    def _credential(self, **response):
        response = {name: text(value) for name, value in response.items()}
        return {"id": text(self._id), "rawId": text(self._id), "type": "public-key", "response": response}


def _data(relying_party, flags):
    return hashlib.sha256(relying_party.encode()).digest() + bytes([flags]) + bytes(4)
