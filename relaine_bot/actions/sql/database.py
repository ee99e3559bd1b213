"""What `database` names. Its URL is a secret. Its address has no password, and cards and hashes hold that."""

import asyncio
import re
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, closing
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import parse_qsl, quote, unquote, urlencode

from relaine_bot.actions.sql.session import IS_OURS, Mode, Session, SqlError, Unavailable
from relaine_bot.actions.sql.sqlite import SqliteSession
from relaine_bot.actions.sql.statements import Statement
from relaine_bot.actions.surroundings import VARIABLE, Surroundings, scrubber_of
from relaine_bot.domain.scrubbing import Scrubber
from relaine_bot.errors import SettingsError

# For one action's calls, and again for its previews.
CONNECTIONS = 4

_CHECK_SECONDS = 10.0
_SQLITE = "sqlite:///"
_POSTGRES = re.compile(
    r"postgres(?:ql)?://(?:(?P<user>[^:@/?#]*)(?::(?P<password>[^@/?#]*))?@)?"
    r"(?P<place>[^@?#]*)(?:\?(?P<query>[^@#]*))?"
)
# The options that decide which tables a statement means.
_PART_OF_THE_ADDRESS = ("host", "port", "dbname", "database", "user", "service", "options", "search_path")
_FORMS = (
    "Write sqlite:///FILE or postgresql://USER:${PASSWORD}@HOST/NAME. "
    "Where one variable holds the whole URL, percent-encode any @ : / ? # or % in its password"
)


def check_written(template: str) -> None:
    """Raises `ValueError`, which never quotes it."""
    if VARIABLE.match(template) or template.startswith(_SQLITE):
        return
    if not (url := _POSTGRES.fullmatch(template)):
        raise ValueError(f"database is not a database's URL. {_FORMS}")
    if not all(map(VARIABLE.fullmatch, _passwords(url))):
        raise ValueError("The log keeps this file, so move the database's password into a ${VARIABLE}")


class Database:
    def __init__(self, action: str, template: str, around: Surroundings) -> None:
        self._action, self._template, self._around = action, template, around

    @cached_property
    def address(self) -> str:
        """Raises `SettingsError`."""
        if self.file:
            return f"{_SQLITE}{self.file}"
        if not (url := _POSTGRES.fullmatch(self._url)):
            raise self._mistake(f"It is not a database's URL. {_FORMS}.")
        return _address(url)

    @cached_property
    def file(self) -> Path | None:
        if not self._url.startswith(_SQLITE):
            return None
        return (self._around.folder / self._url.removeprefix(_SQLITE)).absolute()

    def check_secrets(self) -> None:
        """This stops a start on Relaine's database by its usual name. A session knows it by any."""
        address, environment = self.address, self._around.environment
        if self.file:
            ours = Path(environment.get("RELAINE_DATA_DIR") or "data", "relaine.db")
            is_ours = self.file.resolve() == ours.resolve()
        else:
            url = _POSTGRES.fullmatch(environment.get("RELAINE_DATABASE_URL", ""))
            is_ours = bool(url and _address(url) == address)
        if is_ours:
            raise self._mistake(IS_OURS)
        if not (self.file or find_spec("asyncpg")):
            raise self._mistake(
                "PostgreSQL needs asyncpg, which is not installed. Install relaine[postgres]."
            )

    async def check(self, statements: Iterable[Statement], *, receipts: bool = False) -> None:
        """Nothing is committed. Raises `SettingsError`."""
        try:
            async with self.transaction("write" if receipts else "read", _CHECK_SECONDS) as session:
                for statement in statements:
                    await session.prepare(statement)
                if receipts:
                    await session.make_receipts()
        except (SqlError, TimeoutError) as error:
            raise self._mistake(self.scrubbed(str(error)) or "It did not answer in time.") from None

    def _mistake(self, problem: str) -> SettingsError:
        return SettingsError(f"actions.{self._action}.database: {problem}")

    @cached_property
    def scrubbed(self) -> Scrubber:
        url = _POSTGRES.fullmatch(self._url)
        return scrubber_of(map(unquote, _passwords(url)) if url else ())

    @asynccontextmanager
    async def transaction(self, mode: Mode, seconds: float) -> AsyncIterator[Session]:
        """On a new connection, so that none is kept open. Raises `TimeoutError` once it has begun."""
        deadline = asyncio.get_running_loop().time() + seconds
        with closing(self._session(seconds)) as session:
            try:
                async with asyncio.timeout_at(deadline):
                    await session.begin(mode)
            except TimeoutError:
                raise Unavailable("The database did not answer in time.") from None
            async with asyncio.timeout_at(deadline):
                yield session

    def _session(self, seconds: float) -> Session:
        if self.file:
            return SqliteSession(self.file, seconds)
        from relaine_bot.actions.sql.postgres import PostgresSession  # asyncpg is optional.

        return PostgresSession(self._url, seconds)

    @cached_property
    def _url(self) -> str:
        """A variable that is only the password holds it as it is typed."""
        written = _POSTGRES.fullmatch(self._template)
        passwords = _passwords(written) if written else []

        def value(variable: re.Match[str]) -> str:
            text = self._around.expanded(variable[0], self._action)
            return quote(text, safe="") if variable[0] in passwords else text

        return VARIABLE.sub(value, self._template)


def _passwords(url: re.Match[str]) -> list[str]:
    in_query = [value for name, value in parse_qsl(url["query"] or "") if "password" in name.lower()]
    return list(filter(None, [url["password"], *in_query]))


def _address(url: re.Match[str]) -> str:
    query = urlencode([pair for pair in parse_qsl(url["query"] or "") if pair[0] in _PART_OF_THE_ADDRESS])
    user = f"{url['user']}@" if url["user"] else ""
    return f"postgresql://{user}{url['place']}?{query}".removesuffix("?")
