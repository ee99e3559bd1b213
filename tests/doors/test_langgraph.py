from langgraph.prebuilt import ToolNode

from relaine_bot.client import RelaineError
from relaine_bot.client.langgraph import aresume, gated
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

    def ran(self):
        return [effect.split()[0] for effect in effects()]
