"""What the page can say. Its script only chooses among the remarks that come with a screen."""

from dataclasses import dataclass, field

from relaine_bot.domain import Proposal, Refusal, Refused, Status, visible
from relaine_bot.evidence import JsonObject
from relaine_bot.operations.reports.markup import Content, Markup, joined, tag
from relaine_bot.slack.passkeys.drawing import as_shown
from relaine_bot.slack.passkeys.tickets import MINUTES, Ticket
from relaine_bot.wording import _, language
from relaine_bot.wording.formats import money


@dataclass(frozen=True)
class Screen:
    html: Markup
    status: int = 200
    # For the browser's `credentials.create` or `.get`, where there is a button.
    options: JsonObject | None = None
    language: str = field(default_factory=language)


def before_any_answer() -> Markup:
    unreachable = _(
        "Relaine did not answer. Reload this page. If you had signed, Slack shows whether it was counted."
    )
    return joined([tag("noscript", _("This page needs JavaScript.")), _remark("unreachable", unreachable)])


def to_approve(proposal: Proposal, card: Markup, name: str, options: JsonObject) -> Screen:
    cost = proposal.snapshot.cost
    lead = _("You are {name}. Check what follows, since your passkey signs it.", name=visible(name))
    top = [tag("h1", _("Approve {id}", id=proposal.id)), _line(lead)]
    whole = tag("p.small", _("The whole fingerprint"), "\n", tag("code", proposal.reference.fingerprint))
    button = _("Approve {cost} with my passkey", cost=money(cost)) if cost else _("Approve with my passkey")
    return _offer([top, tag("article", card), whole], button, options)


def to_enrol(name: str, options: JsonObject) -> Screen:
    lines = [
        _("This makes a passkey for {name}, to approve what the rules guard with one.", name=visible(name)),
        _("Your device will ask for your fingerprint, face or PIN. Someone else then confirms the passkey."),
    ]
    top = [tag("h1", _("Enrol a passkey")), *map(_line, lines)]
    return _offer(top, _("Create a passkey"), options)


def to_remove(code: str, options: JsonObject) -> Screen:
    lead = _("{key} will approve nothing more. Confirm with any passkey of yours.", key=code)
    return _offer([tag("h1", _("Remove a passkey")), _line(lead)], _("Remove this passkey"), options)


def removed(code: str) -> Screen:
    return _outcome(
        "good", _("Passkey removed"), _line(_("You can delete {key} from your device.", key=code))
    )


def approved(told: Markup) -> Screen:
    return _outcome("good", _("Signed"), [told, _line(_("You can close this page."))])


def enrolled(proposal: Proposal, told: Markup) -> Screen:
    if proposal.status is not Status.PENDING:
        return _outcome("bad", _("Not enrolled"), told, 403)
    wait = _("It works once someone else has approved it. They should ask you for this code, outside Slack.")
    code = tag("article", tag("h2", proposal.snapshot.params["code"]))
    return _outcome("good", _("Passkey created"), [_line(wait), code, tag("p.small", proposal.id)])


def refused(error: Exception, told: Markup, ticket: Ticket, *, is_spent: bool) -> Screen:
    if isinstance(error, Refused) and error.reason is Refusal.NOT_PENDING:
        return _outcome("bad", _("No longer waiting"), told, 409)
    way_on = _new_link(ticket) if is_spent else None
    return _outcome("bad", _("Relaine could not do that."), [told, way_on], 403)


def expired(ticket: Ticket) -> Screen:
    why = _line(_("A link lasts {minutes} minutes.", minutes=MINUTES))
    return _outcome("bad", _("This link has expired"), [why, _new_link(ticket)], 410)


def used(ticket: Ticket) -> Screen:
    why = _line(_("A link works once. Slack shows what came of it."))
    return _outcome("bad", _("This link has been used"), [why, _new_link(ticket)], 410)


def unreadable(status: int) -> Screen:
    advice = _line(_("Open the whole link from Slack, or ask there for a new one."))
    return _outcome("bad", _("This link is not valid"), advice, status)


def _new_link(ticket: Ticket) -> Markup:
    if ticket.reference:
        return _line(_("For a new link, press Approve again in Slack."))
    return _line(_("For a new link, run /relaine passkey again in Slack."))


def _offer(content: Content, button: str, options: JsonObject) -> Screen:
    remarks = {
        "cancelled": _(
            "Nothing was signed. Either you cancelled, or this device has no suitable passkey. "
            "It must be able to check your fingerprint, face or PIN. You can try again."
        ),
        "unsupported": _(
            "This browser has no authenticator that Relaine can use. If Slack opened this page inside "
            "itself, open it in your phone's own browser."
        ),
        "enrolled": _("This device holds one of your passkeys already."),
        "elsewhere": _("Passkeys do not work at this address. Open the link exactly as Slack gave it."),
    }
    said = (_remark(name, text) for name, text in remarks.items())
    return Screen(joined([content, tag("button", as_shown(button), type="button"), said]), options=options)


def _outcome(tone: str, heading: str, content: Content, status: int = 200) -> Screen:
    return Screen(joined([tag(f"h1.{tone}", as_shown(heading), tabindex="-1"), content]), status)


def _remark(name: str, text: str) -> Markup:
    return tag("p", as_shown(text), role="alert", hidden="", **{"data-remark": name})


def _line(text: str) -> Markup:
    return tag("p", as_shown(text))
