"""The server's tools as it lists them, so that nobody is asked about a call that could not run."""

import asyncio
import re
from contextlib import suppress

from jsonschema import SchemaError
from jsonschema.exceptions import UnknownType, best_match
from jsonschema.validators import Draft202012Validator, validator_for
from mcp_types import JSONRPCResponse
from referencing import Registry
from referencing.exceptions import Unresolvable

from relaine_bot.client.gateway.peers import Server
from relaine_bot.domain import shorten
from relaine_bot.evidence import JsonObject

_LISTING_SECONDS = 2.0
# What comes of a schema that is wrong, or that Python cannot follow. The server is then the judge.
_UNUSABLE = (SchemaError, UnknownType, Unresolvable, re.error, RecursionError)


class Catalogue:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._tools: dict[str, JsonObject] = {}

    def note(self, listing: JsonObject) -> None:
        self._tools |= tools_in(listing)

    def forget(self) -> None:
        self._tools = {}

    def says_it_only_reads(self, tool: str) -> bool:
        """Shown to the approver. Nothing is decided by it."""
        match self._tools.get(tool):
            case {"annotations": {"readOnlyHint": True}}:
                return True
        return False

    def admits_output(self, tool: str, output: JsonObject) -> bool:
        return tool in self._tools and not _complaint(self._tools[tool].get("outputSchema"), output)

    async def misfit(self, tool: str, arguments: JsonObject, meta: object) -> str | None:
        """Why the server should refuse this call. Only a fresh, whole list is held against one."""
        if self._misfit(tool, arguments):
            with suppress(TimeoutError):
                async with asyncio.timeout(_LISTING_SECONDS):
                    return self._misfit(tool, arguments) if await self._list_afresh(meta) else None
        return None

    def _misfit(self, tool: str, arguments: JsonObject) -> str | None:
        if tool not in self._tools:
            return f"The server has no tool named {shorten(tool, 200)}."
        complaint = _complaint(self._tools[tool].get("inputSchema"), arguments)
        return complaint and f"The arguments do not fit {shorten(tool, 200)}: {complaint}."

    async def _list_afresh(self, meta: object) -> bool:
        """With no handshake, a request carries its protocol's version in `_meta`, as the call's does."""
        tools: dict[str, JsonObject] = {}
        params: JsonObject = {"_meta": meta} if meta else {}
        while isinstance(page := await self._server.ask("tools/list", params), JSONRPCResponse):
            tools |= tools_in(page.result)
            if not (cursor := page.result.get("nextCursor")):
                self._tools = tools
                return "tools" in page.result
            params = params | {"cursor": cursor}
        return False


def tools_in(listing: JsonObject) -> dict[str, JsonObject]:
    tools = listing["tools"] if isinstance(listing.get("tools"), list) else ()
    return {
        tool["name"]: tool for tool in tools if isinstance(tool, dict) and isinstance(tool.get("name"), str)
    }


def _complaint(schema: object, value: JsonObject) -> str | None:
    if not isinstance(schema, dict):
        return None
    with suppress(*_UNUSABLE, TypeError, AttributeError):
        kind = validator_for(schema, Draft202012Validator)
        # With a registry of its own, the validator never fetches a `$ref`.
        if error := best_match(kind(schema, registry=Registry()).iter_errors(value)):
            kind.check_schema(schema)
            where = f"at {error.json_path.removeprefix('$.')}, " if error.absolute_path else ""
            return shorten(where + error.message, 300)
    return None
