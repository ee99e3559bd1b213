"""A local stand-in for Slack: the demo's stage and the tests' double.

It speaks the Web API and Socket Mode on loopback, so a Bolt app runs against it unchanged.
It imports nothing else from this package, so that it cannot share the bot's assumptions.
"""

from .directory import (
    ADA,
    ADA_BEN_DM,
    APPROVALS,
    AUDIT,
    BEN,
    CHLOE,
    DEV,
    FINANCE_PRIVATE,
    FORMER,
    GENERAL,
    GUEST,
    NO_BOT,
    OUTSIDER,
    RANDOM,
    Channel,
    Group,
    User,
)
from .snapshots import Ack, Button, Call, Message, View
from .workspace import Workspace

__all__ = [
    "ADA",
    "ADA_BEN_DM",
    "APPROVALS",
    "AUDIT",
    "BEN",
    "CHLOE",
    "DEV",
    "FINANCE_PRIVATE",
    "FORMER",
    "GENERAL",
    "GUEST",
    "NO_BOT",
    "OUTSIDER",
    "RANDOM",
    "Ack",
    "Button",
    "Call",
    "Channel",
    "Group",
    "Message",
    "User",
    "View",
    "Workspace",
]
