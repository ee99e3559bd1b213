import pytest

from relaine_bot.client import RelaineError, guard
from tests.doors.contract import DoorContract, readme_line


class TestGuard(DoorContract):
    rows = ("A Python function",)

    @pytest.fixture(autouse=True)
    def function(self):
        self.names = {"guard": guard, "refunded": []}
        exec(f"{readme_line(*self.rows)}\nasync def refund(order: str): refunded.append(order)", self.names)

    async def attempt(self, scene, value):
        try:
            return str(await self.names["refund"](value))
        except RelaineError as error:
            return str(error)

    def ran(self):
        return self.names["refunded"]
