"""Notices, at start, that the operator's file has changed."""

from relaine_bot.domain.states import Status
from relaine_bot.evidence.links import Actor
from relaine_bot.gate.eligibility import Eligibility
from relaine_bot.gate.records import Records
from relaine_bot.policy import Config
from relaine_bot.store.outbox import Parcel, Topic
from relaine_bot.store.transaction import EventKind, Transaction
from relaine_bot.store.writing import Store

OPERATOR = Actor(kind="system", id="operator")

_SETTING = "config"
_EVERY = 1_000_000


async def take_up_config(config: Config, store: Store, records: Records, eligibility: Eligibility) -> None:
    """Record the change, and let whoever may now decide a waiting proposal find it."""
    known = store.setting_hash(_SETTING)
    if store.log_fault or config.hash == (known or Config().hash):
        return
    async with store.read() as tables:
        waiting = await tables.proposals.oldest(Status.PENDING, limit=_EVERY)
    deciders = {}
    for proposal_id in waiting:
        for proposal in await records.sound([proposal_id]):
            deciders[proposal.id, proposal.card_id] = set(eligibility.deciders(proposal))

    async def record(tx: Transaction) -> None:
        for (proposal_id, card_id), names in deciders.items():
            await tx.send(Parcel(card_id, Topic.CARD))
            if names != await tx.proposals.approvers(proposal_id):
                await tx.proposals.name_approvers(proposal_id, names)
                await tx.send(Parcel(card_id, Topic.APPROVERS))
        await tx.record_setting(
            EventKind.CONFIG, OPERATOR, _SETTING, config.hash, reason="changed" if known else "added"
        )

    await store.write(record)
