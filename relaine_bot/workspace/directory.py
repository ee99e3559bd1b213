"""The fictional people, channels and user groups of the workspace."""

from dataclasses import dataclass, field

from .words import Words

TEAM = "T0EXAMPLE"
TEAM_NAME = "Example Co"
TEAM_DOMAIN = "example-co"
OTHER_TEAM = "T0PARTNER"
APP = "A0LOCALAPP"
BOT = "B0LOCALBOT"
BOT_USER = "U0LOCALBOT"

ADA = "U0ADA0001"
BEN = "U0BEN0002"
CHLOE = "U0CHLOE03"
DEV = "U0DEV0004"
GUEST = "U0GUEST05"
OUTSIDER = "U0OUTSIDE"
FORMER = "U0FORMER7"

GENERAL = "C0GENERAL"
APPROVALS = "C0APPROVE"
AUDIT = "C0AUDIT03"
FINANCE_PRIVATE = "C0FINANCE"
NO_BOT = "C0LEADERS"
RANDOM = "C0RANDOM6"
ADA_BEN_DM = "D0ADABEN7"

_ENGLISH = Words("en")


@dataclass
class User:
    id: str
    name: str
    real_name: str
    tz: str | None = "UTC"
    team_id: str = TEAM
    deleted: bool = False
    is_restricted: bool = False
    is_bot: bool = False
    locale: str = "en-US"


@dataclass
class Channel:
    id: str
    name: str
    members: set[str] = field(default_factory=set)
    topic: str = ""
    private: bool = False
    is_im: bool = False
    archived: bool = False

    @property
    def kind(self) -> str:
        """The channel's name in the Web API's `types` argument."""
        if self.is_im:
            return "im"
        return "private_channel" if self.private else "public_channel"


@dataclass
class Group:
    id: str
    handle: str
    name: str
    members: set[str] = field(default_factory=set)


class Directory:
    def __init__(self, bot_name: str, _: Words = _ENGLISH) -> None:
        users = [
            User(ADA, "ada", _("Ada Example"), "Europe/London"),
            User(BEN, "ben", _("Ben Sample"), "America/New_York"),
            User(CHLOE, "chloe", "Chloé Exemple", "Europe/Paris"),
            User(DEV, "dev", _("Dev Demo"), "Asia/Kolkata"),
            User(GUEST, "gus", _("Gus Guest"), is_restricted=True),
            User(OUTSIDER, "olga", _("Olga Outside"), team_id=OTHER_TEAM),
            User(FORMER, "fred", _("Fred Former"), deleted=True),
            User(BOT_USER, bot_name.lower(), bot_name, is_bot=True),
        ]
        staff = {ADA, BEN, CHLOE, DEV}
        channels = [
            Channel(GENERAL, "general", {user.id for user in users}, _("Everyone, guests included")),
            Channel(APPROVALS, "approvals", {*staff, BOT_USER}, _("Ask, then decide")),
            Channel(
                AUDIT,
                "relaine-audit",
                {*staff, BOT_USER},
                _("Checkpoints, faults and changed rules"),
            ),
            Channel(
                FINANCE_PRIVATE, "finance-private", {BEN, CHLOE, BOT_USER}, _("Finance only"), private=True
            ),
            Channel(NO_BOT, "leadership", {ADA, BEN}, _("Plans and people"), private=True),
            Channel(RANDOM, "random", set(staff), _("Everything else")),
            Channel(ADA_BEN_DM, "", {ADA, BEN}, private=True, is_im=True),
        ]
        groups = [
            Group("S0FINANCE", "finance", "Finance", {BEN, CHLOE}),
            Group("S0FINLEAD", "finance-leads", _("Finance leads"), {DEV}),
            Group("S0COMPLY3", "compliance", _("Compliance"), {DEV}),
        ]
        self.users = {user.id: user for user in users}
        self.channels = {channel.id: channel for channel in channels}
        self.groups = {group.handle: group for group in groups}
        for user in users:
            user.locale = _("en-US")
            if not user.is_bot:
                self.bot_dm(user.id)

    def bot_dm(self, user: str) -> Channel:
        """The person's conversation with the bot. People added later get theirs on first use."""
        dm = Channel(f"D{user[1:]}", "", {user, BOT_USER}, private=True, is_im=True)
        return self.channels.setdefault(dm.id, dm)

    def channel_named(self, name: str) -> Channel | None:
        return next((c for c in self.channels.values() if c.name == name and not c.is_im), None)

    def user_named(self, name: str) -> User | None:
        return next((user for user in self.users.values() if user.name == name), None)

    def is_outsider(self, user: str) -> bool:
        return user in self.users and self.users[user].team_id != TEAM
