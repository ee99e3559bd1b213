"""A copy of examples/shop, as real processes against the whole bot."""

import os
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from relaine_bot.workspace import BEN, CHLOE
from tests.support.bot import id_of

EXAMPLE = Path(__file__).parents[2] / "examples" / "shop"

pytestmark = pytest.mark.sqlite


@pytest.fixture
async def shop(idle_bot, tmp_path):
    folder = shutil.copytree(EXAMPLE, tmp_path / "shop", ignore=shutil.ignore_patterns("*.db*", "*.sock"))
    process = await idle_bot.spawn("up", "--port", "0", program=(str(folder / "services.py"),))
    url = (await process.stdout.readline()).split()[-1].decode()
    config = folder / "relaine.toml"
    config.write_text(config.read_text().replace("http://127.0.0.1:8473", url))
    await idle_bot.start(config=config)
    return process


def in_the_shop(query):
    with closing(sqlite3.connect("shop/shop.db")) as database:
        return [value for (value,) in database.execute(query)]


async def test_each_job_goes_from_a_request_to_its_effect(idle_bot, shop):
    bot = idle_bot
    card = await bot.propose("refund A-1042 25", BEN)
    assert "Penny Placeholder" in card.text and "10.00 USD" in card.text
    await bot.click(BEN, card, "Approve")
    assert bot.status(id_of(card)) == "pending"
    done = await bot.approve(card, CHLOE)
    assert "R-2" in done.text and "85.00 USD" in done.text
    assert in_the_shop("select cents from refunds") == [1000, 2500]

    card = await bot.propose("plan 1 pro")
    assert "Penny Placeholder" in card.text and "free" in card.text
    assert "on the database shop.db\n" in card.text
    await bot.approve(card)
    assert in_the_shop("select plan from customers") == ["pro", "plus", "pro"]

    card = await bot.propose("restart web")
    before = int(re.search(r"Process\W+([0-9]+)", card.text)[1])
    os.kill(before, 0)
    after = int(re.search(r"as process ([0-9]+)", (await bot.approve(card)).text)[1])
    os.kill(after, 0)
    with pytest.raises(ProcessLookupError):
        os.kill(before, 0)
    assert "35.00 USD" in (await bot.propose("refund A-1042 1")).text

    assert await shop.stdout.readline() == b"To penny@example.com: we refunded 25.00 USD of A-1042.\n"
    shop.terminate()
    # The services hold its output open for as long as they live.
    assert await shop.communicate() == (b"", b"")
    assert await bot.faults() == []


async def test_a_second_refund_of_an_order_ends_stale_and_too_large_a_one_fails(idle_bot, shop):
    bot = idle_bot
    first, second = await bot.propose("refund A-1042 25"), await bot.propose("refund A-1042 30")
    await bot.approve(first)
    await bot.click(BEN, second, "Approve")
    assert "Refunded so far" in (await bot.shows(second, "35.00 USD")).text
    assert bot.status(id_of(second)) == "stale"

    too_large = await bot.propose("refund A-1041 500")
    await bot.click(BEN, too_large, "Approve")
    await bot.shows(too_large, "Only 18.00 USD of this order is left to refund.")
    assert in_the_shop("select cents from refunds") == [1000, 2500]
