"""What the app's manifest entitles it to, and the tokens it was given."""

import secrets

from .wire import Json, Refusal


class Installation:
    def __init__(self, manifest: Json) -> None:
        features = manifest.get("features", {})
        app_home = features.get("app_home", {})
        subscriptions = manifest.get("settings", {}).get("event_subscriptions", {})
        command = (features.get("slash_commands") or [{}])[0]

        app_name = manifest.get("display_information", {}).get("name", "App")
        self.name: str = features.get("bot_user", {}).get("display_name", app_name)
        self.command: str = command.get("command", "")
        self.usage_hint: str = command.get("usage_hint", "")
        self.should_escape: bool = command.get("should_escape", False)
        self.scopes: list[str] = list(manifest.get("oauth_config", {}).get("scopes", {}).get("bot", []))
        self.events: list[str] = list(subscriptions.get("bot_events", []))
        self.home_tab: bool = app_home.get("home_tab_enabled", False)
        self.messages_tab: bool = app_home.get("messages_tab_enabled", True)
        self.message_shortcuts: dict[str, str] = {
            shortcut["callback_id"]: shortcut["name"]
            for shortcut in features.get("shortcuts", [])
            if shortcut["type"] == "message"
        }

        self.bot_token = f"xoxb-local-{secrets.token_hex(16)}"
        self.app_token = f"xapp-local-{secrets.token_hex(16)}"
        self.signing_secret = secrets.token_hex(16)

    def require_scope(self, scope: str) -> None:
        if scope not in self.scopes:
            raise Refusal("missing_scope", needed=scope, provided=",".join(self.scopes))
