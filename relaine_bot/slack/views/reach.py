"""What the audit channel is told about a channel that will not take cards."""

from relaine_bot.slack.views import blocks as ui
from relaine_bot.slack.views.blocks import Message, code


def out_of_reach(channel: str, cause: str) -> Message:
    effect = "Proposals keep waiting, and their approvers are sent the cards directly."
    advice = "Type `/invite @Relaine` there, and check that it is not archived or read-only."
    lines = f"⚠️ *Relaine cannot show cards in {_named(channel)}* ({code(cause)}). {effect}\n{advice}"
    return Message("Relaine cannot show cards in a channel.", [ui.section(lines)])


def within_reach(channel: str) -> Message:
    lines = f"✅ Relaine can show cards in {_named(channel)} again, and has caught up."
    return Message("Relaine can show cards in a channel again.", [ui.section(lines)])


def _named(channel: str) -> str:
    return code(channel) if channel.startswith("#") else ui.channel_link(channel)
