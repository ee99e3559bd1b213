"""The Slack app's manifest. `manifest.yml` is this, written out."""

from relaine_bot.evidence import JsonObject
from relaine_bot.wording import _

COMMAND = "/relaine"
SHORTCUT = "propose_message"
EVENTS_PATH = "/slack/events"

# Each scope with what stops working without it.
SCOPES = {
    "commands": "the /relaine command",
    "chat:write": "posting and updating cards",
    "users:read": "telling members from guests, and time zones",
    "usergroups:read": "user groups named in relaine.toml",
    "channels:read": "who may see what was proposed in a public channel",
    "groups:read": "who may see what was proposed in a private channel",
    "files:write": "sending a proposal's evidence as a file",
}
# For finding a card that Slack posted without confirming it. Without them, it is found when it is clicked.
OPTIONAL_SCOPES = ("channels:history", "groups:history", "im:history", "im:write")
# Each event that is a way to talk to Relaine, with its scope and what goes unanswered without it.
TALK = {"message.im": ("im:history", "a direct message"), "app_mention": ("app_mentions:read", "a mention")}


def manifest(public_url: str | None = None) -> JsonObject:
    """For Socket Mode, or for HTTP mode where Slack reaches Relaine at `public_url`."""
    url = public_url and public_url.rstrip("/").removesuffix(EVENTS_PATH) + EVENTS_PATH
    delivery = {"request_url": url} if url else {}
    return {
        "display_information": {
            "name": "Relaine",
            "description": "A model proposes, a person decides, and exactly that runs once.",
        },
        "features": {
            "bot_user": {"display_name": "Relaine"},
            "app_home": {
                "home_tab_enabled": True,
                "messages_tab_enabled": True,
                "messages_tab_read_only_enabled": False,
            },
            "slash_commands": [
                {
                    "command": COMMAND,
                    "description": _("Ask for something that a person then approves"),
                    "usage_hint": _('add "Renew the certificate" | pending | help'),
                    "should_escape": True,
                    **({"url": url} if url else {}),
                }
            ],
            "shortcuts": [
                {
                    "name": _("Make a proposal"),
                    "type": "message",
                    "callback_id": SHORTCUT,
                    "description": _("Turn this message into a proposal that links back to it"),
                }
            ],
        },
        "oauth_config": {"scopes": {"bot": [*SCOPES, *OPTIONAL_SCOPES, "app_mentions:read"]}},
        "settings": {
            "socket_mode_enabled": not url,
            "interactivity": {"is_enabled": True, **delivery},
            "event_subscriptions": {"bot_events": ["app_home_opened", *TALK], **delivery},
            "org_deploy_enabled": False,
            "token_rotation_enabled": False,
        },
    }
