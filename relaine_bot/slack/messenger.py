"""Gets a private message to a person: where they are looking if possible, and by direct message if not."""

from cachetools import TTLCache

from relaine_bot.evidence import JsonObject
from relaine_bot.slack.views.blocks import Message
from relaine_bot.slack.web_api import WebApi
from relaine_bot.store.outbox import Place

_RESPONSE_URL_SECONDS = 30 * 60


class Messenger:
    def __init__(self, api: WebApi) -> None:
        self._api = api
        # By proposal id. These are credentials, so they are never stored; after a restart, a DM is used.
        self.response_urls: TTLCache[str, str] = TTLCache(10_000, _RESPONSE_URL_SECONDS)

    async def tell(
        self, user: str, message: Message, response_url: str | None, *, replace: bool = False
    ) -> None:
        if not (response_url and await self.respond(response_url, message, replace=replace)):
            await self.post(user, message)

    async def respond(self, response_url: str, message: Message, *, replace: bool = False) -> bool:
        # Without replace_original, the answer to a click would take the card's place.
        body = message._asdict() | {"response_type": "ephemeral", "replace_original": replace}
        return await self._api.respond(response_url, body)

    async def post(self, channel: str, message: Message) -> Place:
        posted = await self._api.post(
            "chat.postMessage", channel=channel, unfurl_links=False, unfurl_media=False, **message._asdict()
        )
        return Place(posted["channel"], posted["ts"])

    async def update(self, place: Place, message: Message) -> None:
        await self._api.post("chat.update", channel=place.channel, ts=place.ts, **message._asdict())

    async def open_view(self, trigger_id: str, view: JsonObject) -> None:
        await self._api.post("views.open", trigger_id=trigger_id, view=view)

    async def update_view(self, view_id: str, view: JsonObject) -> None:
        await self._api.post("views.update", view_id=view_id, view=view)
