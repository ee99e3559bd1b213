"""The demo's configuration, channels and groups in another language, from the catalogue's context "demo"."""

import re
from importlib.resources import files
from pathlib import Path

from relaine_bot.wording import ENGLISH, entries, languages
from relaine_bot.workspace import Workspace

CONTEXT = "demo"
_COMMENT_OR_STRING = re.compile(r'(?m)(?<=^# ).*|(?<=")[^"\n]+(?=")')


def own_config(language: str) -> str:
    english = (files(__package__) / "demo.toml").read_text(encoding="utf-8")
    if language == ENGLISH:
        return english
    words = entries(language, CONTEXT)
    translated = _COMMENT_OR_STRING.sub(lambda found: words.get(found[0], found[0]), english)
    return translated.replace("[workspace]\n", f'[workspace]\nlanguage = "{language}"\n')


def write_own_config(path: Path, language: str | None) -> None:
    """A file that someone has edited is theirs, and is left alone."""
    if not path.exists() or (
        language and path.read_bytes() in (own_config(code).encode() for code in languages())
    ):
        path.write_text(own_config(language or ENGLISH), encoding="utf-8")


def rename(workspace: Workspace, language: str, config: str) -> None:
    """Channels and groups that the configuration calls by their English names keep them."""
    names = {old: new for old, new in entries(language, CONTEXT).items() if old not in config}
    for channel in workspace.channels.values():
        channel.name = names.get(f"#{channel.name}", channel.name).removeprefix("#")
    for group in list(workspace.groups.values()):
        del workspace.groups[group.handle]
        group.handle = names.get(f"@{group.handle}", group.handle).removeprefix("@")
        workspace.groups[group.handle] = group
