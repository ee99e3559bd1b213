"""Which webhooks want which events.

Those of the log's latest rulebook count beside this process's own. So a restore, which reads no file, and a
replica that has yet to take up a new one, queue what every endpoint is owed.
"""

import json
from collections.abc import Mapping, Sequence

from relaine_bot.domain import glob_matches
from relaine_bot.evidence import Label
from relaine_bot.store.rulebooks import Rulebooks

# Globs, by the name of an endpoint.
Subscriptions = Mapping[str, Sequence[str]]


class Subscribers:
    def __init__(self) -> None:
        self.own: Subscriptions = {}
        self._logged: Subscriptions = {}
        self._read_from: str | None = None

    async def of(self, kind: str | None, rulebooks: Rulebooks, latest: str | None) -> set[str]:
        """With no `kind`, all of them. `latest` is a hash, and its rulebook is read only once."""
        if latest and latest != self._read_from:
            meaning = await rulebooks.get(latest) or b""
            kept = json.loads(meaning) if Label.RULEBOOK.digest(meaning) == latest else {}
            self._logged = {it["name"]: it["events"] for it in kept.get("webhooks", ())}
            self._read_from = latest
        return {
            name
            for name, globs in (*self.own.items(), *self._logged.items())
            if kind is None or any(glob_matches(glob, kind) for glob in globs)
        }
