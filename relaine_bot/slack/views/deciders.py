"""Who may decide a waiting proposal, as a card says it."""

from collections.abc import Iterator, Mapping

from relaine_bot.domain import EVERYONE, Status, is_person_id
from relaine_bot.domain.passkeys import Settings, passkeys_in, signers
from relaine_bot.domain.people import Group, is_group
from relaine_bot.policy.deciding import Deciders
from relaine_bot.slack.views.blocks import code, mention
from relaine_bot.wording import _, ngettext

_NAMES_SHOWN = 20

# None where Slack did not say in time.
Groups = Mapping[str, Group] | None


def who_decides(deciders: Deciders, groups: Groups, settings: Settings) -> str:
    proposal, rule, people = deciders.proposal, deciders.rule, _people(deciders.names, groups)
    if proposal.status is Status.IN_DOUBT:
        nobody = _("nobody, until relaine.toml names auditors or a rule for it")
        return _("Who may record it: {people}", people=people or nobody)
    if proposal.is_question and rule:
        return _("Who may answer: {people}", people=people)
    if proposal.is_question:
        return _("The rules have changed, and nobody may answer this.")
    if rule is None:
        return _("The rules have changed, and nobody may approve this.")
    approved = {vote.actor.id for vote in proposal.approvals}
    # The latest vote counted only those who were still eligible, and the rules may have changed since.
    counted = set(proposal.approvals[-1].statement["voters"] if approved else ())
    if deciders.asks_for_passkeys:
        counted &= signers(proposal, settings)
    named = None
    if EVERYONE not in deciders.names and groups is not None:
        named = {name for name in deciders.names if not is_group(name)}
        named.update(*(groups[name].members for name in deciders.names if name in groups))
        counted &= named
    barred = [] if deciders.allows_own else list(filter(is_person_id, proposal.askers))
    if barred:
        line = _("Who may decide: {people}, but not a requester", people=people)
    else:
        line = _("Who may decide: {people}", people=people)
    if rule.quorum > 1:
        line = _("*{count} of {quorum}* approvals.", count=len(counted), quorum=rule.quorum) + f" {line}"
    if lapsed := tuple(sorted(approved - counted)):
        line += "\n" + _("No longer counted: {people}", people=_people(lapsed, groups))
    if named is not None and (able := len(named.difference(barred))) < rule.quorum:
        advice = _("Someone who is not an approver can ask afresh, or an operator can name more approvers.")
        line += f"\n⚠️ {_too_few(able, rule.quorum)} {advice}"
    return "\n".join([line, *_about_passkeys(deciders, settings)])


def _about_passkeys(deciders: Deciders, settings: Settings) -> Iterator[str]:
    call = deciders.proposal.snapshot
    if not call.is_enrolment:
        if deciders.asks_for_passkeys:
            yield _("🔑 Approving takes a passkey.")
        return
    who = mention(call.requester.id)
    yield _(
        "🔑 Before you approve, have {who} read you their code, in person or on a call. "
        "Whoever has stolen their Slack session can answer a message.",
        who=who,
    )
    if held := ", ".join(code(key.code) for key in passkeys_in(settings, call.requester.id)):
        yield _("⚠️ {who} already has a passkey, which stays: {codes}", who=who, codes=held)


def _too_few(able: int, quorum: int) -> str:
    if not able:
        return _("That leaves nobody who can approve, and it needs {quorum}.", quorum=quorum)
    return ngettext(
        "That leaves {count} who can approve, and it needs {quorum}.",
        "That leaves {count} who can approve, and it needs {quorum}.",
        able,
        quorum=quorum,
    )


def _people(names: tuple[str, ...], groups: Groups) -> str:
    if EVERYONE in names:
        return _("any full member")
    shown = ", ".join(_mention(name, groups) for name in names[:_NAMES_SHOWN])
    if (more := len(names) - _NAMES_SHOWN) <= 0:
        return shown
    return ngettext("{people} and {count} more", "{people} and {count} more", more, people=shown)


def _mention(name: str, groups: Groups) -> str:
    if not is_group(name):
        return mention(name)
    if groups is None:
        return code(name)
    if name not in groups:
        return _("{group} (no such user group)", group=code(name))
    return f"<!subteam^{groups[name].id}>"
