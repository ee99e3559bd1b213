"""The keys with which agents sign parcels. An agent has one at a time, with or without a token."""

from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import OPERATOR
from relaine_bot.evidence.keys import AgentKey
from relaine_bot.ledger import Transaction
from relaine_bot.ledger.held_keys import add_key, revoke_key


async def give_key(tx: Transaction, key: AgentKey, *, replace: bool = False) -> AgentKey | None:
    """Returns the one that it replaced."""
    trust, old = tx.trust, _key_of(tx, key.agent)
    if known := trust.agent_keys.get(key.id):
        cause = "was revoked, and stays so" if known.is_revoked else f"is already the key of {known.agent}"
        raise InvalidInput(f"That key {cause}.")
    if key.id in trust.by_id:
        raise InvalidInput("That is one of Relaine's own keys.")
    if old and not replace:
        raise InvalidInput(f"{key.agent} already has the key {old.id}. Add --replace to revoke that one.")
    if old:
        await revoke_key(tx, old, OPERATOR, "replaced")
    await add_key(tx, key, OPERATOR)
    return old


async def take_key(tx: Transaction, agent: str) -> AgentKey | None:
    """Returns the one that it revoked."""
    if old := _key_of(tx, agent):
        await revoke_key(tx, old, OPERATOR)
    return old


def _key_of(tx: Transaction, agent: str) -> AgentKey | None:
    return next((key for key in tx.trust.agents if key.agent == agent and not key.is_revoked), None)
