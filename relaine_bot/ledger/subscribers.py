"""Which webhooks want which events.

Those of the log's latest rulebook count beside this process's own. So a restore, which reads no file, and a
replica that has yet to take up a new one, queue what every endpoint is owed.
"""

from collections.abc import Mapping, Sequence

from relaine_bot.domain import glob_matches
from relaine_bot.policy.meaning import meaning_of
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
            meaning = meaning_of(latest, await rulebooks.get(latest))
            webhooks = meaning.whole.get("webhooks", ()) if meaning else ()
            self._logged = {it["name"]: it["events"] for it in webhooks}
            self._read_from = latest
        return {
            name
            for name, globs in (*self.own.items(), *self._logged.items())
            if kind is None or any(glob_matches(glob, kind) for glob in globs)
        }
