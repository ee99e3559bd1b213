"""Tells the audit channel of upkeep. What the operator did to keys or history ends with a checkpoint."""

from relaine_bot.evidence import Head
from relaine_bot.evidence.losses import unproven
from relaine_bot.evidence.parcels import Flaw
from relaine_bot.gate.reported_faults import REPORTS_PER_HOUR, ReportedFault
from relaine_bot.slack.views import blocks as ui
from relaine_bot.slack.views.blocks import Message
from relaine_bot.slack.views.notices import checkpoint, notice
from relaine_bot.wording import _
from relaine_bot.wording.retelling import retold


def keys_replaced(head: Head, position: int, lost: list[str]) -> Message:
    if not lost:
        return _told(
            head,
            _("🔑 The operator rotated the keys."),
            _("The new ones sign from event {position:,} on.", position=position),
        )
    return _told(
        head,
        _("🔑 The operator replaced the keys after a loss."),
        _(
            "Lost or damaged: {files}. The new keys sign from event {position:,} on.",
            files=", ".join(lost),
            position=position,
        ),
        *(_("Cannot be proved: {what}", what=retold(sentence)) for sentence in unproven(position, lost)),
    )


def restored(head: Head, lost: range) -> Message:
    missing = _(
        "Events {first:,} to {last:,} came after it, and are lost.", first=lost.start, last=lost.stop - 1
    )
    recorded = _(
        "That is event {position:,}. Nothing that was open in the backup will run.", position=lost.stop
    )
    return _told(head, _("⏪ The operator restored a backup."), *([missing] if lost else []), recorded)


def acknowledged(head: Head, fault: str) -> Message:
    effect = _("The damage stays, and every check still lists it, but not as new.")
    return _told(head, _("📌 The operator acknowledged a custody fault."), retold(fault), effect)


def rule_failing(number: str, condition: str) -> Message:
    """Not why it failed, which may quote a parameter that this channel may not see."""
    heading = _(
        "⚠️ The condition of rule {number} could not be worked out for a call. An error denies.", number=number
    )
    advice = _("`relaine rules test`, with that call, says why. This is told once an hour at most.")
    return Message(heading, [ui.section(heading), ui.prose(f"when = {condition}"), ui.context(advice)])


def parcel_fault(fault: ReportedFault) -> Message:
    heading = _("🚨 The agent {name} reports a custody fault in a parcel.", name=ui.code(fault.reported_by))
    link = f"{fault.link} ({fault.link_by})" if fault.link_by else fault.link
    flaw = retold(Flaw(fault.flaw).wording) if fault.flaw in list(Flaw) else fault.flaw
    last = _("Last verified: link {link}, {hash}", link=fault.link - 1, hash=fault.last_verified)
    caveat = _(
        "That is the agent's word, since Relaine has not seen the parcel. At most {count} an hour are told.",
        count=REPORTS_PER_HOUR,
    )
    if fault.action:
        names = {"name": ui.code(fault.reported_by), "action": ui.code(fault.action)}
        heading = _("🚨 Custody fault in the parcel with which the agent {name} asked for {action}.", **names)
        caveat = _("Nothing was proposed. At most {count} an hour are told.", count=REPORTS_PER_HOUR)
    lines = [_("Link {link}: {flaw}.", link=link, flaw=flaw), *([last] if fault.last_verified else [])]
    return Message(heading, [ui.section(heading), *map(ui.prose, lines), ui.context(caveat)])


def passkey_changed(person: str, code: str, *, is_removed: bool) -> Message:
    names = {"who": ui.mention(person), "code": ui.code(code)}
    if is_removed:
        return notice(_("🔑 The passkey {code} of {who} was removed.", **names))
    return notice(_("🔑 The passkey {code} was enrolled for {who}.", **names))


def _told(head: Head, heading: str, *details: str) -> Message:
    return Message(heading, [ui.section(heading), *map(ui.prose, details), *checkpoint(head).blocks])
