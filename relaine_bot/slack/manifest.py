"""The Slack app's manifest. `manifest.yml` is this, written out."""

from relaine_bot.custody.canonical import JsonObject

COMMAND = "/relaine"

# Each scope with what stops working without it.
SCOPES = {
    "commands": "the /relaine command",
    "chat:write": "posting and updating cards",
    "users:read": "telling members from guests, and time zones",
    "usergroups:read": "user groups named in relaine.toml",
    "channels:read": "who may see what was proposed in a public channel",
    "groups:read": "who may see what was proposed in a private channel",
}


def manifest() -> JsonObject:
    return {
        "display_information": {
            "name": "Relaine",
            "description": "A model proposes, a person decides, and exactly that runs once.",
        },
        "features": {
            "bot_user": {"display_name": "Relaine"},
            "app_home": {
                "home_tab_enabled": False,
                "messages_tab_enabled": True,
                "messages_tab_read_only_enabled": False,
            },
            "slash_commands": [
                {
                    "command": COMMAND,
                    "description": "Ask for something that a person then approves",
                    "usage_hint": 'add "Renew the certificate" | pending | help',
                    "should_escape": True,
                }
            ],
        },
        "oauth_config": {"scopes": {"bot": list(SCOPES)}},
        "settings": {
            "socket_mode_enabled": True,
            "interactivity": {"is_enabled": True},
            "org_deploy_enabled": False,
            "token_rotation_enabled": False,
        },
    }
