"""`relaine erase`. It writes to the database itself, so it works whether or not the bot runs.

It prints ids and fixed words only, so that its output can be kept.
"""

import asyncio
import sys
from dataclasses import dataclass, field
from functools import partial

from relaine_bot.built_in import KEEPERS
from relaine_bot.cli.output import progress_bar
from relaine_bot.cli.wiping import finish
from relaine_bot.domain import Proposal, UnknownProposal, parse_proposal_id, visible
from relaine_bot.domain.grants import Grant
from relaine_bot.domain.paths import Path
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import OPERATOR, BrokenLink, Role, timestamp
from relaine_bot.gate.lookups.history import History
from relaine_bot.installation import open_for_reading, open_for_writing, utc_now
from relaine_bot.ledger import Ledger, Records, Transaction, Verified
from relaine_bot.ledger.erasing import ON_REQUEST, erase
from relaine_bot.operations.searching import holding, sharing_a_link
from relaine_bot.policy.rulebook import Config, Rulebook
from relaine_bot.settings import Settings
from relaine_bot.store.reading import Database
from relaine_bot.tasks.receipts import written_with

# They share a commit, and a running bot has the lock between two of those.
_PER_COMMIT = 50


@dataclass
class _Plan:
    # The lines that tell of them, by id.
    ended: dict[str, str] = field(default_factory=dict)
    left: list[str] = field(default_factory=list)
    erased_already: list[str] = field(default_factory=list)
    # Edits, renewals and the rest of a batch, a task or a parcel, which may hold the same words.
    kin: set[str] = field(default_factory=set)


async def run(typed: list[str], matching: str | None, *, yes: bool, demo: bool) -> int:
    """Returns the exit status: 1 where something that was asked for keeps its words."""
    if bool(typed) == (matching is not None):
        raise InvalidInput("Give either the ids of proposals or --matching TEXT.")
    names, settings = list(dict.fromkeys(map(_id, typed))), Settings.load(demo=demo)
    async with open_for_reading(settings) as (database, keyring):
        if matching is not None:
            with progress_bar("Searching") as bar:
                names = await holding(sys.stdin.read() if matching == "-" else matching, database, bar)
        plan = await _plan(database, Records(database, Verified(keyring.trust)), names, with_kin=bool(typed))
    if yes and plan.ended:
        await _carry_out(plan, settings)
    _tell(plan, is_done=yes)
    is_gone = not yes or await finish(settings)
    return int((yes and bool(plan.left)) or not is_gone)


def _id(typed: str) -> str:
    if not (name := parse_proposal_id(typed)):
        # It may be the very text that was to be erased, so it is not repeated.
        raise InvalidInput("Each id must be a proposal's, as P-7K3QX9AB. For a text, use --matching.")
    return name


async def _plan(database: Database, records: Records, names: list[str], *, with_kin: bool) -> _Plan:
    plan, kin, paths = _Plan(), set[str](), list[Path]()
    for name in names:
        try:
            proposal = await records.get(name)
        except UnknownProposal:
            raise InvalidInput(f"There is no proposal {name}. Nothing was erased.") from None
        except BrokenLink:
            plan.left.append(_damaged(name))
            continue
        if proposal.is_erased:
            plan.erased_already.append(name)
        elif proposal.is_open:
            plan.left.append(f"{_line(proposal)}  It is still open. End it, then erase it.")
        else:
            grant = Grant.of(proposal)
            is_in_time = grant and grant.is_in_time(timestamp(utc_now()))
            plan.ended[name] = _line(proposal) + ("  Its grant ends with it." if is_in_time else "")
        if with_kin:
            kin.update(await History(records).line(None, name))
            kin.update(member.proposal_id for member in (proposal.batch.members if proposal.batch else ()))
            kin.update(await records.look(partial(written_with, proposal)))
            if not proposal.is_erased and proposal.frozen and proposal.snapshot.path:
                paths.append(proposal.snapshot.path)
    kin.update(await sharing_a_link(paths, database))
    plan.kin = {it.id for it in await records.sound(list(kin.difference(names))) if not it.is_erased}
    return plan


async def _carry_out(plan: _Plan, settings: Settings) -> None:
    async with open_for_writing(settings) as (writer, keyring):
        ledger = Ledger(writer, [keyring.signer(Role.AUDIT)], Rulebook(Config(), {}, {}), KEEPERS)

        async def one(name: str) -> None:
            async def work(tx: Transaction) -> None:
                await erase(ledger, name, OPERATOR, ON_REQUEST, within=tx)

            try:
                await ledger.write(work)
            except BrokenLink:
                del plan.ended[name]
                plan.left.append(_damaged(name))

        names = list(plan.ended)
        with progress_bar("Erasing") as bar:
            for start in range(0, len(names), _PER_COMMIT):
                await asyncio.gather(*map(one, names[start : start + _PER_COMMIT]))
                bar(start + _PER_COMMIT, len(names))


def _line(proposal: Proposal) -> str:
    action = proposal.frozen.action if proposal.frozen else "a request"
    return visible(
        f"{proposal.id}  {proposal.first.at[:10]}  {proposal.status}  {action}  {proposal.requester}"
    )


def _damaged(name: str) -> str:
    return f"{visible(name)}  It has a custody fault, and its rows are the evidence of that."


def _tell(plan: _Plan, *, is_done: bool) -> None:
    if plan.ended:
        print(
            f"{'Erased' if is_done else 'Would erase'} {len(plan.ended):,}:",
            *sorted(plan.ended.values(), key=lambda line: line.split()[1]),
            sep="\n  ",
        )
    else:
        print("There is nothing to erase.")
    if plan.erased_already:
        print(f"Already erased: {', '.join(plan.erased_already)}.")
    if plan.left:
        print(f"Left {len(plan.left):,}:", *plan.left, sep="\n  ")
    if plan.kin:
        print(
            "Edits, renewals, or calls of one batch, task or parcel, that may hold the same words:",
            *sorted(plan.kin),
        )
    if plan.ended:
        print(
            "Older backups and exports still hold the words."
            if is_done
            else "Nothing was changed. Add --yes to erase them for good."
        )
