"""Sends an auditor the evidence of a proposal or a task: a file to check, and a page to read."""

import aiohttp
from slack_sdk.errors import SlackApiError, SlackClientError

from relaine_bot.domain import Refusal, Refused
from relaine_bot.errors import RelaineError
from relaine_bot.evidence import Actor
from relaine_bot.evidence.export_format import Scope
from relaine_bot.gate.assembly import Gate
from relaine_bot.gate.clicks import Click
from relaine_bot.gate.lookups.filters import parse_task
from relaine_bot.operations.exporting import Exports
from relaine_bot.slack.messenger import Messenger
from relaine_bot.slack.names import SlackNames
from relaine_bot.slack.views.blocks import Message, code
from relaine_bot.slack.views.notices import notice
from relaine_bot.slack.web_api import WebApi


class Evidence:
    def __init__(self, gate: Gate, exports: Exports, messenger: Messenger, api: WebApi) -> None:
        self._gate = gate
        self.exports = exports
        self._messenger = messenger
        self._api = api

    async def send(self, person: Actor, named: str) -> Message:
        """`named` is a proposal's id, or a task as `#12`."""
        async with self._gate.clicks.recorded(Click(person)):
            if await self._gate.access.scope(person.id) is not None:
                raise Refused(Refusal.NOT_AN_AUDITOR)
        scope = Scope(task_id=task_id) if (task_id := parse_task(named)) else Scope(proposal_id=named)
        evidence = await self.exports.of(scope, "jsonl")
        page = await self.exports.of(scope, "html", names=SlackNames(self._api))
        covering = (
            f"The evidence for {code(named)}. Read the HTML page, and check the other file "
            "with `relaine verify FILE --trust KEYS`. Ask Relaine's operator for KEYS, which is what "
            "`relaine keys show` prints."
        )
        # An upload needs the conversation's id, which posting gives with no further scope.
        place = await self._messenger.post(person.id, notice(covering))
        stem = named.replace("#", "task-")
        files = {f"{stem}.jsonl": evidence, f"{stem}.html": page}
        uploads = [{"filename": name, "content": content} for name, content in files.items()]
        try:
            await self._api.client.files_upload_v2(channel=place.channel, file_uploads=uploads)
        except (SlackClientError, aiohttp.ClientError, TimeoutError) as error:
            cause = error.response.get("error") if isinstance(error, SlackApiError) else type(error).__name__
            advice = f"`relaine export {named.replace('#', 'task:')}` gives the same."
            raise RelaineError(f"Slack did not take the files ({cause}). {advice}") from error
        return notice(f"The evidence for {code(named)} is in your messages from Relaine.")
