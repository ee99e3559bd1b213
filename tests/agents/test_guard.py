"""`guard`, on sync and async functions, against the whole bot."""

import asyncio
import inspect
from datetime import date
from decimal import Decimal

from pydantic import BaseModel

from relaine_bot.client import guard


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
