"""The order of keys, the kind of each number and which fields were set: shown, signed and joined."""

import asyncio
import json
import re
from datetime import date
from decimal import Decimal
from uuid import UUID, uuid4

import pytest
import rfc8785
from pydantic import BaseModel, Field
from typing_extensions import TypedDict

from relaine_bot.client import RelaineError, guard
from relaine_bot.evidence.canonical import Label
from relaine_bot.evidence.export_format import Scope
from relaine_bot.evidence.keyring import Keyring
from relaine_bot.gate.asking import agents
from relaine_bot.settings import Settings
from relaine_bot.workspace import BEN, CHLOE
from tests.evidence.test_format import read
from tests.support.agents import CONFIG, staged
from tests.support.deciding import edit_and_approve
from tests.support.forms import initial, opened
from tests.support.history import exported

ID = 2**64 + 1
QUERY = {"sort": {"surname": 1, "age": -1}, "scale": 2.0, "id": ID}


class Patch(BaseModel):
    email: str | None = None
    phone: str | None = None


class Order(BaseModel):
    count: int
    currency: str = "USD"
    id: UUID = Field(default_factory=uuid4)


class Filter(TypedDict):
    name: str


async def export_of(scene, proposal, form):
    return await exported(Settings(**scene.bot.settings), Scope(proposal_id=proposal.id), form)


def read_independently(scene, export):
    return read(export, Keyring(scene.bot.data / "keys").trust)


async def test_a_card_a_form_and_an_export_hold_a_call_as_it_was_given(scene, agent, tmp_path):
    """Promises 2 and 4."""
    proposal = await agent.propose("find", QUERY)
    card = await scene.card(proposal)
    assert f"sort: \n\u2003 surname: 1\n\u2003 age: -1\nscale: 2.0\nid: {ID}\n" in card.text
    form = await opened(scene.bot, BEN, card, "Edit")
    assert [initial(form, name) for name in QUERY] == [json.dumps(value) for value in QUERY.values()]

    await scene.ws.submit(BEN, form, {"sort": '{"age": -1, "surname": 1}', "scale": "2", "id": str(ID + 2)})
    edited = await agent.wait(proposal.id, timeout=0)
    assert list(edited.changes) == list(QUERY) and (await agent.propose("find", QUERY)).id == edited.id
    await scene.click(edited, user=CHLOE)
    ran = json.dumps({"sort": {"age": -1, "surname": 1}, "scale": 2, "id": ID + 2})
    for _ in ("run", "replayed"):
        assert json.dumps(await agent.run(edited, lambda params: params)) == ran

    export = await export_of(scene, edited, "jsonl")
    assert read_independently(scene, export)[edited.id] == "succeeded"
    with pytest.raises(AssertionError):
        read_independently(scene, export.replace(b'"scale":2,', b'"scale":2.0,'))
    with pytest.raises(RelaineError, match=f"v1 cannot hold {edited.id}"):
        await export_of(scene, edited, "v1")
    assert await scene.bot.faults() == []


@pytest.mark.sqlite
async def test_what_rfc_8785_keeps_whole_is_still_signed_in_that_form(scene, agent):
    task = await scene.approved(await agent.propose("create_task", {"title": "Cut", "priority": "high"}))
    clip = await scene.approved(await agent.propose("render_clip", {"clip": "intro", "speed": 1e-7}))
    for proposal in (task, clip):
        export = await export_of(scene, proposal, "jsonl")
        assert read_independently(scene, export) == {proposal.id: "succeeded"}
        for line in export.splitlines()[1:-1]:
            assert b',"payload":%b,' % rfc8785.dumps(json.loads(line)["payload"]) in line


@pytest.mark.sqlite
async def test_another_spelling_is_another_call_but_no_way_around_a_rule_or_a_repeat(idle_bot, monkeypatch):
    """Promises 2 and 6."""
    rule = '[[rules]]\naction = "read_odd"\nwhen = "params.n % 2 == 0"\neffect = "allow"\n[[rules]]'
    async with staged(idle_bot, monkeypatch, CONFIG.replace("[[rules]]", rule, 1)) as scene:
        spellings = [{"by": {"a": 2, "b": 1}}, {"by": {"b": 1, "a": 2}}, {"by": {"a": 2.0, "b": 1}}]
        made = [await scene.agent.propose("find", params) for params in spellings * 2]
        assert made[:3] == made[3:] and len({proposal.id for proposal in made}) == 3

        assert (await scene.agent.propose("read_odd", {"n": 2.0})).status == "approved"
        clips = [await scene.agent.propose("render_locally", {"clip": params}) for params in spellings]
        assert len({proposal.subject for proposal in clips}) == 1


@pytest.mark.sqlite
async def test_a_client_that_might_round_a_number_is_refused_its_claim_and_spends_nothing(scene, agent):
    proposal = await agent.propose("read_it", {"id": ID})
    path, body = f"proposals/{proposal.id}/claim", {"fingerprint": proposal.fingerprint}
    agent.http.headers["Relaine-Format"] = "v2"
    refused = await agent.post(path, body)
    assert refused.status_code == 422 and "Relaine-Exact: true" in refused.json()["detail"]

    async def claim(params):
        return await agent.http.post(
            f"/v1/{path}", json=body | {"params": params}, headers={"Relaine-Exact": "true"}
        )

    assert (await claim({"id": ID - 1})).json()["code"] == "other_call"
    assert (await claim({"id": ID})).json()["params"] == {"id": ID}


@pytest.mark.sqlite
async def test_fields_that_were_not_set_are_shown_as_such_and_stay_so_through_an_edit(scene):
    """Promise 2."""

    @guard
    async def update(patch: Patch, order: Order):
        return patch.model_dump(exclude_unset=True), order.model_dump(exclude_unset=True), order.id

    order = Order(count=1)
    call = asyncio.create_task(update(Patch(email="a@b.example"), order))
    [proposal] = await scene.waiting()
    shown = {"count": 1, "currency": "USD", "id": str(order.id)}
    assert proposal.params == {
        "patch": {"email": "a@b.example"},
        "order": shown,
        "$not_set": ["order.currency", "order.id"],
    }

    edit = {"patch": '{"email": "c@d.example"}', "order": json.dumps(shown | {"currency": "EUR"})}
    await edit_and_approve(scene, proposal, edit)
    assert await call == ({"email": "c@d.example"}, {"count": 1, "currency": "EUR"}, order.id)
    captions = re.findall("<dt.*?</dt>", (await export_of(scene, proposal, "html")).decode())
    assert "<dt>Left at their defaults by the agent</dt>" in captions and "not_set" not in "".join(captions)


@pytest.mark.sqlite
async def test_what_the_first_release_proposed_is_joined_with_and_without_its_key(scene, agent, monkeypatch):
    """Promise 3. That release sorted keys, wrote 2.0 as 2, set every field, and hashed RFC 8785 alone."""

    def as_released(agent, identity, key):
        keyed = key and {
            "key": Label.CALL.of({"agent": agent.name, "key": key.text}),
            "content": Label.CALL.of(key.content),
        }
        return {"call": Label.CALL.of(identity | {"agent": agent.name})} | (keyed or {})

    @guard(key=lambda scale, patch: "k")
    async def read_user(scale: float, patch: Patch):
        return scale, patch.email

    with monkeypatch.context() as patch:
        patch.setattr(agents, "_statement", as_released)
        params = {"patch": {"email": "a", "phone": None}, "scale": 2}
        keyed = await agent.propose("read_user", params, key="read_user:k", runner="agent")
        unkeyed = await agent.propose("find", {"age": 2, "surname": 1})

    assert await read_user(2.0, Patch(email="a")) == (2.0, "a") and scene.bot.status(keyed.id) == "succeeded"
    assert (await agent.propose("find", {"surname": 1, "age": 2.0})).id == unkeyed.id
    assert scene.count("proposals") == 2


@pytest.mark.sqlite
async def test_an_argument_of_another_type_is_built_by_its_annotation_and_nothing_unseen_gets_through(scene):
    @guard
    async def read_it(count: int, days: list[date], price: Decimal, patch: Patch, ids: list[int], by: Filter):
        got.extend([count, days, price, patch, ids, by])

    got, unseen = [], {"name": "a", "extra": object()}
    await read_it("12", ["2031-01-02"], 3, {"email": "a"}, {7: "seven"}.keys(), unseen)
    assert repr(got) == repr([12, [date(2031, 1, 2)], Decimal(3), Patch(email="a"), [7], {"name": "a"}])
    assert got[3].model_fields_set == {"email"}


@pytest.mark.sqlite
async def test_a_schema_that_admits_no_other_parameter_admits_the_list_of_unset_fields(idle_bot, monkeypatch):
    declared = "[actions.read_order]\nparams = { additionalProperties = false, properties.order = {} }\n"

    @guard
    async def read_order(order: Order):
        return order.model_dump(exclude_unset=True)

    async with staged(idle_bot, monkeypatch, CONFIG + declared) as scene:
        assert await read_order(Order(count=1)) == {"count": 1}
        with pytest.raises(RelaineError, match="not_set"):
            await scene.agent.propose("read_order", {"order": {}, "$not_set": {"anything": "else"}})
