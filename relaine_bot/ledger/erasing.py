"""The one way to erase a proposal. Its link, the removal of its payloads and `forget` commit together."""

from relaine_bot.domain import Proposal
from relaine_bot.domain.erasure import remains_of
from relaine_bot.domain.grants import End
from relaine_bot.domain.ids import grant_id_of
from relaine_bot.evidence import Actor, Move, Step
from relaine_bot.ledger.grants import end_grant
from relaine_bot.ledger.ledger import Ledger
from relaine_bot.ledger.steps import Entries, Moment
from relaine_bot.ledger.transaction import Transaction

# The reason of an `erase` link that the operator asked for.
ON_REQUEST = "on_request"


async def erase(ledger: Ledger, proposal_id: str, by: Actor, reason: str, *, within: Transaction) -> bool:
    """False where it is still open, or was erased already. Raises `UnknownProposal` or `BrokenLink`."""

    def step(proposal: Proposal, at: Moment) -> Entries:
        yield Move(Step.ERASE, by, proposal.status, remains_of(proposal), {"reason": reason})

    found = await ledger.apply(proposal_id, within=within)
    if found.is_open or found.is_erased:
        return False
    await end_grant(within, grant_id_of(proposal_id), by, End.ERASED)
    await ledger.apply(proposal_id, step, within=within)
    return True
