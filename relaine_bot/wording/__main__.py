"""For translators: `python -m relaine_bot.wording CODE` starts a language's file, or brings it up to date."""

import ast
import sys
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

from babel import Locale, UnknownLocaleError
from babel.messages.catalog import Catalog
from babel.messages.pofile import PoFileError, read_po, write_po

from relaine_bot import wording

_SOURCE = Path(__file__).parents[1]
# How many of each function's first arguments are messages.
MARKERS = {"_": 1, "N_": 1, "ngettext": 2}


def template() -> Catalog:
    """Every message that a language needs."""
    wanted = Catalog()
    for path in sorted(_SOURCE.rglob("*.py")):
        for texts in _marked(path.read_text("utf-8")):
            place = (path.relative_to(_SOURCE).as_posix(), 0)
            wanted.add(texts if texts[1:] else texts[0], locations=[place])
    # The source does not mark those with a context, such as "retold", so the languages that exist list them.
    for file in (file for code in wording.languages() for file in wording._files(code)):
        for message in filter(lambda it: it.context, file):
            wanted.add(message.id, context=message.context)
    return wanted


def _marked(source: str) -> Iterator[tuple[str, ...]]:
    """Babel's own extractor does not look inside f-strings."""
    for call in ast.walk(ast.parse(source)) if "relaine_bot.wording" in source else ():
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Name):
            given = call.args[: MARKERS.get(call.func.id, 0)]
            if texts := tuple(str(it.value) for it in given if isinstance(it, ast.Constant)):
                yield texts


def update(code: str) -> str:
    """Gathers the folder's `.po` files into one. A translation that is not needed is kept as a comment."""
    Locale.parse(code)
    target = wording._FOLDER / code / "messages.po"
    files = sorted(target.parent.glob("*.po"))
    found = [read_po(BytesIO(path.read_bytes()), abort_invalid=True) for path in files]
    # The first gives the plural rule, and wins where two differ, as it does when a message is drawn.
    catalogue, *others = found or [Catalog(code, project="Relaine", header_comment="", fuzzy=False)]
    for message in (message for other in others for message in other if message.id):
        catalogue[message.id] = message
    catalogue.update(template(), no_fuzzy_matching=True, update_creation_date=False)
    target.parent.mkdir(exist_ok=True)
    with target.open("wb") as file:
        write_po(file, catalogue, width=0, include_lineno=False)
    for path in set(files) - {target}:
        path.unlink()
    left = sum(not (it.string and all(it.string)) or it.fuzzy for it in catalogue if it.id)
    return f"{target}: {left} of {len(catalogue)} messages are left to translate."


if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1] == wording.ENGLISH:
        sys.exit("Name one language other than English, as in: python -m relaine_bot.wording de")
    try:
        print(update(sys.argv[1]))
    except (PoFileError, UnknownLocaleError, ValueError) as error:
        sys.exit(f"Nothing was written: {error}")
