"""What Relaine says to people, in the language of whoever reads it.

The English in the source is each message's key. A language is a folder here, with gettext `.po` files.
Only what is drawn for Slack is ever translated: nothing that is signed, stored or sent to an agent.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from gettext import GNUTranslations, NullTranslations
from io import BytesIO
from pathlib import Path

ENGLISH = "en"
_FOLDER = Path(__file__).parent
_language = ContextVar("language", default=ENGLISH)


@cache
def languages() -> tuple[str, ...]:
    return (ENGLISH, *sorted({file.parent.name for file in _FOLDER.glob("*/*.po")}))


def language() -> str:
    return _language.get()


@contextmanager
def speaking(code: str) -> Iterator[None]:
    """Views that are drawn inside are in this language."""
    token = _language.set(code)
    try:
        yield
    finally:
        _language.reset(token)


def _(message: str, /, **values: object) -> str:
    """The values fill its `{names}` as they are, so escape them first."""
    return _catalogue(language()).gettext(message).format(**values)


def ngettext(one: str, many: str, count: int, /, **values: object) -> str:
    """As `_`, with `{count}` among the values."""
    return _catalogue(language()).ngettext(one, many, count).format(**{"count": count, **values})


def N_(message: str) -> str:
    """Marks a constant for the catalogue. Give it to `_` when it is shown."""
    return message


@cache
def _catalogue(code: str) -> NullTranslations:
    # Babel is slow to import, and neither an agent nor an English workspace needs this part.
    catalogue = NullTranslations()
    for path in _FOLDER.glob(f"{code}/*.po"):
        from babel.messages.mofile import write_mo
        from babel.messages.pofile import read_po

        with path.open("rb") as source:
            write_mo(compiled := BytesIO(), read_po(source))
        catalogue.add_fallback(GNUTranslations(BytesIO(compiled.getvalue())))
    return catalogue
