"""A process's memory of the log, signed and kept beside the keys, so that the next start need not replay it.

The file is a signature, a line of JSON, and the memory's tables. One that is missing, damaged, or about
another history is passed over, which costs time and nothing else.
"""

import asyncio
import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from relaine_bot.domain.pauses import Settings, pauses_in
from relaine_bot.evidence import Label, Signer, Tip
from relaine_bot.evidence.keyring import write_private
from relaine_bot.evidence.keys import TrustedKey, held_keys_in
from relaine_bot.ledger.memory import Memory
from relaine_bot.logs import log
from relaine_bot.store.events import Events


class Summarised(NamedTuple):
    tip: Tip
    settings: dict[str, str | None]
    tables: bytes


def read_summary(path: Path, audit: TrustedKey) -> Summarised | None:
    with suppress(OSError):
        signature, _, body = path.read_bytes().partition(b"\n")
        if audit.signed(Label.SUMMARY, _digest(body), signature.decode(errors="replace")):
            heading, _, tables = body.partition(b"\n")
            tip, settings = json.loads(heading)
            return Summarised(Tip(*tip), settings, tables)
    return None


class Summary:
    def __init__(self, path: Path, signer: Signer) -> None:
        # How far the log had reached when this process last read or wrote the file.
        self.position = 0
        self._settings: Settings = {}
        self._path = path
        self._signer = signer

    async def resume(self, memory: Memory, events: Events) -> None:
        if (found := read_summary(self._path, self._signer.public)) and await events.holds(found.tip):
            memory.load(found.tables)
            memory.tip, memory.settings, self.position = found.tip, found.settings, found.tip.position
            self._settings = found.settings

    def would_mislead_a_restore(self, settings: Settings) -> bool:
        """A restore takes the pauses and the revoked keys from the file."""
        if settings is not self._settings:
            if any(read(self._settings) != read(settings) for read in (held_keys_in, pauses_in)):
                return True
            # This is asked every second, and need not read the same keys again.
            self._settings = settings
        return False

    async def keep(self, memory: Memory) -> None:
        """Between transactions."""
        self.position, self._settings = memory.tip.position, memory.settings
        body = b"\n".join([json.dumps([memory.tip, memory.settings]).encode(), memory.dump()])
        try:
            await asyncio.to_thread(self._write, body)
        except OSError as error:
            log.warning("summary_not_kept", cause=error.strerror)

    def discard(self) -> None:
        with suppress(OSError):
            self._path.unlink()

    def _write(self, body: bytes) -> None:
        write_private(self._path, f"{self._signer.sign(Label.SUMMARY, _digest(body))}\n".encode() + body)


def _digest(body: bytes) -> bytes:
    return Label.SUMMARY.digest(body).encode()
