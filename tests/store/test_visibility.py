"""Each list that is filtered in SQL holds exactly what `may_see` lets its viewer see."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager

import pytest
from hypothesis import given, seed
from hypothesis import settings as sized
from hypothesis import strategies as st

from relaine_bot.domain.people import Agent, Audience, Scope
from relaine_bot.domain.purchases import Charge, Purchase
from relaine_bot.domain.spelling import EVERYONE
from relaine_bot.domain.states import Status
from relaine_bot.evidence.log import Event
from relaine_bot.gate.lookups.history import NEWEST
from relaine_bot.installation import connector
from relaine_bot.policy.visibility import may_see
from relaine_bot.store import connection
from relaine_bot.store.events import AuditFilter
from relaine_bot.store.migrate import migrate
from relaine_bot.store.proposals import ProposalRow
from relaine_bot.store.reading import Tables, connected
from relaine_bot.tasks.rows import TaskRows
from relaine_bot.tasks.types import Task

PEOPLE, AGENTS, GROUPS = ("U0ONE", "U0TWO", "U0THREE"), ("buyer", "studio"), ("@finance", "S0LEGAL")
# The empty one is for a card that went by direct message.
CHANNELS = ("C0ONE", "C0TWO", "")
AT = "2030-01-01T00:00:00Z"
WHOLE = {"before": NEWEST, "limit": 100}


def some(names, most=2):
    return st.frozensets(st.sampled_from(names), max_size=most)


people, agents, channels = map(st.sampled_from, (PEOPLE, AGENTS, CHANNELS))
# A lookup goes one way for someone who may see little and another for the rest. These bring out both.
thresholds = st.sampled_from((0, 2, 200))
scopes = st.builds(
    lambda user, joined, groups, is_member: Scope(
        user, joined, groups | {user} if is_member else frozenset()
    ),
    people,
    some(CHANNELS[:2]),
    some(GROUPS),
    st.booleans(),
)
crowds = st.lists(scopes, min_size=3, max_size=3).map(
    lambda drawn: [*drawn, None, *(Agent(name=name, token_hash="", added_at=AT) for name in AGENTS)]
)
audiences = st.builds(
    Audience, st.none() | channels, some(PEOPLE), st.none() | agents, some((*PEOPLE, *GROUPS, EVERYONE))
)
statuses = st.sampled_from((Status.PENDING, Status.IN_DOUBT, Status.SUCCEEDED))


@pytest.fixture
def check(settings, monkeypatch):
    """Runs a coroutine function on empty tables, and takes back what it wrote."""

    @asynccontextmanager
    async def opened():
        settings.data_dir.mkdir(exist_ok=True)
        async with connected(connector(settings)) as db:
            await migrate(db)
            yield db

    async def attempt(work):
        await db.begin_write()
        try:
            await work(Tables(db))
        finally:
            await db.rollback()

    def check(work, few):
        monkeypatch.setattr(connection, "_FEW", few)
        runner.run(attempt(work))

    with asyncio.Runner() as runner:
        stack = AsyncExitStack()
        db = runner.run(stack.enter_async_context(opened()))
        yield check
        runner.run(stack.aclose())


async def store_proposal(tables, number, audience, status):
    """With one event, and one purchase whose action is the proposal's id."""
    name, has_snapshot = f"P-{number}", audience.channel is not None
    # A request with no snapshot still has the channel in which it was typed.
    channel, runner = (audience.channel, "agent") if has_snapshot else (CHANNELS[0], None)
    await tables.proposals.add(
        ProposalRow(name, number, status, channel, PEOPLE[0], AT, runner=runner, agent=audience.agent)
    )
    await tables.proposals.name_people(name, sorted(audience.people))
    await tables.proposals.name_approvers(name, sorted(audience.approvers))
    # To have been refused a proposal shows it to nobody.
    await tables.events.add(Event(number, "", AT, "refusal", f"person:{PEOPLE[0]}", name), "")
    await tables.purchases.put(name, Purchase(name, name, name, "buyer", 1, "USD", AT, None, Charge.SPENT))


async def lists_for(viewer, tables, names):
    proposals, purchases = tables.proposals, tables.purchases
    events = await tables.events.newest(AuditFilter(), viewer, **WHOLE)
    bought = [await purchases.of_buyer("buyer", channel, viewer, (AT, "9999")) for channel in CHANNELS]
    return {
        "newest": [row.id for row in await proposals.newest(None, viewer, **WHOLE)],
        "one by one": [name for name in names if await proposals.is_visible(name, viewer)],
        "events": [event.proposal_id for event, _ in events],
        "spending": [item.action for item in await purchases.spending((AT, "9999"), viewer)],
        "bought lately": [item.proposal_id for there in bought for item in there],
    }


def test_lookups_of_proposals_select_what_may_be_seen(check):
    @seed(1)
    @sized(max_examples=30)
    @given(st.lists(st.tuples(audiences, statuses), min_size=4, max_size=8), crowds, thresholds)
    def holds(drawn, viewers, few):
        async def compare(tables):
            for number, (audience, status) in enumerate(drawn, 1):
                await store_proposal(tables, number, audience, status)
            audience_of = {f"P-{number}": audience for number, (audience, _) in enumerate(drawn, 1)}
            status_of = {f"P-{number}": status for number, (_, status) in enumerate(drawn, 1)}
            for viewer in viewers:
                seen = [name for name, audience in audience_of.items() if may_see(viewer, audience)]
                for lookup, found in (await lists_for(viewer, tables, list(audience_of))).items():
                    assert sorted(found) == seen, (lookup, viewer)

                pending = await tables.proposals.newest(Status.PENDING, viewer, **WHOLE)
                assert [row.id for row in pending] == [n for n in seen[::-1] if status_of[n] == "pending"]
                waiting = [name for name in seen if status_of[name] != Status.SUCCEEDED]
                awaiting = await tables.proposals.awaiting(viewer, GROUPS, limit=100)
                assert [row.id for row in awaiting] == [
                    name for name in waiting if audience_of[name].approvers & {*GROUPS, EVERYONE}
                ]

        check(compare, few)

    holds()


def test_lookups_of_tasks_select_what_may_be_seen(check):
    @seed(1)
    @sized(max_examples=30)
    @given(
        st.lists(st.tuples(channels, people | agents, st.none() | people), min_size=4, max_size=8),
        crowds,
        thresholds,
    )
    def holds(drawn, viewers, few):
        tasks = [
            Task(id=n, title="A", channel=channel, requester=asker, assignee=assignee, proposal_id=f"P-{n}")
            for n, (channel, asker, assignee) in enumerate(drawn, 1)
        ]

        async def compare(tables):
            rows = TaskRows(tables.connection)
            for task in tasks:
                await rows.save(task)
            for viewer in viewers:
                seen = [task.id for task in tasks[::-1] if may_see(viewer, task.audience)]
                assert [task.id for task in await rows.newest(viewer, **WHOLE)] == seen, viewer
                page = await rows.newest(viewer, before=len(tasks), limit=2)
                assert [task.id for task in page] == [n for n in seen if n < len(tasks)][:2], viewer
            for person in PEOPLE:
                theirs = await rows.unfinished_of(person, limit=100)
                assert all(may_see(Scope(person, frozenset()), task.audience) for task in theirs)

        check(compare, few)

    holds()
