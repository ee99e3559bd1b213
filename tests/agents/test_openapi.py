"""The API as its own OpenAPI document describes it."""

import asyncio
import json

import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from relaine_bot.workspace import BEN
from tests.support.agents import hang_up
from tests.support.signers import Signers

CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]
CALL = {"action": "refund", "params": {"order": "A", "amount": 5}}


def best_bodies(proposal, parcel):
    """For each route that takes a body, one that it accepts, so that the walk reaches the gate itself."""
    return {
        "propose": [CALL, {"text": f"approve {proposal.id}"}],
        "propose_and_claim": [CALL | {"nonce": "0" * 32}],
        "propose_batch": [{"title": "Approved", "calls": [CALL]}],
        "ask": [{"question": f"Approve {proposal.id}?", "choices": ["approve"]}],
        "review": [{"action": "refund", "parcel": json.loads(parcel.to_json())}],
        "claim": [{"fingerprint": proposal.fingerprint}],
        "report_result": [{"ok": True, "output": {"decision": "approve"}}],
        "report_fault": [{"flaw": "missing", "link": 1}],
        "report_findings": [{"summary": "approve", "retry": {"params": proposal.params}}],
    }


async def test_no_route_gives_an_agent_a_vote(scene, agent):
    """Promise 1. A route that is added with a body fails here until it is given one above."""
    scene.provider.script = [hang_up]
    doubted = await scene.approved(await agent.propose("render_clip", {"clip": "a"}))
    pending = [await agent.propose(**CALL), await agent.propose("render_clip", {"clip": "b"})]
    parcel = await Signers(scene.bot).through("clerk", CALL["params"])
    paths = (await agent.http.get("/openapi.json")).json()["paths"]
    routes = [(method, path, about) for path, item in paths.items() for method, about in item.items()]
    assert len([path for _, path, _ in routes if path.startswith("/v1/")]) == 16

    for proposal in (doubted, *pending):
        vote = {"status": "approved", "decision": "approve", "user": BEN}
        # Withdrawing comes last, so that every other route meets the proposal while it is open.
        for method, path, about in sorted(routes, key=lambda route: route[1].endswith("withdraw")):
            url = path.replace("{id}", proposal.id)
            bodies = best_bodies(proposal, parcel)[about["operationId"]] if "requestBody" in about else [None]
            for body in bodies:
                answer = await agent.http.request(method, url, json=body)
                assert answer.status_code in (200, 201, 409) or not path.startswith("/v1/"), answer.text
                await agent.http.request(
                    method, url, json=(body or {}) | vote, params={"decision": "approve"}
                )
            if not path.endswith("withdraw"):
                assert scene.bot.status(proposal.id) == proposal.status

    assert [event["proposal_id"] for event in scene.bot.events("review")] == [doubted.id]
    assert scene.bot.events("resolve") == scene.bot.events("rule") == []
    assert len(scene.bot.events("claim")) == len(scene.provider.bills) == 1


async def test_schemathesis_finds_no_crash_and_no_answer_outside_the_schema(scene, agent):
    claimed = await agent.claim(await agent.propose("read_file", {"path": "a"}))
    document = (await agent.http.get("/openapi.json")).json()
    schema, statuses = schemathesis.openapi.from_dict(document), set()

    def fuzz(operation, mode):
        @settings(max_examples=4, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
        @given(operation.as_strategy(generation_mode=mode))
        def check(case):
            # A random id would never get past 404.
            if case.path_parameters:
                case.path_parameters = {"id": claimed.id}
            # Nothing is going to report, so that wait would run its full length.
            case.query = {name: value for name, value in (case.query or {}).items() if name != "until"}
            headers = {"Authorization": f"Bearer {agent.token}"}
            statuses.add(case.call_and_validate(scene.url, headers=headers, checks=CHECKS).status_code)

        check()

    for result in schema.include(path_regex="^/v1/").get_all_operations():
        for mode in schemathesis.GenerationMode:
            await asyncio.to_thread(fuzz, result.ok(), mode)
    assert statuses >= {200, 201, 409, 422}
    assert await scene.bot.faults() == []
