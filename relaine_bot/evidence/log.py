"""The audit log as a hash chain, and its signed head.

The start of a valid chain is itself valid. So a reader must also know how far the log has reached:
from its own memory, or from a head kept outside the database.
"""

import unicodedata
from json.encoder import encode_basestring
from typing import NamedTuple, Self

import regex

from relaine_bot.errors import InvalidInput
from relaine_bot.evidence.canonical import Label, Record, canonical
from relaine_bot.evidence.faults import BrokenLog
from relaine_bot.evidence.keys import Name, Position, Role, Signer, Trust

# The one event that may skip positions. It follows the backup's last event and is numbered after all that
# the restore lost, so no position is ever used twice and the loss stays in plain sight.
RESTORATION = "restoration"
# New keys took over after a loss. Its reason lists the files that were lost, with spaces between.
RECOVERY = "recovery"
ACKNOWLEDGEMENT = "acknowledgement"
# Slashes, because Slack turns some words between colons into emoji and some dotted ones into links.
_PREFIX = "relaine/checkpoint/v1"
_CHECKPOINT = regex.compile(
    _PREFIX + r"/([0-9a-f]{32})/([0-9]{1,15})/([0-9a-f]{64}|[0-9a-f]{32})/([0-9a-f]{16})/([0-9a-f]{128})"
)
# What wrapping, quoting and copying put inside a long word.
_DEBRIS = regex.compile(r"\\[nr]|[\s\p{Cf}`>\\-]")


class Event(NamedTuple):
    position: int
    previous: str
    at: str
    kind: str
    actor: str
    proposal_id: str | None = None
    action: str | None = None
    task_id: int | None = None
    status: str | None = None
    reason: str | None = None
    link_position: int | None = None
    link_hash: str | None = None
    # A setting that changed, such as `config` or `agent:NAME`, and the hash of what it now is.
    setting: str | None = None
    setting_hash: str | None = None

    def body(self) -> bytes:
        """Events are flat, so their RFC 8785 bytes are quick to write. A check of the log hashes them all."""
        fields = [
            name + (encode_basestring(value) if isinstance(value, str) else _not_text(value))
            for name, index in _SORTED_FIELDS
            if (value := self[index]) is not None
        ]
        return f"{{{','.join(fields)}}}".encode()

    def digest(self) -> str:
        return Label.EVENT.digest(self.body())


_SORTED_FIELDS = [(f'"{name}":', Event._fields.index(name)) for name in sorted(Event._fields)]


def _not_text(value: object) -> str:
    """Only a damaged row holds anything but an integer here, and it must not hash like a sound one."""
    return str(value) if isinstance(value, int) else f"[{encode_basestring(repr(value))}]"


class Tip(NamedTuple):
    """How many events a log has, and the hash of the last. An empty log's hash is its installation id."""

    position: int
    hash: str


class Head(Record):
    """A tip, signed with the audit key."""

    installation: Name
    position: Position
    hash: Name
    key_id: Name
    signature: Name | None = None

    @classmethod
    def sign(cls, tip: Tip, installation: str, signer: Signer) -> Self:
        head = cls(installation=installation, position=tip.position, hash=tip.hash, key_id=signer.key_id)
        return head.model_copy(update={"signature": signer.sign(Label.HEAD, canonical(head.to_json()))})

    @property
    def tip(self) -> Tip:
        return Tip(self.position, self.hash)

    def is_signed(self, trust: Trust) -> bool:
        key = trust.by_id.get(self.key_id)
        body = canonical(self.model_dump(exclude={"signature"}))
        return bool(
            key
            and key.role is Role.AUDIT
            and key.covers(self.position)
            and self.installation == trust.installation
            and key.signed(Label.HEAD, body, self.signature or "")
        )

    def verify(self, trust: Trust) -> None:
        if not self.is_signed(trust):
            raise BrokenLog(self.position, "its head was not signed by this installation's audit key")


def check_next(tip: Tip, event: Event, stored_hash: str) -> None:
    expected = tip.position + 1
    if event.position != expected and not (event.kind == RESTORATION and event.previous == tip.hash):
        raise BrokenLog(expected, "it is missing")
    if event.previous != tip.hash or event.digest() != stored_hash:
        raise BrokenLog(expected, "it was changed after it was written")


def checkpoint_text(head: Head) -> str:
    return f"{_PREFIX}/{head.installation}/{head.position}/{head.hash}/{head.key_id}/{head.signature}"


def parse_checkpoints(pasted: str) -> list[Head]:
    """Every checkpoint in the text, whatever surrounds it. Their signatures have yet to be checked."""
    text = _DEBRIS.sub("", unicodedata.normalize("NFKC", pasted)).lower()
    found = _CHECKPOINT.findall(text)
    if not found or len(found) != text.count(_PREFIX):
        cause = "A checkpoint was cut short or mistyped" if _PREFIX in text else "That holds no checkpoint"
        raise InvalidInput(f"{cause}. Paste all of the line that begins {_PREFIX}, inside single quotes.")
    return [
        Head(installation=installation, position=int(position), hash=digest, key_id=key, signature=signature)
        for installation, position, digest, key, signature in found
    ]
