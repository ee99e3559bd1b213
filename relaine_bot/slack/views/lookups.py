"""The answers to `help`, `pending`, `audit` and `verify`."""

from collections.abc import Callable

from relaine_bot.evidence import Head
from relaine_bot.gate.lookups.deeds import Logged
from relaine_bot.gate.lookups.history import Item, Page
from relaine_bot.operations.replay import Verdict
from relaine_bot.slack.views import blocks as ui
from relaine_bot.slack.views import deeds
from relaine_bot.slack.views.blocks import Block, Button, Message, code, words
from relaine_bot.slack.views.card import Card
from relaine_bot.slack.views.notices import checkpoint, notice
from relaine_bot.slack.views.outcome import who
from relaine_bot.wording import N_, _
from relaine_bot.wording.formats import money
from relaine_bot.wording.retelling import retold

_FAULTS_SHOWN = 10
# With room for a heading, a warning and a button. Slack takes 50 blocks, and about 11,000 characters.
_PAGE_MAX_BLOCKS = 40
_PAGE_MAX_LENGTH = 7000
_HELP = (
    N_("*Ask for something.* Relaine posts a card, and nothing happens until a person approves it."),
    N_("`/relaine add Renew the certificate by Friday for @someone`"),
    N_('`/relaine done #3`   `/relaine move #3 to Monday`   `/relaine rename #3 to "New title"`'),
    N_(
        "Or say it in your own words, in English or French. `/relaine` alone opens a form, and "
        "any message's menu has *Make a proposal*."
    ),
    "",
    N_("*Look things up.* Only you see the answer. Relaine's Home tab shows what waits for you."),
    N_("`/relaine tasks`  the tasks that you can see"),
    N_("`/relaine pending`  what is waiting for a decision"),
    N_("`/relaine show P-7K3QX9AB`  a proposal and its chain of custody; `show #3` for a task"),
    N_("`/relaine audit`  what happened; narrow it, as in `audit #3` or `audit rejected since monday`"),
    N_("`/relaine grants`  what may run for a while without a card, with Revoke"),
    N_("`/relaine passkey`  your passkeys, and a link to enrol one"),
    N_("`/relaine spend`  spend against each budget"),
    N_("`/relaine verify`  check the signatures, for everything or for one id"),
    N_("`/relaine export P-7K3QX9AB`  for auditors: the evidence, as files; `export #3` for a task"),
    "",
    N_("*For operators.* `/relaine pause` keeps calls from running, and `/relaine resume` lets them go on."),
)


def help_message(declared: list[Block]) -> Message:
    return Message(
        _("How to use Relaine"), [ui.section("\n".join(line and _(line) for line in _HELP)), *declared]
    )


def pending(page: Page[Card], lookup: str) -> Message:
    if not page.items:
        return notice(_("Nothing that you can see is waiting for a decision."))
    blocks = [ui.header(_("Waiting for a decision"))]
    for card in page.items:
        proposal, cost = card.proposal, card.proposal.snapshot.cost
        asker, where = who(proposal.requester), ui.channel_link(proposal.channel)
        asked = (
            _("asked by {who} in {channel}", who=asker, channel=where)
            if proposal.channel
            else _("asked by {who}", who=asker)
        )
        blocks.append(ui.line(card.gist, card.open_button()))
        doubt = [] if card.is_pending else [_("❓ *In doubt*")]
        blocks.append(ui.context(*doubt, code(proposal.id), *([money(cost)] if cost else []), asked))
    return Message(_("Waiting for a decision"), [*blocks, *older(page.older, lookup)])


def audit(
    page: Page[Logged], lookup: str, card_of: deeds.CardOf, *, is_everything: bool, is_filtered: bool
) -> Message:
    if not page.items and is_filtered:
        return notice(_("No audit events that you can see match that filter."))
    if not page.items:
        return notice(_("There are no audit events that you can see."))
    shown = fitted(page, lambda items: deeds.events(items, card_of), lambda it: it.event.position, lookup)
    return Message(_("Audit log"), [ui.header(_("Audit log, newest first")), *shown, *limits(is_everything)])


def fitted(
    page: Page[Item], draw: Callable[[list[Item]], list[Block]], position: Callable[[Item], int], lookup: str
) -> list[Block]:
    """As much of a page as one message holds. Older leads on from there."""
    while len(page.items) > 1 and not _fits(draw(page.items)):
        page = Page.of(page.items, len(page.items) - 1, position)
    return [*draw(page.items), *older(page.older, lookup)]


def _fits(blocks: list[Block]) -> bool:
    length = sum(
        ui.text_length(block["elements"]) if block["type"] == "rich_text" else len(str(block.get("text")))
        for block in blocks
    )
    return len(blocks) <= _PAGE_MAX_BLOCKS and length <= _PAGE_MAX_LENGTH


def limits(is_everything: bool) -> list[Block]:
    """Said whether or not anything is left out, since that too would tell of it."""
    return (
        [] if is_everything else [ui.context(_("Only what you may see is listed. An auditor sees it all."))]
    )


def verdict(found: Verdict, head: Head | None) -> Message:
    checked = _(
        "Audit events: {events:,}. Proposals: {proposals:,}.", events=found.events, proposals=found.proposals
    )
    checked += " " + _("Signed links: {links:,}.", links=found.links)
    if found.lost:
        checked += " " + _("*Lost in a restore: {lost:,} events.*", lost=found.lost)
    notes = [ui.context(checked)]
    if found.unchecked:
        notes.append(ui.prose(_("Not checked: {what}", what=" ".join(found.unchecked)), "italic", limit=2000))
    if not found.faults:
        blocks = [ui.section(_("🔒 *Everything verifies.*")), *notes]
        return Message(_("Everything verifies."), blocks + (checkpoint(head).blocks if head else []))
    new_first = sorted(found.faults, key=lambda fault: bool(fault.acknowledged_at))
    faults = [ui.paragraph(words(retold(fault.told), limit=400)) for fault in new_first[:_FAULTS_SHOWN]]
    if (rest := len(new_first) - len(faults)) > 0:
        notes.insert(
            0,
            ui.context(_("And {count:,} more. `relaine verify`, in a terminal, lists them all.", count=rest)),
        )
    mark, text = (
        ("📌", _("No fault is new.")) if new_first[0].acknowledged_at else ("🛑", _("Verification failed."))
    )
    heading = ui.section(
        _("{mark} *{verdict}* Faults found: {count:,}.", mark=mark, verdict=text, count=len(found.faults))
    )
    return Message(text, [heading, ui.rich_text(*faults), *notes])


def older(before: int | None, lookup: str) -> list[Block]:
    return [ui.actions(ui.button(_("Older"), Button.OLDER, f"{before} {lookup}"))] if before else []
