"""`guard`, on sync and async functions, against the whole bot."""

import asyncio
import hashlib
import inspect
import re
from dataclasses import make_dataclass
from datetime import date
from decimal import Decimal
from pathlib import Path

import pytest
from pydantic import BaseModel, SecretStr

from relaine_bot.client import InDoubt, NoResult, Refused, RelaineError, StillWaiting, Unreachable, guard
from relaine_bot.client.arguments import Arguments
from relaine_bot.errors import InvalidInput
from relaine_bot.workspace import BEN, CHLOE


class Booking(BaseModel):
    day: date
    price: Decimal


async def test_an_async_function_waits_for_the_click_and_runs_once(scene):
    """Promises 1 and 3, scenario 15."""
    ran = []

    @guard(key=lambda order, amount=0: order, rationale="The parcel was lost.")
    async def refund(order: str, amount: float = 12.0) -> Booking:
        ran.append((order, amount))
        return Booking(day=date(2031, 5, 1), price=Decimal("12.10"))

    call = asyncio.create_task(refund("A-1"))
    [proposal] = await scene.waiting()
    assert (proposal.params, ran) == ({"order": "A-1", "amount": 12}, [])
    await scene.click(proposal)

    assert await call == await refund("A-1") == Booking(day=date(2031, 5, 1), price=Decimal("12.10"))
    assert ran == [("A-1", 12.0)] and isinstance(ran[0][1], float)
    assert scene.count("proposals") == 1
    assert inspect.iscoroutinefunction(refund) and list(inspect.signature(refund).parameters) == [
        "order",
        "amount",
    ]
    assert await scene.bot.faults() == []


async def test_a_sync_function_gets_its_arguments_back_with_their_types(scene):
    @guard
    def read_bookings(first: Booking, /, *days: date, limit=3, **filters: Decimal):
        return [first, days, limit, filters]

    booking = Booking(day=date(2031, 5, 1), price=Decimal("0.10"))
    got = await asyncio.to_thread(read_bookings, booking, date(2031, 1, 2), under=Decimal("9.90"))

    assert got == [booking, (date(2031, 1, 2),), 3, {"under": Decimal("9.90")}]
    [proposal] = await scene.agent.proposals()
    assert (proposal.status, proposal.params) == (
        "succeeded",
        {
            "first": {"day": "2031-05-01", "price": "0.10"},
            "days": ["2031-01-02"],
            "limit": 3,
            "under": "9.90",
        },
    )


async def test_twenty_callers_under_one_key_have_one_effect_and_one_result(scene):
    """Promise 3."""
    ran = []

    @guard("refund", client=scene.agent, key=lambda **params: params["order"])
    async def pay(**params):
        ran.append(params)
        await asyncio.sleep(0.1)
        return len(ran)

    calls = asyncio.gather(*(pay(order="A", amount=5) for _ in range(20)))
    await scene.click((await scene.waiting())[0])
    assert (await calls, ran) == ([1] * 20, [{"order": "A", "amount": 5}])


async def test_it_runs_with_what_was_shown_and_passes_on_what_is_excluded(scene):
    """Promise 2."""

    class Mailer:
        @guard(exclude=["password"], cost="0.01 USD", subject=lambda self, to, password: f"mail={to[0]}")
        async def send_mail(self, to: list[str], password: SecretStr):
            self.sent = (to, password.get_secret_value())

    mailer, to = Mailer(), ["ada"]
    call = asyncio.create_task(mailer.send_mail(to, SecretStr("hunter22")))
    [proposal] = await scene.waiting()
    to.append("everyone")
    await scene.click(proposal)
    await call
    assert (proposal.params, proposal.cost, proposal.subject) == ({"to": ["ada"]}, "0.01 USD", "mail=ada")
    assert mailer.sent == (["ada"], "hunter22")


async def test_an_error_comes_through_and_is_recorded_as_a_failure_or_a_doubt(scene):
    """Promise 7."""
    ran = []

    @guard(key=lambda error: error.__name__, exclude=["error"])
    async def read_page(error):
        ran.append(error)
        raise error("password=hunter22")

    for error, replayed in ((KeyError, NoResult), (TimeoutError, InDoubt), (asyncio.CancelledError, InDoubt)):
        with pytest.raises(error):
            await read_page(error)
        with pytest.raises(NoResult) as raised:
            await read_page(error)
        assert (raised.type, raised.value.proposal.result) == (replayed, {"error": error.__name__})
    assert len(ran) == 3


async def test_a_result_that_no_receipt_can_hold_reaches_the_caller_whole(scene):
    results = {
        "bytes": b"\xff\0",
        "large": "x" * 300_000,
        "nan": [float("inf")],
        "lazy": iter([1]),
        "lazy within": {"pages": [make_dataclass("Page", ["rows"])(row for row in [1])]},
        "odd": scene,
    }

    @guard(key=lambda kind: kind)
    async def read_blob(kind):
        return results[kind]

    for kind, value in results.items():
        assert await read_blob(kind) is value
        with pytest.raises(NoResult, match="has already run") as replayed:
            await read_blob(kind)
        if kind == "bytes":
            assert replayed.value.proposal.result["$omitted"]["sha256"] == hashlib.sha256(value).hexdigest()
    assert list(results["lazy"]) == list(results["lazy within"]["pages"][0].rows) == [1]


async def test_what_ran_is_returned_even_if_relaine_cannot_be_told(scene, caplog):
    @guard
    async def read_once():
        await scene.bot.running.gate.tokens.revoke("video")
        return "done"

    assert await read_once() == "done"
    assert "ran, but its result was not recorded" in caplog.text


def test_nothing_runs_with_relaine_away_or_with_arguments_that_json_would_change(monkeypatch, dead_address):
    monkeypatch.setenv("RELAINE_URL", dead_address)
    monkeypatch.setenv("RELAINE_TOKEN", "rln_abc")

    @guard
    def pay(amount: int = 1, when=None, password: SecretStr | None = None):
        raise AssertionError("It ran.")

    with pytest.raises(Unreachable):
        pay()
    for arguments, cause in (
        ({"amount": "lots"}, "The amount does not fit pay"),
        ({"amount": 10**300}, "more than 300 digits"),
        ({"when": date(2031, 1, 1)}, "when does not come back the same"),
        ({"when": object()}, "when does not come back the same"),
        ({"password": SecretStr("hunter22")}, "password does not come back the same"),
    ):
        with pytest.raises(RelaineError, match=cause):
            pay(**arguments)
    with pytest.raises(TypeError, match="generator"):
        guard(lambda: (yield))
    with pytest.raises(TypeError, match="does not take"):
        guard(exclude=["context"])(lambda ctx: None)


async def test_a_function_is_never_taken_for_an_action_that_relaine_runs(scene):
    @guard
    async def create_task(title):
        raise AssertionError("It ran.")

    with pytest.raises(Refused, match="is an action that Relaine runs"):
        await create_task("Mine")
    assert scene.count("proposals") == 0


async def test_a_persons_edit_is_what_runs_and_the_agent_learns_of_it(scene, agent):
    """Scenario 19."""

    @guard(key=lambda order, amount: order)
    async def refund(order: str, amount: int):
        return f"paid {amount}"

    call = asyncio.create_task(refund("A", 500))
    [old] = await scene.waiting()
    card = await scene.card(old)
    await scene.click(old, user=BEN)
    await scene.fill_in(old, "Edit", {"amount": "50"}, CHLOE)

    [new], old = await scene.waiting(), await agent.get(old)
    assert (old.status, old.superseded_by, new.supersedes) == ("superseded", new.id, old.id)
    assert old.changes == new.changes and new.model_dump()["changes"] == {
        "amount": {"before": 500, "after": 50}
    }
    assert (await agent.propose("refund", old.params)).id == new.id
    await scene.ws.click(CHLOE, card, "Approve")
    with pytest.raises(Refused, match="is superseded"):
        await agent.claim(old)
    assert not call.done() and scene.bot.status(new.id) == "pending"

    # The rules ran again: at 50, one approver is enough.
    await scene.click(new, user=BEN)
    assert await call == await refund("A", 500) == "paid 50"
    assert len(scene.bot.events("claim")) == 1


async def test_an_edit_that_the_function_cannot_take_spends_no_approval(scene):
    @guard
    async def refund(order: str, amount: int):
        raise AssertionError("It ran.")

    call = asyncio.create_task(refund("A", 5))
    await scene.fill_in((await scene.waiting())[0], "Edit", {"amount": "4.5"}, CHLOE)
    await scene.click((await scene.waiting())[0])
    with pytest.raises(NoResult, match=r"is withdrawn\. The amount does not fit refund"):
        await call
    assert scene.bot.events("claim") == []


async def test_the_manuals_examples_run_as_printed(scene, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    pages = Path(__file__).parents[2] / "docs/developers"
    manual = "".join((pages / page).read_text() for page in ("agents.md", "keys.md", "python.md"))
    names = {}
    for code in re.findall(r"```python\n(.*?)```", manual, re.DOTALL):
        running = asyncio.create_task(asyncio.to_thread(exec, code, names))
        if "print(" in code and "relaine_bot" in code:
            await scene.click((await scene.waiting())[0])
        await running
    assert {"Refunded 25.00 on A-1042", "1"} <= set(capsys.readouterr().out.splitlines())


def test_an_edit_that_drops_a_parameter_brings_in_no_unseen_default():
    def purge(table, limit=1_000_000, note=None):
        return limit, note

    arguments = Arguments(purge, ())
    given = arguments.split(("t",), {})
    assert arguments.prepare(given, {"table": "t", "limit": 10})() == (10, None)
    with pytest.raises(InvalidInput, match="needs a parameter named limit"):
        arguments.prepare(given, {"table": "t"})


class Account:
    def __init__(self, owner):
        self.owner = owner

    async def close(self):
        return self.owner

    guarded = guard("send_mail")(close)


@guard("send_mail", exclude=["owner"])
async def close_for(owner):
    return owner


def closing(owner):
    async def close():
        return owner

    return close


@pytest.mark.parametrize(
    "close",
    [
        close_for,
        lambda owner: Account(owner).guarded(),
        lambda owner: guard("send_mail")(Account(owner).close)(),
        lambda owner: guard("send_mail")(closing(owner))(),
    ],
    ids=["excluded", "method", "bound method", "closure"],
)
async def test_calls_that_differ_only_in_what_is_hidden_are_never_joined(scene, close):
    """Promise 3."""
    calls = asyncio.gather(close("ada"), close("ben"))
    for proposal in await scene.waiting(2):
        await scene.click(proposal)
    assert await calls == ["ada", "ben"]


@guard("send_mail", timeout=0)
async def send_in_plain_view(to):
    raise AssertionError("It ran.")


async def test_a_call_with_nothing_hidden_joins_its_open_proposal(scene):
    for _ in range(2):
        with pytest.raises(StillWaiting):
            await send_in_plain_view("A")
    assert scene.count("proposals") == 1
