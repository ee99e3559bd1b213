"""The form behind Approve similar, the message that keeps a grant's tally, and the list of grants."""

from collections.abc import Sequence
from datetime import timedelta

from relaine_bot.domain import Proposal, showing
from relaine_bot.domain.grants import End, Grant
from relaine_bot.evidence import JsonObject
from relaine_bot.gate.running.grants import Offer
from relaine_bot.ledger.grants import Standing
from relaine_bot.slack.views import blocks as ui
from relaine_bot.slack.views import values
from relaine_bot.slack.views.blocks import Block, Button, Message, Modal, code, mention, when
from relaine_bot.slack.views.lookups import older
from relaine_bot.slack.views.notices import notice
from relaine_bot.wording import N_, _, ngettext
from relaine_bot.wording.formats import number

CALLS_FIELD, MINUTES_FIELD = "calls", "minutes"
# After the id on a Revoke button. The outbox keeps a tally true, but only a click can redraw a list.
IN_THE_LIST = "listed"

_ENDINGS: dict[str, str] = {
    End.REVOKED: N_("🚫 *Revoked* by {who}. A covered call that had not begun will not run."),
    End.EXPIRED: N_("⌛ *Ended:* its time is up."),
    End.RULE_CHANGED: N_("⌛ *Ended:* its rule or its action was changed."),
    End.GIVER_UNFIT: N_("⌛ *Ended:* its giver may no longer decide these calls."),
    End.ERASED: N_("⌛ *Ended:* its first call was erased."),
}
_AFTER_A_LOSS = N_("⌛ *Ended:* part of Relaine's record was lost.")


def most_of(offer: Offer) -> dict[str, int]:
    """By field."""
    return {CALLS_FIELD: offer.limits.calls, MINUTES_FIELD: offer.limits.max // timedelta(minutes=1)}


def form(offer: Offer) -> JsonObject:
    proposal, most = offer.proposal, most_of(offer)

    def bound(name: str, caption: str) -> Block:
        limits = {"min_value": "1", "max_value": str(most[name]), "initial_value": str(most[name])}
        element = {"type": "number_input", "is_decimal_allowed": False, **limits}
        return ui.field(
            name, caption, element, optional=False, hint=_("At most {most}.", most=number(most[name]))
        )

    waiting = ngettext(
        "It also approves *{count} card* that is waiting, which counts as one of those calls.",
        "It also approves *{count} cards* that are waiting, oldest first, and counts them.",
        min(offer.waiting, offer.limits.calls),
    )
    blocks = [
        ui.section(
            _(
                "This approves {id}, and lets similar calls run with nobody reading them.",
                id=code(proposal.id),
            )
        ),
        *_scope(proposal, offer.limits.same),
        bound(CALLS_FIELD, _("How many more calls")),
        bound(MINUTES_FIELD, _("For how many minutes")),
        ui.section(waiting if offer.waiting else _("No other card that it covers is waiting.")),
    ]
    state = f"{proposal.reference} {offer.rule}"
    return ui.dialog(_("Approve similar"), blocks, _("Approve similar"), Modal.GRANT, state)


def given(grant: Grant, covered: int) -> Message:
    ids = {"id": code(grant.origin.id), "grant": code(grant.id)}
    lines = [_("You approved {id} and gave the grant {grant}. `/relaine grants` has it, with Revoke.", **ids)]
    if covered:
        lines.append(
            ngettext("It approved {count} waiting card.", "It approved {count} waiting cards.", covered)
        )
    return notice("\n".join(lines))


def revoked(standing: Standing, has_ended: bool) -> Message:
    name = code(standing.grant.id)
    return notice(
        _("You revoked {grant}.", grant=name) if has_ended else _("{grant} had already ended.", grant=name)
    )


def tally(standing: Standing) -> Message:
    title = _("Grant {grant}", grant=standing.grant.id)
    return Message(title, [ui.header(title), *_told(standing, standing.grant.id)])


def listed(grants: Sequence[Standing], before: int | None) -> Message:
    if not grants:
        return notice(_("No grant that you can see is in force."))
    blocks = [ui.header(_("Grants in force"))]
    for standing in grants:
        blocks += [ui.divider(), *_told(standing, f"{standing.grant.id} {IN_THE_LIST}")]
    return Message(_("Grants in force"), [*blocks, *older(before, "grants")])


def _told(standing: Standing, button_value: str) -> list[Block]:
    grant = standing.grant
    counts = {"used": number(standing.used), "calls": number(grant.bounds.calls)}
    lines = [_("*{used} of {calls}* calls used.", **counts), _state(standing)]
    revoke = ui.actions(ui.button(_("Revoke"), Button.REVOKE, button_value, "danger"))
    credit = _("Given by {who} on {when}", who=mention(grant.giver), when=when(grant.vote.at))
    return [
        *_scope(grant.origin, grant.bounds.same),
        ui.section("\n".join(lines)),
        *([] if standing.ended else [revoke]),
        ui.context(credit, code(grant.id), _("First call {id}", id=code(grant.origin.id))),
    ]


def _state(standing: Standing) -> str:
    if standing.ended:
        reason, actor = standing.ended
        return _(_ENDINGS.get(reason, _AFTER_A_LOSS), who=mention(actor.partition(":")[2]))
    if standing.left <= 0:
        return _("🏁 *Used up.* Revoke still stops a covered call that has not begun.")
    return _("🟢 *In force* until {when}.", when=when(standing.grant.bounds.until))


def _scope(first: Proposal, same: Sequence[str]) -> list[Block]:
    call = first.snapshot
    names = {"action": code(call.action), "agent": code(call.requester.id)}
    if not same:
        return [
            ui.section(_("For calls of {action} by the agent {agent}, *whatever their values*.", **names))
        ]
    if first.is_erased:
        gone = _("For calls of {action} by the agent {agent}, with values that have been erased.", **names)
        return [ui.section(gone)]
    lines = (
        ui.quote(ui.words(name, "code", limit=100), ui.words(": "), *values.elements(values.cut(runs)))
        for name in same
        for runs in [showing.on_a_line(call.params[name])]
    )
    heading = _(
        "For calls of {action} by the agent {agent} with these values. *All others may differ.*", **names
    )
    return [ui.section(heading), ui.rich_text(*lines)]
