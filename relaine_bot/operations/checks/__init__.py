"""What one chain alone cannot show: that its grant, its passkeys and its path are as the rules demand."""

from relaine_bot.domain import Proposal
from relaine_bot.ledger.verified import Book
from relaine_bot.operations.checks.grants import check_stored_use
from relaine_bot.operations.checks.passkeys import check_stored_votes
from relaine_bot.operations.checks.paths import check_stored_path
from relaine_bot.operations.log_reading import rulebooks_named_by


async def check_stored(book: Book, proposal: Proposal) -> None:
    """For one proposal of the live store, what `Replay` checks in its pass. Raises `BrokenLink`."""
    rulebooks = await rulebooks_named_by(proposal.links, book)
    await check_stored_use(book, proposal)
    await check_stored_votes(book, proposal, rulebooks)
    await check_stored_path(book, proposal, rulebooks)
