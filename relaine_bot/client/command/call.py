"""A command as its card shows it, and the check that the card still holds when the command starts."""

import hashlib
import os
import re
import shlex
import shutil
import socket
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from io import BufferedReader
from pathlib import Path

from relaine_bot.domain.limits import SHOWN_MAX_BYTES
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import JsonObject

# Plain words and quoted text. A shell would read anything else otherwise than `shlex` does.
_ONLY_WORDS = re.compile(r"""(?:[\w@%+=:,./ -]|'[^']*'|"[^"$`\\]*")*""")
_FACTS = ("folder", "host", "files", "sha256")


@dataclass(frozen=True)
class Call:
    words: Sequence[str]
    shown: Sequence[str] = ()
    pinned: Sequence[str] = ()

    def params(self) -> JsonObject:
        """Raises `InvalidInput` for what could not be shown, or could not run."""
        for text in (*self.words, *self.shown, *self.pinned, _folder()):
            if re.search("[\ud800-\udfff]", text):
                raise InvalidInput(f"{os.fsencode(text)!r} is not UTF-8, so a card cannot show it.")
        _require_program(self.words)
        return {"command": " ".join(map(_quoted, self.words))} | self._facts()

    def approved_words(self, asked: JsonObject, approved: JsonObject) -> list[str]:
        """What to run, which a person may have edited. Raises `InvalidInput` if the card does not hold."""
        if edited := [name for name in _FACTS if approved.get(name) != asked.get(name)]:
            raise InvalidInput(f"Only the command can be edited, and an edit changed {', '.join(edited)}.")
        line = approved.get("command")
        if not isinstance(line, str) or not _ONLY_WORDS.fullmatch(line := line.strip()) or "\0" in line:
            raise InvalidInput(
                "The edited command needs a shell, or has an open quote. Use plain words and 'single quotes'."
            )
        _require_program(words := shlex.split(line))
        now = self._facts()
        changed = [name for kind in ("files", "sha256") for name in _differing(asked, now, kind)]
        changed += [f"The {name}" for name in ("folder", "host") if now[name] != asked[name]]
        if changed:
            raise InvalidInput(f"{', '.join(dict.fromkeys(changed))} changed while this was waiting.")
        return words

    def _facts(self) -> JsonObject:
        facts = {
            "folder": _folder(),
            "host": socket.gethostname(),
            "files": {name: _text_of(name) for name in self.shown},
            "sha256": {name: _hash_of(name) for name in self.pinned},
        }
        return {name: value for name, value in facts.items() if value}


def _quoted(word: str) -> str:
    """`shlex` spells an apostrophe with five quotes, which makes SQL unreadable."""
    return f'"{word}"' if "'" in word and not set(word) & set('"$`\\!') else shlex.quote(word)


def _folder() -> str:
    try:
        return str(Path.cwd())
    except OSError as error:
        raise InvalidInput(f"The current folder cannot be found: {error.strerror}.") from error


def _differing(before: JsonObject, after: JsonObject, kind: str) -> list[str]:
    return [name for name, value in before.get(kind, {}).items() if after[kind][name] != value]


def _require_program(words: Sequence[str]) -> None:
    if not (words and words[0]):
        raise InvalidInput("The command is empty.")
    if not shutil.which(words[0]):
        raise InvalidInput(
            f"{words[0]} was not found, or is not executable. For a shell's line, use sh -c 'LINE'."
        )


def _text_of(name: str) -> str:
    """Byte for byte, with any byte order mark and carriage returns, so that the text pins the file."""
    with _opened(name) as file:
        data = file.read(SHOWN_MAX_BYTES + 1)
    if len(data) > SHOWN_MAX_BYTES:
        raise InvalidInput(f"{name} is over {SHOWN_MAX_BYTES:,} bytes. Give it to --pin, and show a summary.")
    text = data.decode(errors="replace")
    if "\0" in text or text.encode() != data:
        raise InvalidInput(f"{name} is not UTF-8 text, or has NUL bytes. Convert it, or give it to --pin.")
    return text


def _hash_of(name: str) -> str:
    with _opened(name) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def _opened(name: str) -> Iterator[BufferedReader]:
    path = Path(name)
    try:
        # A pipe could be read only once, and may be the command's own input.
        if not stat.S_ISREG(path.stat().st_mode):
            raise InvalidInput(f"{name} is not a regular file, so it could not be checked again.")
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise InvalidInput(f"{name} cannot be read: {error.strerror}.") from error
