"""Each action has its own share of the calls that are under way, so that a slow one holds up no other."""

from collections import Counter
from collections.abc import Collection, Iterable

from relaine_bot.ledger import Ledger
from relaine_bot.store.proposals import Errand


class Shares:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def choose(self, ready: list[Errand], running: Collection[Errand], room: int) -> list[Errand]:
        shares = {name: self._ledger.rulebook.action(name).at_once for name in {it.action for it in ready}}
        taken, chosen = Counter(errand.action for errand in running), []
        for errand in ready:
            if taken[errand.action] < shares[errand.action]:
                taken[errand.action] += 1
                chosen.append(errand)
        return chosen[:room]

    def moments(self) -> Iterable[float]:
        return ()
