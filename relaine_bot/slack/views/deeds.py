"""Audit events and signed steps, each as a short sentence, with the values and the rule that go with it."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from relaine_bot.domain import Proposal, Status
from relaine_bot.domain.ids import is_grant_id
from relaine_bot.domain.pauses import Pause
from relaine_bot.evidence import JsonObject, Step
from relaine_bot.gate.lookups.deeds import TELLING, Deed, Logged, rule_name
from relaine_bot.slack.views import blocks as ui
from relaine_bot.slack.views.blocks import Block, code, mention, when, words
from relaine_bot.slack.views.card import Card
from relaine_bot.slack.views.outcome import who
from relaine_bot.slack.views.pauses import calls_of
from relaine_bot.wording import N_, _, entries, language

CardOf = Callable[[Proposal], Card]

_STRESSED = {*TELLING, Step.QUARANTINE, "refusal", "custody_fault", "recovery", "acknowledgement"} - {
    Step.REQUEST
}
# Steps that can end in more ways than their verb tells.
_WITH_STATUS = (Step.CLAIM, Step.EXECUTE, Step.RESTORE)
_ACTORS = {
    "relaine": "Relaine",
    "executor": "Relaine",
    "operator": N_("The operator"),
    "stranger": N_("A caller with no known token"),
    "quick": N_("The quick syntax"),
    "form": N_("A form"),
}
_NAMED_ACTORS = {
    "agent": N_("The agent {name}"),
    "model": N_("The model {name}"),
    "rule": N_("The rule {name}"),
}
# Alone, each of these words is the catalogue's key for a status.
_LIKE_A_STATUS = {
    "approved": N_("{who} *approved*"),
    "rejected": N_("{who} *rejected*"),
    "answered": N_("{who} *answered*"),
}
# The statuses whose own names a card never uses. The audit shows those names.
_STATUS_NAMES = (N_("pending"), N_("executing"), N_("succeeded"), N_("in_doubt"))
_DEEDS_SHOWN = 12
_RULE_LENGTH = 500


class _Line(NamedTuple):
    text: str
    deed: Deed | None = None


def events(logged: Iterable[Logged], card_of: CardOf) -> list[Block]:
    return _drawn((_Line(_event_line(item), item.deed) for item in logged), card_of)


def who_did_what(story: Sequence[Deed], card_of: CardOf) -> list[Block]:
    """Who asked, edited and decided, oldest first."""
    edits = {deed.edit.id for deed in story if deed.edit}
    lines = [
        _Line(_deed_line(deed), deed)
        for deed in story
        # An edit is told once, by the step that has its values.
        if deed.link.step in TELLING and not (deed.link.step is Step.REQUEST and deed.proposal.id in edits)
    ]
    if (rest := len(lines) - _DEEDS_SHOWN) > 1:
        lines[1 : 1 + rest] = [_Line(left_out(rest, story[0].proposal.id))]
    return _drawn(lines, card_of)


def left_out(count: int, proposal_id: str) -> str:
    return _("_… {count:,} more steps, which `/relaine audit {id}` lists …_", count=count, id=proposal_id)


def rules_of(deeds: Iterable[Deed]) -> list[Block]:
    rules = dict.fromkeys(filter(None, (deed.written_rule for deed in deeds)))
    return [ui.rich_text(*map(_rule, rules))] if rules else []


def _drawn(lines: Iterable[_Line], card_of: CardOf) -> list[Block]:
    """People's words cannot go into a line of mrkdwn, so they are set under it."""
    blocks: list[Block] = []
    texts: list[str] = []
    # A rule is written out again only where its name has come to mean another.
    written: dict[str, str] = {}
    for text, deed in lines:
        texts.append(text)
        under = []
        if deed and deed.edit and deed.changes:
            whole = _("/relaine show {old} and {new}", old=deed.proposal.id, new=deed.edit.id)
            under = [card_of(deed.edit).facts.changed(deed.changes, whole_in=whole)]
        elif deed and deed.rule and written.get(name := deed.rule.partition(":")[0]) != deed.rule:
            written[name], under = deed.rule, rules_of([deed])
        if under:
            blocks += [*ui.sections(texts), *under]
            texts = []
    return blocks + ui.sections(texts)


def _rule(rule: str) -> JsonObject:
    rest = "  " + _("An export has it whole.") if len(rule) > _RULE_LENGTH else ""
    written = _("{name}: {value}", name=rule_name(rule), value=rule.partition(": ")[2])
    return ui.quote(words(written, limit=_RULE_LENGTH), words(rest, "italic"))


def _deed_line(deed: Deed) -> str:
    link = deed.link
    said = f"{_act(str(link.actor), link.step, deed.verb)}."
    return " ".join(
        [f"{when(link.at)}  {code(link.proposal_id)}  {said}", "".join(deed.detail(code, mention))]
    ).rstrip()


def _event_line(logged: Logged) -> str:
    event, deed = logged
    act = _act(event.actor, event.kind, logged.verb)
    if deed and event.kind == Step.PROPOSE and deed.proposal.requester != deed.link.actor:
        act = _("{act} for {who}", act=act, who=who(deed.proposal.requester))
    details = [
        event.action if event.kind == Step.PROPOSE else None,
        # After an unsent call, `approved` would read as its result.
        _status(event.status) if event.kind in _WITH_STATUS and event.status != Status.APPROVED else None,
        event.setting if event.kind in ("token", "key") else None,
        None if logged.verb_tells_reason else _reason(event.reason),
    ]
    said = act
    if event.kind in ("pause", "resume"):
        said = _("{name}: {value}", name=act, value=calls_of(Pause.of_setting(event.setting or "")))
    for detail in filter(None, details):
        said = _("{name}: {value}", name=said, value=code(detail))
    parts = [
        when(event.at),
        event.proposal_id and code(event.proposal_id),
        f"#{int(event.task_id)}" if event.task_id else None,
        ". ".join(filter(None, [said, "".join(deed.detail(code, mention) if deed else ())])),
        _("🛑 _Its signed record does not verify._") if event.link_hash and not deed else None,
    ]
    return "  ".join(filter(None, parts))


def _reason(name: str | None) -> str | None:
    """In English it is the log's own code."""
    return name and entries(language(), "reason").get(name, name)


def _status(name: str | None) -> str | None:
    return _(name) if name and name in list(Status) else name


def _act(actor: str, kind: str, verb: str) -> str:
    if verb in _LIKE_A_STATUS:
        return _(_LIKE_A_STATUS[verb], who=_actor(actor))
    return f"{_actor(actor)} *{_(verb)}*" if kind in _STRESSED else f"{_actor(actor)} {_(verb)}"


def _actor(actor: str) -> str:
    kind, _colon, name = actor.partition(":")
    if kind == "person":
        return mention(name)
    if kind == "rule" and is_grant_id(name):
        return _("The grant {name}", name=code(name))
    if kind in _NAMED_ACTORS:
        return _(_NAMED_ACTORS[kind], name=code(name))
    return _(_ACTORS[name]) if name in _ACTORS else code(actor)
