"""One pass over the audit log that holds it against everything known of it from elsewhere.

It keeps the first fault and walks on, so that one report can also name the proposals that were touched.
"""

from collections import defaultdict
from collections.abc import Iterable

from relaine_bot.evidence.faults import BrokenLog
from relaine_bot.evidence.keys import Trust
from relaine_bot.evidence.log import ACKNOWLEDGEMENT, RECOVERY, Event, Head, Tip, check_next

_PASTED = "the checkpoint that you gave"
_KEPT = "the head kept beside the keys"


class LogWalk:
    def __init__(self, trust: Trust, checkpoints: Iterable[Head] = (), kept: Tip | None = None) -> None:
        self.tip = Tip(0, trust.installation)
        self.events = 0
        self.fault: BrokenLog | None = None
        # The positions that each restore gave up.
        self.lost: list[range] = []
        self.settings: dict[str, str | None] = {}
        self.recoveries: list[Event] = []
        self.acknowledgements: list[Event] = []
        self._trust = trust
        self._kept = kept
        self._unmet: list[Head] = []
        self._witnesses: defaultdict[int, list[tuple[str, str]]] = defaultdict(list)
        for succession in trust.successions:
            self._expect(Tip(succession.position - 1, succession.previous), "the keys that were then retired")
        if kept:
            self._expect(kept, _KEPT)
        for checkpoint in checkpoints:
            self._add_checkpoint(checkpoint)
        self._meet(self.tip)

    def take(self, event: Event, stored_hash: str, *, is_next: bool = True) -> None:
        """`is_next` is false where a partial export may have left events out before this one."""
        before = self.tip if is_next else Tip(event.position - 1, event.previous)
        try:
            if event.position <= self.tip.position:
                raise BrokenLog(event.position, "it is out of place")
            check_next(before, event, stored_hash)
        except BrokenLog as fault:
            self.fail(fault)
        else:
            if event.position > before.position + 1:
                self.lost.append(range(before.position + 1, event.position))
        self.tip = Tip(event.position, stored_hash)
        self.events += 1
        self._meet(self.tip)
        if event.setting:
            self.settings[event.setting] = event.setting_hash
        if event.kind == RECOVERY:
            self.recoveries.append(event)
        elif event.kind == ACKNOWLEDGEMENT:
            self.acknowledgements.append(event)

    def end(self, head: Head | None, *, is_whole: bool = True) -> list[Head]:
        """Returns the checkpoints that name an event which a partial export leaves out."""
        last = head.position if head else 0
        reached = max(last, self._kept.position if self._kept else 0)
        if is_whole and self.tip.position < reached:
            cause = f"it is missing, and the log had reached event {reached}"
            self.fail(BrokenLog(self.tip.position + 1, cause))
        if self.tip.position > last or (head and self.tip.position == last and self.tip != head.tip):
            self.fail(BrokenLog(self.tip.position, "the signed head does not cover it"))
        if head:
            try:
                head.verify(self._trust)
            except BrokenLog as fault:
                self.fail(fault)
            self._meet(head.tip)
        for checkpoint in self._unmet:
            self._miss(checkpoint.position, last)
        return self._unmet

    def fail(self, fault: BrokenLog) -> None:
        self.fault = self.fault or fault

    def _add_checkpoint(self, checkpoint: Head) -> None:
        try:
            checkpoint.verify(self._trust)
        except BrokenLog:
            is_ours = checkpoint.installation == self._trust.installation
            cause = "was not signed by a key that is trusted here" if is_ours else "is another installation's"
            self.fail(BrokenLog(checkpoint.position, f"{_PASTED} {cause}"))
        else:
            self._unmet.append(checkpoint)
            self._expect(checkpoint.tip, _PASTED)

    def _expect(self, tip: Tip, witness: str) -> None:
        self._witnesses[tip.position].append((tip.hash, witness))

    def _meet(self, tip: Tip) -> None:
        for expected, witness in self._witnesses.pop(tip.position, ()):
            self._unmet = [head for head in self._unmet if head.position != tip.position]
            if expected != tip.hash:
                self.fail(BrokenLog(tip.position, f"it is not the one named by {witness}"))

    def _miss(self, position: int, last: int) -> None:
        if position > last:
            cause = f"{_PASTED} reaches event {position}, so this log is an older copy or was rolled back"
            self.fail(BrokenLog(last + 1, cause))
        for lost in self.lost:
            if position in lost:
                cause = f"{_PASTED} names it, and it was lost in the restore recorded at event {lost.stop}"
                self.fail(BrokenLog(position, cause))
