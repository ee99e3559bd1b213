"""Types and rules that need no database, network or clock.

The words that every layer uses are imported from here.
"""

from relaine_bot.domain.ids import Reference, is_batch_id, is_person_id, parse_proposal_id
from relaine_bot.domain.money import Money, total
from relaine_bot.domain.params import DATE_FORMAT, PERSON_FORMAT, TASK_FORMAT, ActionSpec, InvalidParams
from relaine_bot.domain.payloads import Request, Runner, Snapshot
from relaine_bot.domain.people import Agent, Audience, Directory, Scope, Viewer
from relaine_bot.domain.proposal import Proposal
from relaine_bot.domain.purchases import TIMES_BOUGHT, Budget, Charge, Purchase
from relaine_bot.domain.reading import Context, Reader, Reading, Setback
from relaine_bot.domain.reasons import sentence, why
from relaine_bot.domain.refusals import Refusal, Refused, UnknownProposal
from relaine_bot.domain.spelling import EVERYONE, glob_matches
from relaine_bot.domain.states import OPEN, Status, may_follow
from relaine_bot.domain.text import shorten, visible

__all__ = [
    "DATE_FORMAT", "EVERYONE", "OPEN", "PERSON_FORMAT", "TASK_FORMAT", "TIMES_BOUGHT", "ActionSpec", "Agent",
    "Audience", "Budget", "Charge", "Context", "Directory", "InvalidParams", "Money", "Proposal", "Purchase",
    "Reader", "Reading", "Reference", "Refusal", "Refused", "Request", "Runner", "Scope", "Setback",
    "Snapshot", "Status", "UnknownProposal", "Viewer", "glob_matches", "is_batch_id", "is_person_id",
    "may_follow", "parse_proposal_id", "sentence", "shorten", "total", "visible", "why",
]  # fmt: skip
