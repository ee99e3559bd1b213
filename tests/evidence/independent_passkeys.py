"""The independent reader's check of votes with passkeys, with neither Relaine's code nor `webauthn`."""

import json
from base64 import urlsafe_b64decode
from hashlib import sha256
from urllib.parse import urlsplit

import cbor2
from nacl.signing import VerifyKey


def decoded(text):
    return urlsafe_b64decode(text + "==")


def keeps_to_passkeys(chain, rulebooks, trust, logged, digest):
    """`logged` has the keys that the log has recorded so far, or is None for a part of it."""
    link, said = chain[-1][0], chain[-1][0]["statement"]
    if (link["step"], said.get("decision")) != ("review", "approve"):
        return
    if signed := said.get("passkey"):
        key, data, client = (
            signed["key"],
            decoded(signed["authenticator_data"]),
            decoded(signed["client_data"]),
        )
        vote = {"decision": "approve", "fingerprint": said["fingerprint"], "person": link["actor"]["id"]}
        told, challenge = json.loads(client), digest("vote", vote | {"installation": trust["installation"]})
        assert (told["type"], told["origin"]) == ("webauthn.get", key["origin"])
        assert decoded(told["challenge"]).hex() == challenge and key["person"] == vote["person"]
        assert data[:32] == sha256(urlsplit(key["origin"]).hostname.encode()).digest() and data[32] & 5 == 5
        # The tests' authenticator makes only Ed25519 keys.
        public = VerifyKey(cbor2.loads(decoded(key["public_key"]))[-2])
        public.verify(data + sha256(client).digest(), decoded(signed["signature"]))
        at = link["log_position"]
        for known in (logged or {}).values(), trust.get("passkeys", []):
            same = [it for it in known if key.items() <= it.items()]
            assert all(it["first_position"] <= at <= it.get("last_position", at) for it in same)
        assert logged is None or any(key.items() <= it.items() for it in logged.values())
    book = rulebooks.get(said.get("rulebook"), {"rules": [], "defaults": []})
    if any(
        it.get("passkey") and digest("rule", it) == said["rule"] for it in book["rules"] + book["defaults"]
    ):
        action = next(old["statement"]["action"] for old, _ in chain if old["step"] == "propose")
        proofs = {"passkey", "too_few_passkeys"} if action == "relaine.enrol" else {"passkey"}
        signers = {old["actor"]["id"] for old, _ in chain if proofs & set(old["statement"])}
        assert {link["actor"]["id"], *(said["voters"] if link["status"] == "approved" else ())} <= signers
