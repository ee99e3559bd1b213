"""What a card says of a call besides its arguments, and which server that binds the approval to."""

import json
import re

from relaine_bot.client.wire import Claimed, Proposal
from relaine_bot.domain import shorten
from relaine_bot.evidence import Step


def note_on(tool: str, where: str | None, *, only_reads: bool) -> str:
    opening = f"At {where}, a call" if where else "A call"
    hint = " Its server says that it only reads. Relaine cannot check that." if only_reads else ""
    return f"{opening} to the MCP tool {shorten(tool, 200)}.{hint}"


def names_another_server(claimed: Proposal, where: str | None) -> bool:
    """Gateways with one token and one prefix join each other's calls, whichever server the card names."""
    assert isinstance(claimed, Claimed)
    [snapshot] = (it.payload for it in claimed.envelope if json.loads(it.link)["step"] == Step.PROPOSE)
    named = re.match(r"(?:At (\S+), a|A) call to the MCP tool ", json.loads(snapshot).get("note", ""))
    return named is not None and named[1] != where
