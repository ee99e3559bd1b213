"""Reading Block Kit that has passed validation: its text, its buttons, whom it pings."""

import copy
import re
import secrets
from collections.abc import Collection, Iterator
from typing import Any

from .wire import Json

_EXPLICIT_PING = re.compile(r"<!(?:channel|here|everyone|subteam\^\w+)(?:\|[^>]*)?>")
_BARE_MENTION = re.compile(r"(?<![\w|])@([\w-]+)")
_BROADCASTS = ("channel", "here", "everyone")
# Shown only after a click, so not part of what a reader sees.
_UNSEEN_KEYS = ("confirm", "options", "placeholder")
_RICH_RUNS = ("rich_text_section", "rich_text_preformatted", "rich_text_quote")


def nodes(tree: object) -> Iterator[Json]:
    """Every object in a JSON tree, parents first."""
    if isinstance(tree, dict):
        yield tree
        for child in tree.values():
            yield from nodes(child)
    elif isinstance(tree, list):
        for child in tree:
            yield from nodes(child)


def controls(block: Json) -> list[Json]:
    """The block's interactive elements."""
    if block["type"] == "actions":
        return list(block["elements"])
    return [block[key] for key in ("accessory", "element") if key in block]


def buttons(blocks: list[Json]) -> list[tuple[Json, Json]]:
    """Each button with the block that holds it, in reading order."""
    return [(block, item) for block in blocks for item in controls(block) if item["type"] == "button"]


def with_ids(blocks: list[Json]) -> list[Json]:
    """A copy in which missing ids are made up, as Slack makes them up."""
    blocks = copy.deepcopy(blocks)
    for block in blocks:
        block.setdefault("block_id", secrets.token_hex(4))
        for control in controls(block):
            control.setdefault("action_id", secrets.token_hex(4))
    return blocks


def readable(tree: object) -> str:
    return "\n".join(_lines(tree))


def _lines(tree: Any) -> Iterator[str]:
    if isinstance(tree, list):
        for child in tree:
            yield from _lines(child)
    elif isinstance(tree, dict):
        if tree.get("type") in ("plain_text", "mrkdwn"):
            yield str(tree.get("text", ""))
        elif tree.get("type") in _RICH_RUNS:
            yield "".join(_inline_text(element) for element in tree.get("elements", []))
        else:
            yield from _lines([child for key, child in tree.items() if key not in _UNSEEN_KEYS])
            if "initial_value" in tree:
                yield str(tree["initial_value"])


def _inline_text(element: Json) -> str:
    match element.get("type"):
        case "user":
            return f"<@{element.get('user_id')}>"
        case "channel":
            return f"<#{element.get('channel_id')}>"
        case "usergroup":
            return f"<!subteam^{element.get('usergroup_id')}>"
        case "broadcast":
            return f"<!{element.get('range')}>"
        case "emoji":
            return f":{element.get('name')}:"
        case "date":
            return str(element.get("fallback") or element.get("timestamp"))
        case _:
            return str(element.get("text") or element.get("url", ""))


def pings(text: str, blocks: list[Json], *, link_names: bool, group_handles: Collection[str]) -> list[str]:
    """The broadcasts and group mentions that would notify people."""

    def in_mrkdwn(mrkdwn: str, *, verbatim: bool) -> list[str]:
        bare = [] if verbatim else _BARE_MENTION.findall(mrkdwn)
        live = [f"@{name}" for name in bare if name in _BROADCASTS or name in group_handles]
        return [*_EXPLICIT_PING.findall(mrkdwn), *live]

    found = in_mrkdwn(text, verbatim=not link_names)
    for node in nodes(blocks):
        if node.get("type") == "mrkdwn":
            found += in_mrkdwn(node["text"], verbatim=node.get("verbatim", False))
        elif node.get("type") in ("broadcast", "usergroup"):
            found.append(_inline_text(node))
    return found
