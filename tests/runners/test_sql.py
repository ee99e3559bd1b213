"""Actions on the operator's database."""

import pytest

from tests.support.agents import staged
from tests.support.customers import CONFIG, TOM, customers_on_the_engine


@pytest.fixture
def shop(request, tmp_path, database, monkeypatch):
    with customers_on_the_engine(request, tmp_path) as shop:
        monkeypatch.setenv("SHOP", shop.url)
        yield shop


async def test_an_approved_statement_runs_once_and_gives_its_result(shop, idle_bot, monkeypatch):
    async with staged(idle_bot, monkeypatch, CONFIG.replace("preview", "#")) as scene:
        done = await scene.approved(await scene.agent.propose("credit", TOM))
        assert (done.status, done.result) == ("succeeded", {"rows": 1, "result": {"Balance": 5}})
        assert shop.column("balance") == [5, 0]
