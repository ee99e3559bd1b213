"""What the audit channel is told about a channel that will not take cards."""

from relaine_bot.slack.views import blocks as ui
from relaine_bot.slack.views.blocks import Message, code
from relaine_bot.wording import _


def out_of_reach(channel: str, cause: str) -> Message:
    effect = _("Proposals keep waiting, and their approvers are sent the cards directly.")
    advice = _("Type `/invite @Relaine` there, and check that it is not archived or read-only.")
    heading = _(
        "⚠️ *Relaine cannot show cards in {channel}* ({cause}).", channel=_named(channel), cause=code(cause)
    )
    lines = f"{heading} {effect}\n{advice}"
    return Message(_("Relaine cannot show cards in a channel."), [ui.section(lines)])


def within_reach(channel: str) -> Message:
    lines = _("✅ Relaine can show cards in {channel} again, and has caught up.", channel=_named(channel))
    return Message(_("Relaine can show cards in a channel again."), [ui.section(lines)])


def _named(channel: str) -> str:
    return code(channel) if channel.startswith("#") else ui.channel_link(channel)
