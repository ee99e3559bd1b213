"""A signed head as one line of text, to be kept where Relaine's operator cannot rewrite it."""

import unicodedata

import regex

from relaine_bot.errors import InvalidInput
from relaine_bot.evidence.log import Head

# Slashes, because Slack turns some words between colons into emoji and some dotted ones into links.
_PREFIX = "relaine/checkpoint/v1"
_CHECKPOINT = regex.compile(
    _PREFIX + r"/([0-9a-f]{32})/([0-9]{1,15})/([0-9a-f]{64}|[0-9a-f]{32})/([0-9a-f]{16})/([0-9a-f]{128})"
)
# What wrapping, quoting and copying put inside a long word.
_DEBRIS = regex.compile(r"\\[nr]|[\s\p{Cf}`>\\-]")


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
