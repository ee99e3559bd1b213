"""Has Slack check one of every kind of view. `blocks.validate` shows them to nobody."""

import asyncio
import json

from relaine_bot.actions.declared import DeclaredAction
from relaine_bot.cli.doctor.findings import Findings
from relaine_bot.cli.doctor.samples import samples
from relaine_bot.evidence import JsonObject
from relaine_bot.policy.rulebook import Config
from relaine_bot.slack.transport.web_api import SlackRefused, SlackUnavailable, WebApi
from relaine_bot.slack.views.blocks import Message

_VERDICTS = ("invalid_blocks", "invalid_message", "invalid_view")
_LONGEST_PAUSE_SECONDS = 60
_TRIES = 3
_ADVICE = "Relaine falls back to plainer blocks where it can. Please report this to its makers."


async def check_views(api: WebApi, user: str, config: Config | None, findings: Findings) -> None:
    declared = [DeclaredAction(*item).spec for item in config.actions.items()] if config else []
    drawn, taken = samples(user, declared), 0
    for place, (name, sample) in enumerate(drawn.items()):
        try:
            await _validate(api, sample)
            taken += 1
        except (SlackRefused, SlackUnavailable) as error:
            if not (isinstance(error, SlackRefused) and error.code in _VERDICTS):
                unchecked = f"{len(drawn) - place} of {len(drawn)} views were not checked."
                findings.add("views", "warning", f"{error} So {unchecked} Try again later.")
                return
            findings.add("views", "failed", "\n".join([f"Slack refuses {name}.", *error.reasons, _ADVICE]))
    if taken == len(drawn):
        findings.add("views", "ok", f"Slack takes all {taken} kinds of card, form and Home view.")


async def _validate(api: WebApi, sample: Message | JsonObject) -> None:
    kind, content = ("blocks", sample.blocks) if isinstance(sample, Message) else ("view", sample)
    for tries_left in reversed(range(_TRIES)):
        try:
            await api.post("blocks.validate", **{kind: json.dumps(content)})
            return
        except SlackUnavailable as error:
            # Slack gives this method's rate only as "special".
            if not (tries_left and error.seconds and error.seconds <= _LONGEST_PAUSE_SECONDS):
                raise
            await asyncio.sleep(error.seconds)
