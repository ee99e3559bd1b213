"""People's names for one export. Once Slack has failed it is not asked again, so an outage costs one wait."""

import asyncio

from relaine_bot.slack.transport.web_api import SlackRefused, SlackUnavailable, WebApi

_LONGEST_PAUSE_SECONDS = 60


class SlackNames:
    def __init__(self, api: WebApi) -> None:
        self.failure: SlackUnavailable | None = None
        self._api = api

    async def __call__(self, user: str) -> str | None:
        for is_first_try in (True, False):
            if self.failure:
                break
            try:
                found = (await self._api.get("users.info", user=user)).get("user") or {}
            except SlackRefused:
                break
            except SlackUnavailable as error:
                if is_first_try and error.seconds and error.seconds <= _LONGEST_PAUSE_SECONDS:
                    await asyncio.sleep(error.seconds)
                else:
                    self.failure = error
            else:
                return found.get("real_name") or found.get("name")
        return None
