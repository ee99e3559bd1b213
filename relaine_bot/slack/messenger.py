"""Gets a private message to a person: where they are looking if possible, and by direct message if not.

Versions come best first. One whose blocks Slack refuses is sent again in plainer ones, before the next.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from cachetools import TTLCache
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from relaine_bot.evidence import JsonObject
from relaine_bot.gate.asking.people import Posted
from relaine_bot.logs import log
from relaine_bot.slack.transport.pace import POST
from relaine_bot.slack.transport.web_api import SlackRefused, SlackUnavailable, WebApi
from relaine_bot.slack.views.blocks import Message
from relaine_bot.slack.views.plain import modal_without_content, plainly
from relaine_bot.store.outbox import Place

_RESPONSE_URL_SECONDS = 30 * 60
_MALFORMED = ("invalid_blocks", "invalid_blocks_format", "block_mismatch", "invalid_arguments")
CONTENT_REFUSED = (*_MALFORMED, "msg_blocks_too_long", "msg_too_long", "view_too_large")


class Messenger:
    def __init__(self, api: WebApi) -> None:
        self._api = api
        # By proposal id. These are credentials, so they are never stored; after a restart, a DM is used.
        self.response_urls: TTLCache[str, str] = TTLCache(10_000, _RESPONSE_URL_SECONDS)

    async def tell(
        self, user: str, message: Message, response_url: str | None, *, replace: bool = False
    ) -> Place | None:
        """As `reply` does, it returns the place of a message that stays."""
        is_told = response_url and await self.respond(response_url, message, replace=replace)
        return None if is_told else await self.post(user, message)

    async def reply(self, user: str, message: Message, to: Posted) -> Place | None:
        """In a channel, only to `user`. Such a message cannot begin a thread, and would be lost in trying."""
        if to.is_direct:
            with suppress(SlackRefused, SlackUnavailable):
                return await self._post([message], channel=to.channel, thread_ts=to.thread)
        thread = {} if to.thread == to.ts else {"thread_ts": to.thread}
        try:
            await self._send("chat.postEphemeral", [message], channel=to.channel, user=user, **thread)
        except (SlackRefused, SlackUnavailable):
            return await self.post(user, message)
        return None

    async def respond(self, response_url: str, message: Message, *, replace: bool = False) -> bool:
        # Without replace_original, the answer to a click would take the card's place.
        body = message._asdict() | {"response_type": "ephemeral", "replace_original": replace}
        return await self._api.respond(response_url, body)

    async def post(self, channel: str, *versions: Message, thread: str | None = None) -> Place:
        """What goes in a `thread` shows in its conversation too, where those who decide are looking."""
        if thread:
            # The thread may be gone, or locked. Any other refusal comes again below.
            with suppress(SlackRefused):
                return await self._post(versions, channel=channel, thread_ts=thread, reply_broadcast=True)
        return await self._post(versions, channel=channel)

    async def update(self, place: Place, *versions: Message) -> None:
        await self._send("chat.update", versions, channel=place.channel, ts=place.ts)

    async def open_view(self, trigger_id: str, view: JsonObject) -> None:
        await self._show("views.open", [view, modal_without_content(view)], trigger_id=trigger_id)

    async def update_view(self, view_id: str, view: JsonObject) -> None:
        await self._show("views.update", [view, modal_without_content(view)], view_id=view_id)

    async def publish(self, user: str, *versions: JsonObject) -> None:
        await self._show("views.publish", versions, user_id=user)

    async def _post(self, versions: Sequence[Message], **where: object) -> Place:
        posted = await self._send(POST, versions, unfurl_links=False, unfurl_media=False, **where)
        return Place(posted["channel"], posted["ts"])

    async def _send(self, method: str, versions: Sequence[Message], **where: object) -> AsyncSlackResponse:
        contents = [message._asdict() for message in versions]
        return await self._first_accepted(method, (where | content for content in _with_plainer(contents)))

    async def _show(self, method: str, versions: Sequence[JsonObject], **where: object) -> None:
        await self._first_accepted(method, (where | {"view": view} for view in _with_plainer(versions)))

    async def _first_accepted(self, method: str, bodies: Iterable[JsonObject]) -> AsyncSlackResponse:
        refusals = []
        for body in bodies:
            try:
                return await self._api.post(method, **body)
            except SlackRefused as refused:
                if refused.code not in CONTENT_REFUSED:
                    raise
                log.warning("blocks_refused", cause=str(refused))
                refusals.append(refused)
        raise refusals[-1]


def _with_plainer(contents: Sequence[JsonObject]) -> Iterator[JsonObject]:
    for content in contents:
        yield content
        if (blocks := plainly(content["blocks"])) != content["blocks"]:
            yield content | {"blocks": blocks}
