"""`relaine mcp`: a stdio MCP server in front of another, which gets a tool call only after a claim.

It relays messages and holds no session of its own, so the two ends agree on a protocol version between them.
"""

from relaine_bot.client.extras import require_extra

require_extra("mcp", "mcp_types")

from relaine_bot.client.gateway.calls import Options  # noqa: E402
from relaine_bot.client.gateway.process import serve, serve_remote  # noqa: E402

__all__ = ["Options", "serve", "serve_remote"]
