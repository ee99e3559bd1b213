"""`relaine agent key`. Like the other commands for agents, it works whether or not the bot runs."""

import os
import re
import sys
from functools import partial
from pathlib import Path

from nacl.bindings import crypto_core_ed25519_is_valid_point

from relaine_bot.cli.output import disk_errors
from relaine_bot.cli.tokens import RENEW_TRUST, checked_name
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence.agent_signer import AgentSigner
from relaine_bot.evidence.keyring import sync
from relaine_bot.evidence.keys import AgentKey
from relaine_bot.gate.agent_keys import give_key, take_key
from relaine_bot.installation import open_existing
from relaine_bot.ledger import Writer
from relaine_bot.settings import Settings


async def change_key(
    typed: str, output: Path | None, public_key: str | None, *, replace: bool, revoke: bool, demo: bool
) -> None:
    name = checked_name(typed)
    if (output is not None) + (public_key is not None) + revoke != 1 or (replace and revoke):
        raise InvalidInput("Give --output FILE or --public-key HEX, with --replace if need be, or --revoke.")
    async with open_existing(Settings.load(demo=demo)) as (writer, _):
        if output is not None:
            old = await _make(writer, name, output.expanduser(), replace)
        elif public_key is not None:
            key = AgentKey.of(name, _parsed(public_key))
            old = await writer.write(partial(give_key, key=key, replace=replace))
            print(f"Recorded the key {key.id} for {name}.")
        elif not (old := await writer.write(partial(take_key, agent=name))):
            raise InvalidInput(f"{name} has no key.")
    if old:
        print(f"Revoked the key {old.id}. Relaine takes no more parcels that it signed.")
    print(RENEW_TRUST, file=sys.stderr)


async def _make(writer: Writer, name: str, path: Path, replace: bool) -> AgentKey | None:
    """The file comes first, so that no key is recorded which nobody holds."""
    signer = AgentSigner.generate(name)
    _write_new(path, signer.to_file())
    try:
        old = await writer.write(partial(give_key, key=signer.public, replace=replace))
    except InvalidInput:
        path.unlink()
        raise
    print(f"Recorded the key {signer.key_id} for {name}. Give it {path} as RELAINE_KEY.")
    return old


def _write_new(path: Path, content: bytes) -> None:
    if os.path.lexists(path):
        raise InvalidInput(f"{path} exists, and a key is never written over anything. Name another file.")
    with disk_errors(f"{path} cannot be written"):
        with open(path, "xb", opener=partial(os.open, mode=0o600)) as file:
            file.write(content)
        sync(path)


def _parsed(typed: str) -> bytes:
    is_hex = re.fullmatch("[0-9a-fA-F]{64}", typed.strip())
    if not (is_hex and crypto_core_ed25519_is_valid_point(bytes.fromhex(typed))):
        raise InvalidInput("--public-key takes the 32 bytes of an Ed25519 public key, as 64 hex digits.")
    return bytes.fromhex(typed)
