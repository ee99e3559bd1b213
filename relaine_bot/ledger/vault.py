"""Encrypts the hidden values of open proposals.

Its key is derived from the execution key, so whatever has, copies or replaces that one does the same for it.
"""

import json
from base64 import b64decode, b64encode
from contextlib import suppress

from nacl.exceptions import CryptoError
from nacl.secret import SecretBox

from relaine_bot.domain import Snapshot
from relaine_bot.domain.hidden import Hidden, Secret
from relaine_bot.evidence import Label, Signer
from relaine_bot.evidence.exact import exact
from relaine_bot.store.reading import Tables


class Vault:
    def __init__(self, execution: Signer) -> None:
        self._box = SecretBox(execution.derived_key(Label.HIDDEN))

    def seal(self, hidden: Hidden) -> str:
        kept = [[place, secret.value, secret.salt] for place, secret in hidden.secrets.items()]
        return self._encrypted(exact(kept, deepest=128))

    async def open(self, tables: Tables, snapshot: Snapshot) -> Hidden | None:
        if not (kept := self._decrypted(await tables.hidden.get(snapshot.proposal_id) or "")):
            return None
        hidden = Hidden({tuple(place): Secret(value, salt) for place, value, salt in json.loads(kept)})
        return hidden if hidden.places == snapshot.hidden and hidden.fits(snapshot.params) else None

    async def hand_over(self, tables: Tables, successor: "Vault") -> None:
        for proposal_id, sealed in (await tables.hidden.all()).items():
            if kept := self._decrypted(sealed):
                await tables.hidden.put(proposal_id, successor._encrypted(kept))

    def _encrypted(self, kept: bytes) -> str:
        # Padded, so that a row does not tell the length of a password.
        return b64encode(self._box.encrypt(kept + b" " * (-len(kept) % 256))).decode()

    def _decrypted(self, sealed: str) -> bytes | None:
        with suppress(CryptoError, ValueError, TypeError):
            return self._box.decrypt(b64decode(sealed))
        return None
