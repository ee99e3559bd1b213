"""Gates LangGraph tools. A graph interrupts while a person decides, and a tool runs only after a claim.

Nothing that LangGraph stores is trusted. Each replay of a node proposes again under the same key, and so
finds the same proposal, whatever value resumed the graph.
"""

from relaine_bot.client.extras import require_extra

require_extra("langgraph", "langgraph")

from relaine_bot.client.langgraph.resuming import aresume, resume  # noqa: E402
from relaine_bot.client.langgraph.tools import gated  # noqa: E402

__all__ = ["aresume", "gated", "resume"]
