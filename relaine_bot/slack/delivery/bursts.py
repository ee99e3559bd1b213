"""One ping for a burst of an agent's cards.

In a channel it is a mention that notifies, so the later cards name people without one. A direct message
notifies whatever it says, so the later ones are not sent, and the first says where to find them.
A ping counts only once Slack has taken it: a first card that is never posted silences nobody.
"""

import asyncio
from collections.abc import AsyncIterator, Collection
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from datetime import timedelta
from functools import partial
from weakref import WeakValueDictionary
from zlib import crc32

from relaine_bot.domain import Directory, Proposal, Status
from relaine_bot.domain.people import DirectoryUnavailable, is_group
from relaine_bot.evidence import timestamp
from relaine_bot.gate.lookups.history import NEWEST
from relaine_bot.ledger import Ledger, Transaction
from relaine_bot.slack.views.blocks import Message
from relaine_bot.slack.views.bursts import as_the_last_outcome, mentioned, with_more_to_see, without_mentions
from relaine_bot.slack.views.outcome import rejection_reason
from relaine_bot.store.outbox import Letter, Topic
from relaine_bot.store.pings import Ping
from relaine_bot.worker import RetryLater

# Between two proposals, so that a backlog or an outage does not part them.
_CLOSE_TOGETHER = timedelta(minutes=2)
# Or an endless trickle would be one burst.
_PING_LASTS = timedelta(minutes=10)
_NAMING_SECONDS = _RETRY_SECONDS = 0.5


class Bursts:
    def __init__(self, ledger: Ledger, directory: Directory) -> None:
        self._ledger = ledger
        self._directory = directory
        self._pinging = WeakValueDictionary[str, asyncio.Lock]()

    @asynccontextmanager
    async def posting(
        self, card_id: str, members: list[Proposal], topic: Topic, place: str, versions: list[Message]
    ) -> AsyncIterator[list[Message]]:
        """Yields the versions to post inside it. There are none where nothing is to be sent."""
        call = next((it for it in members if it.status is Status.PENDING), members[0])
        # A person's edit and a doubt are news of their own.
        if call.first.actor.kind != "agent" or call.status is Status.IN_DOUBT:
            yield versions
            return
        names = mentioned(versions[0]) if topic is Topic.CARD else {place}
        about = (call.first.actor.id, call.id, timestamp(call.proposed_at))
        pings = [Ping(card_id, topic, place, name, *about) for name in sorted(names)]
        async with AsyncExitStack() as stack:
            if len(spared := await self._spared(call, pings)) < len(pings):
                await stack.enter_async_context(self._alone(f"{call.first.actor.id} {topic} {place}"))
                spared = await self._spared(call, pings)
            if spared:
                await self._ledger.write(partial(_spare, list(spared.values())))
            yield [] if place in spared else await self._quieter(versions, spared)
            if loud := [ping for ping in pings if ping.name not in spared]:
                await self._ledger.writer.insist(partial(_note, loud))

    @asynccontextmanager
    async def ending(self, call: Proposal, user: str, outcome: Message) -> AsyncIterator[Message | None]:
        """Of a burst's calls that end alike, the owner is sent the first, and the second to say so."""
        is_owners = call.first.actor.kind == "agent" and user in call.requesting_people
        is_routine = call.status in (Status.SUCCEEDED, Status.REJECTED)
        if not (is_owners and is_routine) or user == call.on_behalf_of:
            yield outcome
            return
        # A rejection for another reason is news.
        alike = f"{call.status} {crc32(str(rejection_reason(call)).encode())}"
        about = (call.first.actor.id, call.id, timestamp(call.proposed_at))
        async with self._alone(f"{call.first.actor.id} {Topic.OUTCOME} {user}"):
            for turn, message in enumerate((outcome, as_the_last_outcome(outcome))):
                ping = Ping(call.id, Topic.OUTCOME, user, f"{alike} {turn}", *about)
                if not await self._neighbour(call, ping, call.first.log_position):
                    yield message
                    await self._ledger.writer.insist(partial(_note, [ping]))
                    return
        yield None

    async def redrawn(
        self, card_id: str, members: list[Proposal], place: str, versions: list[Message]
    ) -> list[Message]:
        if members[0].first.actor.kind != "agent":
            return versions
        async with self._ledger.read() as tables:
            spared = await tables.pings.spared(card_id, place)
            if await tables.pings.stands_for_others(card_id, place):
                versions = list(map(with_more_to_see, versions))
        # An update notifies nobody, and who acted must be beyond doubt.
        acted = {link.actor.id for member in members for link in member.links}
        return await self._quieter(versions, (spared - acted) & mentioned(versions[0]))

    async def _spared(self, call: Proposal, pings: list[Ping]) -> dict[str, Ping]:
        """By name. A card that was decided before its turn to be posted needs nobody."""
        if call.status is not Status.PENDING:
            return {ping.name: ping for ping in pings}
        spared = {}
        for ping in pings:
            # A message is left unsent only for one that still waits. After that, its reader has left.
            position = NEWEST if ping.name == ping.place else call.first.log_position
            if other := await self._neighbour(call, ping, position):
                spared[ping.name] = ping._replace(leader=other.leader, pinged_at=other.pinged_at)
        return spared

    async def _neighbour(self, call: Proposal, ping: Ping, position: int) -> Ping | None:
        now = self._ledger.clock()
        near = (timestamp(call.proposed_at - _CLOSE_TOGETHER), timestamp(call.proposed_at + _CLOSE_TOGETHER))
        async with self._ledger.read() as tables:
            return await tables.pings.neighbour(
                ping, position, near=near, since=timestamp(now - _PING_LASTS), now=timestamp(now)
            )

    @asynccontextmanager
    async def _alone(self, stream: str) -> AsyncIterator[None]:
        async with (
            self._pinging.setdefault(stream, asyncio.Lock()),
            self._ledger.writer.peers.lease(f"ping {stream}") as is_held,
        ):
            if not is_held:
                raise RetryLater("Another replica is posting this agent's card.", seconds=_RETRY_SECONDS)
            yield

    async def _quieter(self, versions: list[Message], spared: Collection[str]) -> list[Message]:
        """Ids do for names that Slack is slow to give."""
        names = {name: name for name in spared}

        async def look_up(name: str) -> None:
            if is_group(name):
                groups = (await self._directory.groups()).items()
                names[name] = next((key for key, it in groups if it.id == name and key != name), name)
            else:
                names[name] = f"@{(await self._directory.person(name)).name or name}"

        if not names:
            return versions
        with suppress(DirectoryUnavailable, TimeoutError):
            await asyncio.wait_for(asyncio.gather(*map(look_up, spared)), _NAMING_SECONDS)
        return [without_mentions(message, names) for message in versions]


async def _spare(pings: list[Ping], tx: Transaction) -> None:
    for ping in pings:
        is_unsent = ping.leader and ping.name == ping.place
        if is_unsent and not await tx.pings.stands_for_others(ping.leader, ping.place):
            await tx.send(Letter(ping.leader, Topic.CARD))
        await tx.pings.add(ping)


async def _note(pings: list[Ping], tx: Transaction) -> None:
    for ping in pings:
        await tx.pings.add(ping._replace(leader=ping.card_id, pinged_at=tx.at))
