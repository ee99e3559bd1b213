"""A local stand-in for Slack: the demo's stage and the tests' double.

It speaks the Web API and Socket Mode on loopback, so a Bolt app runs against it unchanged.
It imports nothing else from this package, so that it cannot share the bot's assumptions.
"""

from .directory import ADA as ADA
from .directory import ADA_BEN_DM as ADA_BEN_DM
from .directory import APPROVALS as APPROVALS
from .directory import AUDIT as AUDIT
from .directory import BEN as BEN
from .directory import CHLOE as CHLOE
from .directory import DEV as DEV
from .directory import FINANCE_PRIVATE as FINANCE_PRIVATE
from .directory import FORMER as FORMER
from .directory import GENERAL as GENERAL
from .directory import GUEST as GUEST
from .directory import NO_BOT as NO_BOT
from .directory import OUTSIDER as OUTSIDER
from .directory import RANDOM as RANDOM
from .directory import Channel as Channel
from .directory import Group as Group
from .directory import User as User
from .snapshots import Ack as Ack
from .snapshots import Button as Button
from .snapshots import Call as Call
from .snapshots import Message as Message
from .snapshots import View as View
from .workspace import Workspace as Workspace
