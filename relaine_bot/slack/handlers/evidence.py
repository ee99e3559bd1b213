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
from relaine_bot.slack.transport.web_api import WebApi
from relaine_bot.slack.views.blocks import Message, code
from relaine_bot.slack.views.notices import notice
from relaine_bot.wording import _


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
        covering = _(
            "The evidence for {id}. Read the HTML page, and check the other file with `relaine "
            "verify FILE --trust KEYS`. Ask Relaine's operator for KEYS, which is what "
            "`relaine keys show` prints.",
            id=code(named),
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
            advice = _("`relaine export {id}` gives the same.", id=named.replace("#", "task:"))
            raise RelaineError(
                _("Slack did not take the files ({cause}). {advice}", cause=cause, advice=advice)
            ) from error
        return notice(_("The evidence for {id} is in your messages from Relaine.", id=code(named)))
