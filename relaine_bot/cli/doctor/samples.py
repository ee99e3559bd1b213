"""One of every kind of card, form and Home view, drawn by the real views from made-up proposals.

Nothing here is signed or stored. A test fails where a view has no sample.
"""

from collections.abc import Collection
from dataclasses import replace
from datetime import timedelta
from typing import Any

from relaine_bot.actions.config import ActionConfig
from relaine_bot.actions.declared import DeclaredAction
from relaine_bot.actions.protocol import Action
from relaine_bot.actions.questions import ASK
from relaine_bot.domain import ActionSpec, Money, Proposal, Reader, Reference, Request, Snapshot, Status
from relaine_bot.domain.grants import Bounds, Grant
from relaine_bot.domain.paths import STEPS_SHOWN, Path
from relaine_bot.domain.pauses import Pause, Pauses
from relaine_bot.domain.payloads import PREVIEW, Receipt, Remark
from relaine_bot.evidence import RELAINE, Actor, BrokenLink, Envelope, HandOff, JsonObject, Link, Sealed, Step
from relaine_bot.evidence.faults import Defect
from relaine_bot.evidence.parcels import Input, ParcelLink, Review, SignedLink
from relaine_bot.gate.lookups.spending import Background
from relaine_bot.gate.running.grants import Offer
from relaine_bot.ledger import Bundle
from relaine_bot.ledger.grants import Standing
from relaine_bot.policy.rules import GrantLimits
from relaine_bot.slack.views import bursts, catalogue, grants, home, notices, passkeys, pauses, talk
from relaine_bot.slack.views.batch import BatchCard
from relaine_bot.slack.views.blocks import Message
from relaine_bot.slack.views.bursts import the_rest, with_more_to_see, without_mentions
from relaine_bot.slack.views.card import Card, fault_card, withheld_card
from relaine_bot.slack.views.erased import ErasedCard, erased_notice
from relaine_bot.slack.views.form import Form, FormState
from relaine_bot.slack.views.plain import modal_without_content, plainly
from relaine_bot.slack.views.question import QuestionCard, answer_form
from relaine_bot.tasks.actions import CreateTaskAction, UpdateTaskAction
from relaine_bot.tasks.types import Task
from relaine_bot.tasks.views import on_home
from relaine_bot.wording import _

_HASH, _AT, _DAY = "0" * 64, "2030-01-01T09:00:00.000Z", "2030-01-02"
_TEXT = "Café <b> & *more* 🚀"
_LINK = "https://example.com/passkey#sample"
_PRICE = Money.parse("0.90 USD")
_KINDS_OF_INPUT = {
    "prompt": {"type": "string", "description": _TEXT},
    "seconds": {"type": "integer", "minimum": 1, "maximum": 60, "default": 8},
    "speed": {"type": "number"},
    "loud": {"type": "boolean"},
    "tags": {"type": "array"},
    "sizes": {"type": "array", "items": {"enum": ["wide", "tall"]}, "default": ["wide"]},
    "starts": {"type": "string", "format": "date-time", "default": _AT},
    "contact": {"type": "string", "format": "email", "default": "ada@example.com"},
    "source": {"type": "string", "format": "uri", "default": "https://example.com/"},
}
_PREVIEW = {PREVIEW: [["seconds", 4], ["Owner", _TEXT]]}
_LAID_OUT = {
    "edits": [{"oldText": f"{_TEXT}\n\tone", "newText": f"{_TEXT}\n\ttwo"}],
    "scenes": [{"name": "Dawn", "seconds": 3}, {"name": "Dusk", "seconds": 5}],
    "voice": {"script": f"{_TEXT}\n{_TEXT}"},
}
_CALL = DeclaredAction("render_clip", ActionConfig(params={"type": "object", "properties": _KINDS_OF_INPUT}))


def samples(user: str, declared: Collection[ActionSpec] = ()) -> dict[str, Message | JsonObject]:
    """By name. `user` is someone whom Slack knows, and `declared` are the operator's own actions."""
    cards = _cards(user)
    task, change, call = cards["a new task"], cards["a change to a task"], cards["a purchase"]
    batches = {"a batch": _batch(call, 4), "a long batch": _batch(call, 50)}
    batches["a batch of parcels"] = _batch(cards["a call from a parcel"], 2)
    batches["a decided batch"] = _batch(cards["a rejected call"], 2)
    every: dict[str, Card | BatchCard] = {**cards, **batches}
    erased = ErasedCard(cards["an expired task"].proposal, task.action)
    stand_ins = {
        "a card that is withheld": withheld_card(task.proposal.id),
        "a custody fault": fault_card(BrokenLink(Envelope(task.proposal.id), Defect.MISSING)),
    }
    mine = [Task(id=n, title=_TEXT, due=_DAY, channel="", requester=user, proposal_id="") for n in (1, 2)]
    tasks = on_home(mine, {1: change.proposal})
    inbox = home.Inbox(
        {"1": task, "2": batches["a batch"], **stand_ins},
        ["1", "3"],
        [task],
        [call],
        [*catalogue.listed([_CALL.spec]), *tasks],
    )
    return {
        **{f"the card of {name}": card.message() for name, card in every.items()},
        **stand_ins,
        "a card in a lookup": Message("A card", change.summary()),
        "a card in plain blocks": Message("A card", plainly(change.message().blocks)),
        "a card without its content": task.without_content(),
        "a batch without its content": batches["a batch"].without_content(),
        "the full view of a long call": cards["a long call"].view(),
        "the full view of a diff and a table": cards["a call with a diff and a table"].view(),
        "the full view of a call in doubt": cards["a call in doubt"].view(),
        "the full view of a batch": batches["a long batch"].view(),
        "a full view without its content": modal_without_content(call.view()),
        "the full view of a question": cards["a question with long choices"].view(),
        "a question in a lookup": Message("A question", cards["a question"].summary()),
        "a question without its content": cards["a question"].without_content(),
        "the form for an answer": answer_form(cards["a question"].proposal),
        "the form for a reason": call.reason_view(),
        "the form for a batch's reason": batches["a batch"].reason_view(),
        **_forms([task, change, call], list(declared)),
        **_grants(call),
        "a link to the passkey page": passkeys.link_to_approve(_LINK, call.proposal.id, 1, 5),
        "a list of passkeys": passkeys.listed({"0000-0001": _LINK}, ["0000-0002"], _LINK, 5),
        "word that passkeys are not set up": passkeys.not_set_up(),
        "the list of actions": catalogue.page([_CALL.spec, *declared], 0),
        "a card of a burst": with_more_to_see(without_mentions(task.message(), {user: _TEXT})),
        "the rest of an agent's calls": the_rest("sample", [call] * 101),
        "an erased card": erased.without_content(),
        "the full view of an erased card": erased.view(),
        "an erased notice": erased_notice(task.proposal.id),
        "the answer to a bare mention": talk.greeting(),
        "the offer of a form": talk.form_offered(_CALL.spec.name),
        "the answer to a decision in words": talk.nothing_decided(),
        "the answer to a remark": talk.remark_unread(),
        "the answer to a message that is held up": talk.held_up(),
        "the answer to a hidden value in a message": talk.secret_in_message(_CALL.spec.name),
        "Home": home.home(replace(inbox, groups={"sample": 40})),
        "Home with nothing on it": home.home(home.Inbox({}, [], [], [], on_home([], {}))),
        "Home without its content": home.home(inbox, with_content=False),
        "Home with a pause": home.set_aside(pauses.on_home(Pauses([Pause("render_*", "sample")]))),
        "the last outcome of a burst": bursts.as_the_last_outcome(talk.greeting()),
        "Home at rest": home.resting(),
        "Home with a problem": home.set_aside(notices.problem(_TEXT).blocks),
    }


def _cards(user: str) -> dict[str, Card]:
    person, agent = Actor(kind="person", id=user), Actor(kind="agent", id="sample")
    values = {"title": _TEXT, "description": f"{_TEXT}\n{_TEXT}", "due": _DAY, "assignee": user}
    task = _card(CreateTaskAction(), values, person, source="https://example.com/", note=_TEXT)
    before = {"title": "Old", "description": None, "due": None, "assignee": None}
    change = _card(UpdateTaskAction(), values | {"task_id": 1}, person, before=before, target="Old")
    params = {"prompt": _TEXT, "seconds": 8, "speed": 1.5, "loud": True, "tags": ["sea"]}
    terms: JsonObject = {"runner": "agent", "agent": agent.id, "cost": _PRICE, "subject": "clip"}
    call = _card(_CALL, params, agent, **terms)
    repeat = _card(_CALL, params, agent, **terms, repeat_of=call.proposal.id)
    sent = _card(_CALL, params, person, runner="http", destination="POST https://example.com/clips")
    command = _card(_CALL, params, person, runner="command", destination="render --loud")
    rejected = _moved(call, Step.REVIEW, Status.REJECTED, person, decision="reject")
    return {
        "a new task": replace(task, advice=[_("Who may decide: {people}", people=_("any full member"))]),
        "a change to a task": replace(change, replaced=[task.proposal.snapshot]),
        "an overtaken change": replace(change, moved={"title": change.proposal, "due": None}),
        "a purchase": replace(call, background=Background([], [], [], is_doubted=False)),
        "a repeat": replace(repeat, background=Background([], [_PRICE], [_TEXT], is_doubted=True)),
        "a call with a preview": _card(_CALL, params, agent, before=_PREVIEW, **terms),
        "a call with a diff and a table": _card(_CALL, _LAID_OUT, agent, **terms),
        "a call from a parcel": _card(_CALL, params, agent, path=_path(user), **terms),
        "a long call": _card(_CALL, {"prompt": _TEXT * 400}, agent, **terms),
        "a rejected call": replace(
            rejected, proposal=replace(rejected.proposal, remarks=(Remark(text=_TEXT),))
        ),
        "a call with a result": _ran(sent, Status.SUCCEEDED, {"status": 200, "result": {"Clip": _TEXT}}),
        "a command that failed": _ran(command, Status.FAILED, {"exit": 1, "lines": [_TEXT, _TEXT]}),
        "a call in doubt": _moved(call, Step.EXECUTE, Status.IN_DOUBT, agent),
        "a question": _question(agent),
        "a question with choices": _question(agent, "Yes", "No"),
        "a question with long choices": _question(agent, _TEXT * 2, "No"),
        "an expired task": _moved(task, Step.EXPIRE, Status.EXPIRED, person),
    }


def _path(user: str) -> Path:
    said = {"installation": "sample", "at": _AT, "statement": _TEXT, "output_hash": _HASH, "key_id": "sample"}
    first = ParcelLink(by="sample", inputs=(Input(hash=_HASH),), **said)
    review = Review(proposal_id="P-00000001", action=_CALL.spec.name, log_position=1)
    steps = [first] * STEPS_SHOWN + [first.model_copy(update={"by": user, "review": review})]
    links = tuple(SignedLink(link=step.model_dump_json(), signature="") for step in steps)
    return Path(links=links, defaults=("seconds",), edited_by=(user,))


def _forms(cards: list[Card], declared: list[ActionSpec]) -> dict[str, JsonObject]:
    specs, forms = [card.action.spec for card in cards], {}
    for card, spec in zip(cards, specs, strict=True):
        state = FormState(action=spec.name, edits=str(card.proposal.reference))
        form = Form(state, spec, card.proposal.snapshot.params)
        forms[f"an edit of {spec.name}"] = form.view(about=notices.problem(_TEXT).blocks)
    forms["an edit with a warning"] = form.with_warning(notices.problem(_TEXT).blocks)
    for spec in [*specs, *declared]:
        form = Form(FormState(action=spec.name), spec, {}, {1: _TEXT})
        forms[f"the form for {spec.name}"] = form.view(others=[*specs[:2], *declared])
    return forms


def _grants(card: Card) -> dict[str, Message | JsonObject]:
    call, limits = card.proposal, GrantLimits(max=timedelta(hours=1), calls=50, same=("prompt", "tags"))
    standing = Standing(Grant(call, call.last.link, Bounds(calls=50, until=_AT, same=limits.same)), 3)
    return {
        "the form for a grant": grants.form(Offer(call, limits, _HASH, 3)),
        "word of a grant": grants.given(standing.grant, 3),
        "word of a revocation": grants.revoked(standing, has_ended=True),
        "a grant's tally": grants.tally(standing),
        "the list of grants": grants.listed([standing, standing], 1),
    }


def _batch(card: Card, size: int) -> BatchCard:
    envelopes = (replace(card.proposal.envelope, proposal_id=f"P-{n:08}") for n in range(size))
    members = [replace(card.proposal, envelope=envelope) for envelope in envelopes]
    bundle = Bundle(Reference("B-00000001", _HASH), _TEXT, members, [])
    return BatchCard(bundle, [replace(card, proposal=member) for member in members], card.background)


def _card(action: Action, params: JsonObject, by: Actor, **fields: Any) -> Card:
    snapshot = Snapshot(
        installation="sample",
        proposal_id="P-00000001",
        channel="",
        action=action.spec.name,
        definition=_HASH,
        params=params,
        before=fields.pop("before", {}),
        rationale=_TEXT,
        drafted_by=Reader(kind="form"),
        requester=by,
        requesters=(by.id,),
        expires_at=_AT,
        **fields,
    )
    asked = Proposal(Envelope(snapshot.proposal_id), Status.RECEIVED, Request(channel=""), snapshot, _HASH)
    return _moved(Card(asked, action), Step.PROPOSE, Status.PENDING, by)


def _question(by: Actor, *choices: str) -> Card:
    asked = _card(ASK, {"question": _TEXT, "choices": list(choices)}, by, runner="person")
    return QuestionCard(asked.proposal, ASK)


def _ran(card: Card, status: Status, output: JsonObject) -> Card:
    ran = _moved(card, Step.EXECUTE, status, RELAINE)
    return replace(ran, proposal=replace(ran.proposal, result=Receipt(fingerprint=_HASH, output=output)))


def _moved(card: Card, step: Step, status: Status, by: Actor, **statement: str) -> Card:
    envelope = card.proposal.envelope
    link = Link(
        proposal_id=envelope.proposal_id,
        position=len(envelope.hand_offs) + 1,
        log_position=1,
        step=step,
        actor=by,
        at=_AT,
        output_hash=_HASH,
        status=status,
        statement=statement,
        key_id="",
    )
    envelope = envelope.plus(HandOff(link, _HASH, Sealed(b"", "", None)))
    return replace(card, proposal=replace(card.proposal, envelope=envelope, status=status))
