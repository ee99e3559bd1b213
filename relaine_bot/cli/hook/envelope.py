"""A short cut past `client.envelope`, for one shape of envelope: a rule allowed the very call that was sent.

It refuses nothing. Whatever it is not sure of goes to the client's check, and a test holds the two equal.
"""

import hashlib
import json
from contextlib import suppress

from relaine_bot.cli.hook.hosts import Json

# Each link's step, its status, the role that signs it, and the label of its payload.
_SHAPE = (
    ("request", "received", "intake", "payload"),
    ("propose", "received", "intake", "snapshot"),
    ("rule", "approved", "policy", "payload"),
    ("claim", "executing", "execution", "payload"),
)
_NOT_PLAIN = ("cost", "supersedes", "renews", "hidden")


def is_plainly_allowed(told: Json, action: str, params: Json, nonce: str, trust: str | None) -> bool:
    with suppress(Exception):
        chain = told["envelope"]
        links, snapshot = [json.loads(item["link"]) for item in chain], json.loads(chain[1]["payload"])
        follows: tuple[object, object] = (None, None)
        for position, (item, link, shape) in enumerate(zip(chain, links, _SHAPE, strict=True), 1):
            step, status, _, label = shape
            expected = (told["id"], position, step, status, _hash(label, item["payload"]), *follows)
            names = ("proposal_id", "position", "step", "status", "output_hash", "previous", "input_hash")
            if tuple(map(link.get, names)) != expected:
                return False
            follows = (_hash("link", item["link"]), link["output_hash"])
        return (
            all(link["statement"]["fingerprint"] == links[1]["output_hash"] for link in links[2:])
            and (links[3]["actor"], links[3]["statement"]["nonce"]) == (links[0]["actor"], nonce)
            and links[3]["log_position"] > links[2]["log_position"]
            and (snapshot["proposal_id"], snapshot["action"]) == (told["id"], action)
            and json.dumps(snapshot["params"]) == json.dumps(params)
            and snapshot["drafted_by"]["kind"] == "agent"
            and not any(map(snapshot.get, _NOT_PLAIN))
            and (trust is None or _is_signed(chain, links, trust))
        )
    return False


def _is_signed(chain: list[Json], links: list[Json], trust: str) -> bool:
    from nacl.signing import VerifyKey

    with open(trust, "rb") as file:  # noqa: PTH123 - pathlib is slow to import
        keys = {key["id"]: key for key in json.load(file)["keys"]}
    for item, link, (_, _, role, _) in zip(chain, links, _SHAPE, strict=True):
        key, position, signature = (
            keys[link["key_id"]],
            link["log_position"],
            bytes.fromhex(item["signature"]),
        )
        is_retired = key.get("last_position") is not None and position > key["last_position"]
        if key["role"] != role or position < key.get("first_position", 0) or is_retired:
            return False
        VerifyKey(bytes.fromhex(key["public_key"])).verify(_wrapped("link", item["link"]), signature)
    return True


def _hash(label: str, text: str) -> str:
    return hashlib.sha256(_wrapped(label, text)).hexdigest()


def _wrapped(label: str, text: str) -> bytes:
    return f"relaine/{label}/v1\n{text}".encode()
