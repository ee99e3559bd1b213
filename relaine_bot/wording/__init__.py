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
from string import Formatter
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from babel.messages import Catalog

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
    """The values fill its `{names}` as they are, so escape them first. `{name:,}` groups digits."""
    return _Filler().vformat(_catalogue(language()).gettext(message), (), values)


def ngettext(one: str, many: str, count: int, /, **values: object) -> str:
    """As `_`, with `{count}` among the values."""
    message = _catalogue(language()).ngettext(one, many, count)
    return _Filler().vformat(message, (), {"count": count, **values})


def N_(message: str) -> str:
    """Marks a constant for the catalogue. Give it to `_` when it is shown."""
    return message


class _Filler(Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        if format_spec != "," or language() == ENGLISH:
            return format(value, format_spec)
        from babel.numbers import format_decimal

        return format_decimal(value, locale=language())


@cache
def entries(code: str, context: str) -> dict[str, str]:
    """Each English text that a language lists under that context, with its translation."""
    listed = (message for file in _files(code) for message in file if message.context == context)
    return {str(message.id): str(message.string) for message in listed if message.string}


@cache
def _files(code: str) -> "list[Catalog]":
    files = []
    for path in sorted(_FOLDER.glob(f"{code}/*.po")):
        # Babel is slow to import, and neither an agent nor an English workspace needs this part.
        from babel.messages.pofile import read_po

        files.append(read_po(BytesIO(path.read_bytes())))
    return files


@cache
def _catalogue(code: str) -> NullTranslations:
    catalogue = NullTranslations()
    for file in _files(code):
        from babel.messages.mofile import write_mo

        write_mo(compiled := BytesIO(), file)
        catalogue.add_fallback(GNUTranslations(BytesIO(compiled.getvalue())))
    return catalogue
