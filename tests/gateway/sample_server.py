"""An MCP server on the official SDK, with a tool for each thing that the gateway must cope with."""

import asyncio
import os
from pathlib import Path
from typing import Annotated

from mcp.server.mcpserver import Context, Elicit, Image, MCPServer, Resolve
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import BaseModel

PICTURE = bytes(range(256)) * 4


class Sent(BaseModel):
    to: str
    count: int


class Colour(BaseModel):
    name: str


def ask_colour() -> Elicit[Colour]:
    return Elicit("Which colour?", Colour)


class Sample:
    """`ran` lists the effects. `slow` ends when `may_finish` is set."""

    def __init__(self):
        self.ran, self.may_finish = [], asyncio.Event()
        self.server = server = MCPServer("sample", instructions="Be brief.", log_level="CRITICAL")

        @server.tool()
        async def send(to: str, body: str = "") -> Sent:
            self.ran.append(to)
            return Sent(to=to, count=len(self.ran))

        @server.tool(annotations=ToolAnnotations(read_only_hint=True))
        async def peek() -> str:
            self.ran.append("peek")
            return "Nothing to see."

        @server.tool()
        async def slow(context: Context) -> str:
            self.ran.append("slow")
            await context.report_progress(0, 2, "Begun")
            try:
                await self.may_finish.wait()
            except asyncio.CancelledError:
                self.ran.append("stopped")
                raise
            await context.report_progress(2, 2, "Done")
            return "Finished."

        @server.tool()
        async def paint(colour: Annotated[Colour, Resolve(ask_colour)]) -> str:
            self.ran.append(colour.name)
            return f"Painted {colour.name}."

        @server.tool(structured_output=False)
        async def read_text(length: int) -> str:
            return "é" * length

        @server.tool()
        async def read_picture() -> Image:
            return Image(data=PICTURE, format="png")

        @server.tool()
        async def read_missing() -> str:
            raise ToolError("No such page.")

        @server.tool()
        async def read_and_grow(context: Context) -> str:
            server.add_tool(peek, name="grown")
            await context.session.send_tool_list_changed()
            await context.notify_tools_changed()
            return "Grown."

        @server.tool()
        async def read_environment() -> dict[str, str]:
            return dict(os.environ)

        @server.tool()
        async def read_pid() -> int:
            return os.getpid()

        @server.tool()
        async def read_and_die() -> str:
            Path("effect").write_text("done")
            os._exit(1)

        @server.tool()
        async def read_for_ever() -> str:
            Path("effect").write_text("begun")
            await asyncio.Event().wait()

        @server.tool()
        async def render(clip: str, size: str = "huge") -> str:
            self.ran.append((clip, size))
            return "Rendered."

        for name in ("drop_table", "create_task", "Ping_Provider", "envoyer un café", "envoyer un cafè"):
            server.add_tool(peek, name=name)

        @server.resource("note://{name}")
        def note(name: str) -> str:
            return f"The note {name}."

        @server.resource("file://logo", mime_type="image/png")
        def logo() -> bytes:
            return PICTURE

        @server.prompt()
        def greet(name: str) -> str:
            return f"Greet {name}."


if __name__ == "__main__":
    Sample().server.run()
