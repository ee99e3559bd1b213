"""What `settle` promises in every framework that pauses a run for approvals."""

import asyncio
from itertools import count
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel, Field, SecretStr

from relaine_bot.client import CustodyFault, RelaineError, routes
from relaine_bot.client.deferred import RunWaiting
from relaine_bot.workspace import ADA
from tests.doors.conftest import CONFIG
from tests.doors.contract import DoorContract, readme_line
from tests.support.deciding import edit_and_approve, fill_in

RULES = f"""
[privacy]
hide = ["password"]

[[rules]]
action = "read_*"
effect = "allow"

[[rules]]
action = "drop_*"
effect = "deny"
{CONFIG}"""


class Patch(BaseModel):
    name: str | None = None
    plan: str = "free"
    seats: int = 1


def refund_of(order, amount=500):
    return "refund", {"order": order, "amount": amount}


class SettleContract(DoorContract):
    """A step is a list of calls, each a tool's name and its arguments. Ids start again in every run."""

    module = None

    def agent(self, functions, *steps):
        """Every function needs approval. The model makes the steps' calls, and then says "The end"."""
        raise NotImplementedError

    async def start(self, agent):
        raise NotImplementedError

    def told(self, run):
        """The text of each call's result."""
        raise NotImplementedError

    async def reloaded(self, agent, run):
        """What another process would make of a paused run that was saved as text."""
        raise NotImplementedError

    def named(self, name):
        """The options that name a run."""
        return {}

    @pytest.fixture
    def config(self):
        return RULES

    @pytest.fixture(autouse=True)
    def tools(self):
        self.calls = []

        async def refund(order: str, amount: float, currency: str = "EUR") -> str:
            self.calls.append((order, amount, currency))
            return f"Refunded {amount:g} on {order}"

        self.refund = refund

    def ran(self):
        return [call[0] for call in self.calls]

    async def attempt(self, scene, value):
        agent = self.agent([self.refund], [refund_of(value)])
        names = {"settle": self.module.settle, "agent": agent, "result": await self.start(agent)}

        def in_a_script():
            with asyncio.Runner() as runner:
                runner.get_loop()
                exec(readme_line(*self.rows), names)

        try:
            await asyncio.to_thread(in_a_script)
        except RelaineError as error:
            return str(error)
        return " ".join(self.told(names["result"]))

    async def settling(self, functions, *steps, **options):
        agent = self.agent(functions, *steps)
        return asyncio.create_task(self.module.asettle(agent, await self.start(agent), **options))

    async def cards(self, scene, task, number=1):
        """Oldest first."""
        pending = "SELECT 1 FROM proposals WHERE status = 'pending'"
        await scene.ws.until(lambda: task.done() or len(scene.bot.rows(pending)) == number)
        assert not task.done(), self.told(task.result())
        return (await scene.agent.proposals("pending"))[::-1]

    async def test_a_pause_just_before_the_claim_does_not_outlast_the_timeout(self, scene, monkeypatch):
        async def read_order(order: str) -> str:
            pytest.fail("It ran.")

        async def pause_and_claim(*arguments, claim=routes.Routes.claim):
            await scene.bot.cli("pause")
            return await claim(*arguments)

        monkeypatch.setattr(routes.Routes, "claim", pause_and_claim)
        step = [("read_order", {"order": "A"})]
        task = await self.settling([read_order], step, timeout=0, **self.named("paused"))
        assert "An operator has paused" in self.told(await asyncio.wait_for(task, 10))[0]
        assert [proposal.status for proposal in await scene.agent.proposals()] == ["withdrawn"]

    async def test_a_steps_cards_wait_together_and_the_run_goes_on_through_further_steps(self, scene):
        first = [refund_of("edited"), refund_of("rejected"), refund_of("coerced", "7")]
        task = await self.settling([self.refund], first, [refund_of("later")], on_behalf_of=ADA)
        cards = {card.params["order"]: card for card in await self.cards(scene, task, 3)}
        assert cards["coerced"].params == {"order": "coerced", "amount": 7, "currency": "EUR"}
        assert any([ADA in (await scene.card(card)).text for card in cards.values()])
        await scene.click(cards["coerced"])
        edited = await edit_and_approve(scene, cards["edited"], {"amount": "50"})
        await fill_in(scene, cards["rejected"], "Reject with a reason", "Too late.")
        await scene.ws.until(lambda: len(self.calls) == 2)
        await scene.click(*await self.cards(scene, task))

        told = "\n".join(self.told(await task))
        assert sorted(self.calls) == [("coerced", 7, "EUR"), ("edited", 50, "EUR"), ("later", 500, "EUR")]
        assert "amount is now 50" in told and "was rejected. Too late." in told
        assert (await scene.agent.get(edited)).result == "Refunded 50 on edited"

    async def test_a_saved_run_joins_its_card_and_runs_once_and_another_run_gets_its_own(self, scene):
        saved, named = [], self.named("ticket-1")
        task = await self.settling([self.refund], [refund_of("A")], timeout=0, save=saved.append, **named)
        with pytest.raises(RunWaiting) as waiting:
            await task
        other = await self.settling([self.refund], [refund_of("A")])
        assert waiting.value.proposal.id == (await self.cards(scene, other, 2))[0].id

        async def resumed(run):
            agent = self.agent([self.refund])
            run = await self.reloaded(agent, run)
            return self.told(await self.module.asettle(agent, run, **named))

        copies = asyncio.gather(resumed(saved[0]), resumed(waiting.value.run))
        await scene.click(waiting.value.proposal)
        assert [*await copies, await resumed(saved[-1])] == [["Refunded 500 on A"]] * 3
        assert (self.ran(), scene.count("proposals"), other.done()) == (["A"], 2, False)
        other.cancel()

    async def test_a_default_that_varies_runs_as_its_card_showed_it_also_after_a_restart(self, scene):
        numbers, named = count(), self.named("ticket-1")

        async def invoice(number: Annotated[int, Field(default_factory=lambda: next(numbers))]):
            self.calls.append(number)

        with pytest.raises(RunWaiting) as waiting:
            await (await self.settling([invoice], [("invoice", {})], timeout=0, **named))
        await scene.click(waiting.value.proposal)
        agent = self.agent([invoice])
        await self.module.asettle(agent, await self.reloaded(agent, waiting.value.run), **named)
        assert (self.calls, scene.count("proposals")) == ([waiting.value.proposal.params["number"]], 1)

    async def test_each_outcome_is_reported_as_what_it_was(self, scene):
        async def read_log(fault: str):
            self.calls.append(fault)
            if fault != "none":
                raise self.failure if fault == "broken" else self.lost_connection()

        async def drop_table():
            self.calls.append("dropped")

        steps = [[("read_log", {"fault": fault})] for fault in ("none", "broken", "lost")]
        run = await (await self.settling([read_log, drop_table], *steps, [("drop_table", {})]))
        statuses = [proposal.status for proposal in await scene.agent.proposals()]
        assert statuses == ["denied", "in_doubt", "failed", "succeeded"]
        assert self.calls == ["none", "broken", "lost"] and "was denied" in self.told(run)[-1]

    async def test_an_edit_that_the_tool_would_change_or_refuse_runs_nothing(self, scene):
        async def pay(to: Annotated[str, AfterValidator(str.lower)], amount: Annotated[int, Field(le=500)]):
            self.calls.append((to, amount))

        for edit, why in (({"to": "BOB"}, "would not get the to"), ({"amount": "501"}, "do not fit: amount")):
            task = await self.settling([pay], [("pay", {"to": "ANN", "amount": 5})])
            [card] = await self.cards(scene, task)
            assert card.params == {"to": "ann", "amount": 5}
            edited = await edit_and_approve(scene, card, edit)
            assert why in self.told(await task)[0]
            assert (self.calls, scene.bot.status(edited.id)) == ([], "withdrawn")

    async def test_a_tool_gets_its_hidden_value_and_its_unset_fields_as_they_were(self, scene):
        async def change(user: str, password: str, patch: Patch):
            self.calls.append((user, password, patch.model_dump(exclude_unset=True)))

        asked = {"user": "ann", "password": "hunter2-xyz", "patch": {"seats": 3}}
        task = await self.settling([change], [("change", asked)])
        [card] = await self.cards(scene, task)
        assert card.params["patch"] == {"plan": "free", "seats": 3}
        assert "hunter2" not in (await scene.card(card)).text
        await edit_and_approve(scene, card, {"user": "bob"})
        await task
        assert self.calls == [("bob", "hunter2-xyz", {"seats": 3})]

    async def test_a_tool_that_takes_one_model_is_shown_and_run(self, scene):
        async def read_plan(patch: Patch):
            self.calls.append(patch)

        await (await self.settling([read_plan], [("read_plan", {"patch": {"seats": 2}})]))
        assert self.calls == [Patch(seats=2)]

    async def test_a_value_that_no_card_can_show_is_not_proposed(self, scene):
        async def read_vault(token: SecretStr):
            self.calls.append(token)

        run = await (await self.settling([read_vault], [("read_vault", {"token": "s3cret"})]))
        assert "no card can show them" in self.told(run)[0]
        assert (self.calls, scene.count("proposals")) == ([], 0)

    async def test_an_envelope_that_does_not_verify_stops_the_run(self, scene, monkeypatch):
        check = routes.check_envelope

        def with_another_amount(proposal, claimed, *rest):
            check(proposal, claimed.model_copy(update={"params": claimed.params | {"amount": 5}}), *rest)

        monkeypatch.setattr(routes, "check_envelope", with_another_amount)
        task = await self.settling([self.refund], [refund_of("A")])
        await scene.click(*await self.cards(scene, task))
        with pytest.raises(CustodyFault):
            await task
        assert self.calls == []
