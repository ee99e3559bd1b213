"""One proposal's chain of custody, drawn for someone who has never seen Relaine."""

import json
from collections.abc import Iterator, Mapping

from relaine_bot.domain import OPEN, Snapshot, Status, sentence, showing
from relaine_bot.domain.ids import is_grant_id
from relaine_bot.domain.limits import SHOWN_MAX_BYTES
from relaine_bot.domain.params import NOT_SET, lists_defaults
from relaine_bot.domain.paths import Path
from relaine_bot.domain.pauses import Pause
from relaine_bot.domain.spelling import slack_id
from relaine_bot.domain.text import shown_bytes
from relaine_bot.evidence import RELAINE, Actor, Event, JsonObject, Link, Step
from relaine_bot.gate.lookups.deeds import Deed, effect_of
from relaine_bot.ledger import EventKind
from relaine_bot.operations.replay import Story
from relaine_bot.operations.reports.markup import Content, Markup, joined, tag
from relaine_bot.operations.reports.report import Names, person_in
from relaine_bot.operations.reports.values import drawn

_DONE_BY = {
    Step.REQUEST: "Asked by",
    Step.PROPOSE: "Drafted by",
    Step.DECLINE: "No proposal was made by",
    Step.BATCH: "Put in a batch by",
    Step.EXPLAIN: "Reason given by",
    Step.INSPECT: "Inspected by",
    Step.EXPIRE: "Expired by",
    Step.WITHDRAW: "Withdrawn by",
    Step.SUPERSEDE: "Edited by",
    Step.ERASE: "Erased by",
    Step.RESTORE: "Stopped after a restore by",
}
_DECIDED = {
    "approve": "Approved by",
    "reject": "Rejected by",
    "answer": "Answered by",
    "decline": "Declined by",
    "allow": "Allowed by",
    "deny": "Denied by",
    "happened": "Found to have happened by",
    "did_not_happen": "Found not to have happened by",
}
_RUN: dict[tuple[Step, str], str] = {
    (Step.CLAIM, Status.EXECUTING): "Approval used up by",
    (Step.CLAIM, Status.IN_DOUBT): "Sent again by",
    (Step.EXECUTE, Status.SUCCEEDED): "Done by",
    (Step.EXECUTE, Status.APPROVED): "Approval given back by",
}
_DECIDE_NOTHING = (Step.REQUEST, Step.PROPOSE, Step.BATCH, Step.EXPLAIN, Step.INSPECT, Step.ERASE)
_ASIDES = {
    "refusal": "Turned away",
    "reminder": "Reminder sent",
    "escalation": "Escalated",
    "config": "Configuration",
}


def people_in(story: Story, deeds: list[Deed]) -> set[str]:
    people = {person_in(event.actor) for event in story.asides} - {""}
    for proposal in filter(None, [story.proposal, *(deed.edit for deed in deeds)]):
        people |= proposal.people | set(_people_named_by(proposal.frozen) if proposal.frozen else ())
        path = proposal.frozen and proposal.frozen.path
        people |= {step.by for step in path.steps if step.review} if path else set()
    return people


def _people_named_by(snapshot: Snapshot) -> list[str]:
    """A name is only ever put beside an id, so a value that merely looks like one loses nothing."""
    values = (*snapshot.params.values(), *snapshot.before.values()) if snapshot.is_built_in else ()
    return [value for value in values if isinstance(value, str) and slack_id(value, "UW") == value]


def timeline(story: Story, deeds: list[Deed], names: Names) -> Markup:
    """`deeds` are the steps that verify."""
    proposal = deeds[0].proposal if deeds else None
    snapshot = proposal.frozen if proposal else None
    status = "custody fault" if story.fault or not proposal else proposal.status
    moments = [(deed.link.log_position, _step(deed, names)) for deed in deeds]
    moments += [(event.position, aside(event, names)) for event in story.asides]
    title = tag("h2", _title(snapshot), tag("a.id", story.id, href=f"#{story.id}"))
    broken = tag("li.bad", tag("b", "The chain breaks here."), tag("p", str(story.fault)))
    return tag(
        "article",
        tag("header", title, tag(f"span.badge.{_tone(status)}", _spoken(status))),
        tag("p", tag("i", _erased(proposal.erasure))) if proposal and proposal.erasure else None,
        tag("dl", _facts(snapshot, proposal.fingerprint, names)) if proposal and snapshot else None,
        _path(snapshot.path, names) if snapshot and snapshot.path else None,
        tag("ol", (moment for _, moment in sorted(moments)), broken if story.fault else None),
        id=story.id,
    )


def aside(event: Event, names: Names) -> Markup:
    kind, user = str(event.kind), person_in(event.actor)
    is_pause = kind in (EventKind.PAUSE, EventKind.RESUME)
    setting = str(Pause.of_setting(str(event.setting))) if is_pause else event.setting
    about = (setting != kind and setting, event.reason and _spoken(event.reason))
    who = _person(user, names) if user else _plain(event.actor)
    return tag(
        "li.aside",
        _when(event.at),
        tag("b", _ASIDES.get(kind) or _spoken(kind).capitalize()),
        None if event.actor == str(RELAINE) else (" · ", who),
        (f" · {text}" for text in about if text),
        tag("small", f"Event {event.position:,}"),
    )


def _path(path: Path, names: Names) -> Markup:
    added = ", ".join(path.defaults or ())
    edits = (("Then ", _person(it, names), " edited it. ") for it in dict.fromkeys(path.edited_by or ()))
    return tag(
        "section.path",
        tag("h3", "The path of its parcel"),
        tag("ol", (_hand_off(path, place, names) for place in range(len(path.links)))),
        tag("p", f"Not from the parcel, but added by the action: {added}") if added else None,
        tag("p", edits, tag("b", "Its values are not those that the path led to."))
        if path.edited_by
        else None,
    )


def _hand_off(path: Path, place: int, names: Names) -> Markup:
    step, inputs = path.steps[place], ", ".join(str(it + 1) for it in path.hands[place].after)
    review = step.review
    return tag(
        "li.good",
        _when(step.at),
        tag("b", f"{place + 1}. {'Reviewed' if review else 'Handed on'} by"),
        " ",
        _person(step.by, names) if review else ("the agent ", tag("code", step.by)),
        (" in ", _reference(review.proposal_id)) if review else None,
        f", from {inputs}" if inputs else ", from a new parcel",
        tag("blockquote", step.statement),
        tag("small", f"Signed with the key {step.key_id} · output {step.output_hash[:12]}"),
    )


def _step(deed: Deed, names: Names) -> Markup:
    link = deed.link
    payload = json.loads(deed.proposal.envelope.hand_offs[link.position - 1].payload or "null")
    words = payload.get("text") or payload.get("message") if isinstance(payload, dict) else None
    detail = joined(
        deed.detail(lambda name: joined(_reference(name)), lambda user: joined(_person(user, names)))
    )
    signed = f"Event {link.log_position:,} · signed with the {link.step.role} key {link.key_id}"
    record = _json({"link": link.to_json(), "payload": payload})
    return tag(
        f"li.{'plain' if link.step in _DECIDE_NOTHING else _tone(link.status)}",
        _when(link.at),
        tag("b", _verb(deed)),
        " ",
        _who(link.actor, names),
        tag("blockquote", str(words)) if words else None,
        tag("p", detail) if detail else None,
        tag("p", more) if (more := _more(link)) else None,
        tag("dl", _edited(deed, names)) if deed.changes else None,
        tag("p.rule", tag("code", deed.written_rule)) if deed.written_rule else None,
        tag("details", tag("summary", signed), tag("pre", record)),
    )


def _verb(deed: Deed) -> str:
    link, request = deed.link, deed.proposal.request
    if link.step is Step.REQUEST and (request.supersedes or request.renews):
        return "Submitted as an edit by" if request.supersedes else "Proposed again by"
    verb = _DECIDED.get(str(link.statement.get("decision"))) or _DONE_BY.get(link.step)
    return verb or _RUN.get((link.step, link.status), f"Marked {_spoken(link.status)} by")


def _more(link: Link) -> Content:
    said = link.statement
    match link.step:
        case Step.PROPOSE:
            return "Frozen under the fingerprint ", tag("code", link.output_hash[:12]), "."
        case Step.REVIEW | Step.ANSWER:
            return "They saw the fingerprint ", tag("code", said["fingerprint"][:12]), "."
    return sentence(said.get("reason"))


def _erased(erasure: Link) -> str:
    return f"Its words were erased on {erasure.at[:10]}, at event {erasure.log_position:,}. The steps remain."


def _title(snapshot: Snapshot | None) -> str:
    if snapshot is None:
        return "A request"
    if snapshot.is_question:
        return "A question"
    return _spoken(snapshot.action).capitalize() if snapshot.is_built_in else snapshot.action


def _edited(deed: Deed, names: Names) -> Iterator[Markup]:
    snapshots = [proposal.snapshot for proposal in (deed.proposal, deed.edit) if proposal]
    people = [person for snapshot in snapshots for person in _people_named_by(snapshot)]
    for name, sides in (deed.changes or {}).items():
        yield _row(name, _compared(sides, people, names), *snapshots)


def _compared(sides: JsonObject, people: list[str], names: Names) -> Content:
    def shown(value: object) -> Content:
        if value in people:
            return _person(str(value), names)
        return value if isinstance(value, str) else _json(value)

    if showing.needs_diff(sides.get("before"), sides.get("after")):
        return drawn(showing.compared([], sides["before"], sides["after"]))
    was = (tag("del", shown(sides["before"])), " → ") if "before" in sides else None
    now = shown(sides["after"]) if "after" in sides else tag("i", "left out")
    return was, now


def _row(name: str, value: Content, *calls: Snapshot) -> Markup:
    caption = _caption(name, *calls)
    return tag("div", tag("dt", caption) if caption else tag("dt.param", name), tag("dd", value))


def _caption(name: str, *calls: Snapshot) -> str | None:
    """Our own words, for the one name that is no parameter's."""
    is_ours = name == NOT_SET and any(lists_defaults(call.params, call.runner) for call in calls)
    return "Left at their defaults by the agent" if is_ours else None


def _params(snapshot: Snapshot, names: Names) -> Iterator[Markup]:
    # A layout is many times the size of its values, and a rule can allow a call that no card could show.
    is_laid_out = not snapshot.is_built_in and shown_bytes(snapshot.params, "") <= SHOWN_MAX_BYTES
    if not is_laid_out:
        for name, sides in effect_of(snapshot).items():
            yield _row(name, _compared(sides, _people_named_by(snapshot), names), snapshot)
        return
    for name, (first, *rest) in showing.grouped(snapshot.params):
        colon = first.runs.index(showing.COLON)
        caption, value = (
            drawn([showing.Line(runs)]) for runs in (first.runs[:colon], first.runs[colon + 1 :])
        )
        yield tag("div", tag("dt", _caption(name, snapshot) or caption), tag("dd", value, drawn(rest)))


def _facts(snapshot: Snapshot, fingerprint: str | None, names: Names) -> Iterator[Markup]:
    yield from _params(snapshot, names)
    facts: Mapping[str, Content] = {
        snapshot.runner.capitalize(): snapshot.target,
        "As Relaine found it": drawn(showing.one_by_one(snapshot.previewed)),
        "Cost": snapshot.cost and tag("b", str(snapshot.cost)),
        "Sent to": snapshot.destination,
        "Why": snapshot.rationale,
        "First asked by": (snapshot.supersedes or snapshot.renews) and _who(snapshot.requester, names),
        "Repeats": _reference(snapshot.repeat_of),
        "Replaces": _reference(snapshot.supersedes or snapshot.renews),
        "Fingerprint": tag("code", fingerprint),
    }
    yield from (tag("div", tag("dt", name), tag("dd", value)) for name, value in facts.items() if value)


def _who(actor: Actor, names: Names) -> Content:
    match actor.kind:
        case "person":
            return _person(actor.id, names)
        case "rule" if is_grant_id(actor.id):
            return "the grant ", tag("code", actor.id)
        case "agent" | "model" | "rule":
            return f"{'' if actor.kind == 'rule' else 'the '}{actor.kind} ", tag("code", actor.id)
        case "system":
            return "Relaine" if actor.id == "relaine" else f"the {actor.id}"
    return "the quick syntax" if actor.kind == "quick" else "a form"


def _plain(actor: str) -> str:
    return str(actor).removeprefix("system:").replace(":", " ", 1)


def _person(user: str, names: Names) -> Content:
    return names.of(user) and (tag("bdi", names.of(user)), " "), tag("code", user)


def _reference(proposal_id: str | None) -> Markup | None:
    return tag("a.id", proposal_id, href=f"#{proposal_id}") if proposal_id else None


def _when(at: str) -> Markup:
    return tag("time", f"{str(at)[:19].replace('T', ' ')} UTC")


def _tone(status: str) -> str:
    if status in (Status.APPROVED, Status.EXECUTING, Status.SUCCEEDED):
        return "good"
    if status in (Status.FAILED, Status.REJECTED, Status.DENIED, "custody fault"):
        return "bad"
    return "open" if status in OPEN else "plain"


def _spoken(word: str) -> str:
    return str(word).replace("_", " ")


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, indent=2)
