from langgraph.prebuilt import ToolNode

from relaine_bot.client import RelaineError
from relaine_bot.client.langgraph import aresume, gated
from relaine_bot.client.routes import Routes
from tests.doors.contract import DoorContract, readme_line
from tests.gateway.sample_graph import asking, effects, opened, refund


class TestLangGraph(DoorContract):
    rows = ("LangGraph",)

    async def attempt(self, scene, value):
        node = eval(readme_line(*self.rows), {"ToolNode": ToolNode, "gated": gated, "refund": refund})
        thread = {"configurable": {"thread_id": value}}
        async with opened(node=node) as graph:
            try:
                await graph.ainvoke(asking(("refund", {"order": value})), thread)
                return (await aresume(graph, thread))["messages"][-1].content
            except RelaineError as error:
                return str(error)

    async def test_the_proposal_of_another_action_is_not_taken_for_this_one(self, scene, monkeypatch):
        async def mixed_up(relaine, action, *arguments, propose=Routes.propose, **options):
            return await propose(relaine, "read_order", *arguments, **options)

        monkeypatch.setattr(Routes, "propose", mixed_up)
        assert "is for read_order, and refund was asked for" in await self.attempt(scene, "A")
        assert self.ran() == []

    def ran(self):
        return [effect.split()[0] for effect in effects()]
