"""Who may decide a proposal, and for how long."""

from datetime import timedelta
from functools import cached_property

from relaine_bot.custody.canonical import Label, Record, canonical


class Rule(Record):
    quorum: int = 1
    self_approval: bool = False
    expires_after: timedelta = timedelta(hours=24)

    @cached_property
    def hash(self) -> str:
        return Label.RULE.digest(canonical(self.to_json()))


# Any full member who can see a task proposal may decide it. So may its requester, who is checking the reader.
DEFAULT_TASK_RULE = Rule(self_approval=True)
