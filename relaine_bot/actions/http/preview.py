"""A preview that is read with one GET."""

import json

import httpx

from relaine_bot.actions.config import ActionConfig
from relaine_bot.actions.http.urls import origin
from relaine_bot.actions.http.web import NOT_SENT, READ_MAX_BYTES, Endpoint, Reply
from relaine_bot.actions.picking import Picks, pick, storable
from relaine_bot.actions.protocol import PreviewFailed
from relaine_bot.actions.surroundings import Surroundings
from relaine_bot.evidence import JsonObject

SECONDS = 10.0

_SHOWN_MAX_LENGTH = 16_000
_HEADERS = {"Accept": "application/json, */*;q=0.5"}


class HttpPreview:
    def __init__(
        self, name: str, url: str, show: Picks | None, config: ActionConfig, around: Surroundings
    ) -> None:
        # One provider's key is not for another. An action with no URL has headers only for its preview.
        headers = config.headers if origin(config.url or url) == origin(url) else {}
        self._endpoint = Endpoint(name, "GET", url, headers, around)
        self._show = show

    def check_secrets(self) -> None:
        self._endpoint.check_secrets()

    async def check(self) -> None:
        """Its URL is whole only with a call's parameters."""

    def outgoing(self, params: JsonObject) -> str:
        return self._endpoint.written(params, _HEADERS)

    async def read(self, params: JsonObject) -> JsonObject:
        try:
            reply = await self._endpoint.call(params, _HEADERS, None, SECONDS)
        except NOT_SENT:
            raise PreviewFailed(
                "Relaine could not look that up, as the service could not be reached."
            ) from None
        except (TimeoutError, httpx.HTTPError):
            raise PreviewFailed(f"Relaine could not look that up within {SECONDS:g} seconds.") from None
        if not reply.is_success:
            words = f": {reply.words}" if reply.words else "."
            what = "find that" if reply.status in (404, 410) else "look that up"
            raise PreviewFailed(f"Relaine could not {what}, as the service answered {reply.status}{words}")
        if len(reply.raw) > READ_MAX_BYTES:
            raise PreviewFailed(f"The provider's preview is longer than {READ_MAX_BYTES // 1024} KB.")
        shown = self._shown(reply)
        if len(json.dumps(shown, ensure_ascii=False)) > _SHOWN_MAX_LENGTH:
            raise PreviewFailed("The preview is too long for a card. An operator can pick less with show.")
        return shown

    def _shown(self, reply: Reply) -> JsonObject:
        if self._show:
            if reply.json is None:
                raise PreviewFailed("The provider's preview is not JSON, so show can pick nothing from it.")
            return pick(self._show, reply.json)
        if isinstance(reply.json, dict) and reply.json:
            return {str(storable(label)): storable(value) for label, value in reply.json.items()}
        return {"Now": reply.text.strip() if reply.json is None else storable(reply.json)}
