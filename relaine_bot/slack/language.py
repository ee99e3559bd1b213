"""Which language is spoken to whom. An exchange, a letter and a Home tab each choose theirs here."""

import re
from contextlib import AbstractContextManager

from relaine_bot.domain import Directory
from relaine_bot.ledger import Ledger
from relaine_bot.wording import ENGLISH, languages, speaking

_PERSON = re.compile(r"[UW][A-Z0-9]+")


class Languages:
    def __init__(self, ledger: Ledger, directory: Directory) -> None:
        self._ledger = ledger
        self._directory = directory

    async def of(self, reader: str, *, afresh: bool = False) -> AbstractContextManager[None]:
        """A person reads their own language if we speak it. Any other `reader` is a channel, or nobody."""
        locale = await self._directory.locale(reader, afresh=afresh) if _PERSON.fullmatch(reader) else ""
        return self.in_locale(locale)

    def in_locale(self, locale: str) -> AbstractContextManager[None]:
        theirs = (locale.replace("-", "_"), locale.partition("-")[0])
        ours = self._ledger.rulebook.config.workspace.language or ENGLISH
        return speaking(next((code for code in theirs if code in languages()), ours))
