"""Says how to get an optional part, in place of a traceback."""

from importlib.util import find_spec

from relaine_bot.errors import SettingsError


class MissingExtra(SettingsError, ImportError):
    """Also an `ImportError`, for code that imports the part only where it is installed."""


def require_extra(extra: str, module: str) -> None:
    if find_spec(module) is None:
        raise MissingExtra(f'The {extra} extra is not installed. Run: pip install "relaine[{extra}]"')
