"""Each action has its own share of the calls that are under way, so that a slow one holds up no other."""

from collections import Counter
from collections.abc import Collection, Iterable

from relaine_bot.ledger import Ledger
from relaine_bot.store.proposals import Errand

_SHARE = 32


class Shares:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def choose(self, ready: list[Errand], running: Collection[Errand], room: int) -> list[Errand]:
        shares = dict.fromkeys({it.action for it in ready}, _SHARE)
        taken, chosen = Counter(errand.action for errand in running), []
        for errand in ready:
            if taken[errand.action] < shares[errand.action]:
                taken[errand.action] += 1
                chosen.append(errand)
        return chosen[:room]

    def moments(self) -> Iterable[float]:
        return ()
