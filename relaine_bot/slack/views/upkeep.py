"""Tells the audit channel of upkeep. What the operator did to keys or history ends with a checkpoint."""

from relaine_bot.evidence import Head
from relaine_bot.evidence.losses import unproven
from relaine_bot.slack.views import blocks as ui
from relaine_bot.slack.views.blocks import Message
from relaine_bot.slack.views.notices import checkpoint


def keys_replaced(head: Head, position: int, lost: list[str]) -> Message:
    if not lost:
        return _told(
            head, "🔑 The operator rotated the keys.", f"The new ones sign from event {position:,} on."
        )
    return _told(
        head,
        "🔑 The operator replaced the keys after a loss.",
        f"Lost or damaged: {', '.join(lost)}. The new keys sign from event {position:,} on.",
        *(f"Cannot be proved: {sentence}" for sentence in unproven(position, lost)),
    )


def restored(head: Head, lost: range) -> Message:
    missing = f"Events {lost.start:,} to {lost.stop - 1:,} came after it, and are lost."
    recorded = f"That is event {lost.stop:,}. Nothing that was open in the backup will run."
    return _told(head, "⏪ The operator restored a backup.", *([missing] if lost else []), recorded)


def acknowledged(head: Head, fault: str) -> Message:
    effect = "The damage stays, and every check still lists it, but not as new."
    return _told(head, "📌 The operator acknowledged a custody fault.", fault, effect)


def rule_failing(number: str, condition: str) -> Message:
    """Not why it failed, which may quote a parameter that this channel may not see."""
    heading = f"⚠️ The condition of rule {number} could not be worked out for a call. An error denies."
    advice = "`relaine rules test`, with that call, says why. This is told once an hour at most."
    return Message(heading, [ui.section(heading), ui.prose(f"when = {condition}"), ui.context(advice)])


def _told(head: Head, heading: str, *details: str) -> Message:
    return Message(heading, [ui.section(heading), *map(ui.prose, details), *checkpoint(head).blocks])
