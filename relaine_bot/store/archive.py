"""The evidence in bulk, for exports and full checks."""

from relaine_bot.store.connection import Connection


class Archive:
    def __init__(self, connection: Connection) -> None:
        self._db = connection
