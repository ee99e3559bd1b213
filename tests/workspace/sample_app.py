"""A small approval app on unmodified Bolt, and the Block Kit that the tests share."""

from slack_bolt.async_app import AsyncApp
from slack_sdk.web.async_client import AsyncWebClient

MANIFEST = {
    "display_information": {"name": "Relaine"},
    "features": {
        "app_home": {"home_tab_enabled": True, "messages_tab_enabled": True},
        "slash_commands": [{"command": "/relaine", "usage_hint": "what you need", "should_escape": True}],
        "shortcuts": [{"name": "Make a task", "type": "message", "callback_id": "make_task"}],
    },
    "oauth_config": {
        "scopes": {
            "bot": ["commands", "chat:write", "users:read", "usergroups:read", "channels:read", "groups:read"]
        }
    },
    "settings": {"event_subscriptions": {"bot_events": ["app_home_opened"]}},
}


def plain(text):
    return {"type": "plain_text", "text": text}


def mrkdwn(text, verbatim=True):
    return {"type": "mrkdwn", "text": text, "verbatim": verbatim}


def section(text, verbatim=True):
    return {"type": "section", "text": mrkdwn(text, verbatim)}


def button(label, **fields):
    return {"type": "button", "text": plain(label), "action_id": label.lower(), **fields}


def actions(*buttons):
    return {"type": "actions", "elements": list(buttons)}


def option(value):
    return {"text": plain(value.title()), "value": value}


def field(name, kind, *, optional=True, **settings):
    element = {"type": kind, "action_id": "value", **settings}
    label = plain(name.title())
    return {"type": "input", "block_id": name, "label": label, "optional": optional, "element": element}


def modal(*blocks, **fields):
    return {"type": "modal", "title": plain("Edit"), "blocks": list(blocks), **fields}


FORM = modal(
    field("title", "plain_text_input", optional=False, initial_value="Old", max_length=20),
    field("hours", "number_input", is_decimal_allowed=False, min_value="1"),
    field("due", "datepicker", initial_date="2030-01-31"),
    field("priority", "static_select", options=[option("low"), option("high")]),
    field("assignee", "users_select"),
    field("tags", "checkboxes", options=[option("legal"), option("money")]),
    field("size", "radio_buttons", options=[option("small"), option("big")], initial_option=option("big")),
    submit=plain("Save"),
    callback_id="form",
    notify_on_close=True,
)
ARE_YOU_SURE = {
    "title": plain("Reject?"),
    "text": plain("For good."),
    "confirm": plain("Yes"),
    "deny": plain("No"),
}
CARD_BUTTONS = actions(
    button("Approve", value="7", style="primary"),
    button("Reject", style="danger", confirm=ARE_YOU_SURE),
    button("Edit"),
)


def client_for(ws, token=None):
    client = AsyncWebClient(token or ws.bot_token, base_url=ws.api_url, retry_handlers=[])
    client.proxy = None
    return client


def build_app(ws, received):
    """Every payload that reaches the app is appended to `received`."""
    app = AsyncApp(client=client_for(ws), signing_secret=ws.signing_secret)

    @app.use
    async def keep(body, next):
        received.append(body)
        await next()

    @app.command("/relaine")
    async def propose(ack, command, say):
        await ack("Reading your request.")
        await say(text="A proposal", blocks=[section(command["text"]), CARD_BUTTONS])

    @app.action("approve")
    async def approve(ack, body, client):
        await ack()
        verdict = [section(f"Approved by <@{body['user']['id']}>")]
        await client.chat_update(
            channel=body["channel"]["id"], ts=body["container"]["message_ts"], text="Done", blocks=verdict
        )

    @app.action("reject")
    async def refuse(ack, respond):
        await ack()
        await respond("You may not.", replace_original=False)

    @app.action("edit")
    @app.shortcut("make_task")
    async def edit(ack, body, client):
        await client.views_open(trigger_id=body["trigger_id"], view=FORM)
        await ack()

    @app.action("wait")
    @app.view_closed("form")
    async def only_acknowledge(ack):
        await ack()

    @app.view("form")
    async def save(ack, view):
        match view["state"]["values"]["title"]["value"]["value"]:
            case "errors":
                await ack(response_action="errors", errors={"title": "Pick another title."})
            case "update" | "push" as response_action:
                await ack(response_action=response_action, view=modal(section("Next step")))
            case "broken":
                await ack(response_action="update", view=modal(section("")))
            case _:
                await ack()

    @app.event("app_home_opened")
    async def home(event, client):
        view = {"type": "home", "blocks": [section("Waiting for you"), actions(button("Edit"))]}
        await client.views_publish(user_id=event["user"], view=view)

    return app
