"""What the API turns away, and that each refusal is a problem, is recorded and changes nothing."""

import asyncio
import json

import pytest

from relaine_bot.api.admission import Rate
from relaine_bot.client import Refused
from relaine_bot.workspace import DEV
from tests.support.agents import staged

CALL = {"action": "read_file", "params": {"path": "notes.txt"}}


def problem(response, status):
    assert (response.status_code, response.headers["Content-Type"]) == (status, "application/problem+json")
    found = response.json()
    assert found["status"] == status and found["type"].endswith(found["code"]) and found["title"]
    return found["detail"]


def with_value(text):
    return f'{{"action": "read_file", "params": {{"amount": {text}}}}}'.encode()


BAD_BODIES = [
    (with_value("NaN"), 422, "params.amount is nan"),
    (with_value("-Infinity"), 422, "params.amount is -inf"),
    (with_value("1e999"), 422, "params.amount is inf"),
    (with_value(10**300), 422, "params.amount has more than 300 digits"),
    (with_value("-" + "9" * 5000), 422, "params.amount has more than 300 digits"),
    (with_value(r'["\ud800"]'), 422, "params.amount[0] holds half of a Unicode character"),
    (with_value(r'{"\ud800": 1, "\ud800": 2}'), 422, r'"\u{D800}" is a duplicate'),
    (with_value('1, "\\u0061mount": 900'), 422, '"amount" is a duplicate'),
    (with_value("[" * 31 + "]" * 31), 422, "nested too deeply"),
    (with_value("[" * 100_000 + "]" * 100_000), 422, "nested too deeply"),
    (with_value('"' + "x" * 256 * 1024 + '"'), 413, "at most 262,144 bytes"),
    (with_value("“ten”"), 400, "curly quote"),
    (b'{"text": "caf\xe9"}', 400, "not UTF-8"),
    (b"[]", 422, "must be a JSON object"),
    (b"", 422, "The body: Field required"),
    (b'{"text": " "}', 422, "text: It is blank"),
    (b'{"text": "hello", "action": "refund"}', 422, "action: Extra inputs"),
    (b'{"action": "refund", "approved": true}', 422, "approved: Extra inputs"),
    (b'{"action": "<!channel>"}', 422, "action: String should match"),
    (b'{"action": "refund", "params": {"order": "A", "amount": "5"}}', 422, "The amount is not valid"),
    (b'{"action": "buy", "cost": "0,90 EUR", "subject": "x"}', 422, "cost: Write an amount"),
    (b'{"action": "buy", "cost": "1 USD"}', 422, "A cost and a subject go together"),
    (b'{"action": "render_clip", "cost": "0 USD", "subject": "x"}', 422, "The operator sets the terms"),
    (json.dumps({"action": "mail", "params": {"to": "x" * 200_000}}).encode(), 422, "too large to show"),
]


async def test_a_bad_body_is_refused_by_name_and_recorded(scene, agent):
    """Promises 5 and 7."""
    for body, status, cause in BAD_BODIES:
        assert cause in problem(await agent.post("proposals", content=body), status), body[:80]
    too_many = await agent.post("batches", {"title": "Many", "calls": [CALL] * 51})
    assert "at most 50" in problem(too_many, 422)

    assert len(scene.bot.refusals()) == len(BAD_BODIES) + 1
    assert scene.count("proposals") == 0


async def test_a_body_is_read_the_same_however_it_was_saved_and_up_to_each_limit(agent):
    text = json.dumps({"action": "read_file", "params": {"path": "café"}}, ensure_ascii=False, indent=2)
    bodies = [text.encode(), text.replace("\n", "\r\n").encode("utf-8-sig"), text.encode("utf-16")]
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    answers = [(await agent.http.post("/v1/proposals", content=body, headers=form)).json() for body in bodies]
    assert {(answer["id"], answer["params"]["path"]) for answer in answers} == {(answers[0]["id"], "café")}

    padding = 256 * 1024 - len(with_value('""'))
    for value in (2**53 - 1, "[" * 30 + "]" * 30, '"' + "x" * padding + '"'):
        answer = await agent.post("proposals", content=with_value(value))
        assert answer.json()["params"] == {"amount": json.loads(str(value))}
        assert (await agent.claim(await agent.get(answer.json()["id"]))).status == "executing"


async def test_a_long_body_is_refused_before_its_end_arrives(scene, agent):
    chunk = b"10000\r\n" + b" " * 0x10000 + b"\r\n"
    for header, start in (("Content-Length: 5000000000", b"{"), ("Transfer-Encoding: chunked", chunk * 5)):
        reader, writer = await asyncio.open_connection("127.0.0.1", scene.bot.running.port)
        head = f"POST /v1/proposals HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {agent.token}\r\n{header}"
        writer.write(f"{head}\r\n\r\n".encode() + start)
        assert b" 413 " in await asyncio.wait_for(reader.readline(), 10)
        writer.close()


async def test_a_stranger_learns_nothing_and_a_flood_of_them_is_one_event(scene, agent):
    events = scene.count("audit_events")
    for header in ("", "Bearer", "Bearer rln_guess", f"Basic {agent.token}", "Bearer é".encode()):
        refused = await agent.http.post("/v1/proposals", content=b"{", headers={"Authorization": header})
        assert "relaine agent add" in problem(refused, 401)
        assert refused.headers["WWW-Authenticate"] == "Bearer"
    problem(await agent.http.get("/v1/nothing"), 404)
    wrong_method = await agent.http.delete("/v1/proposals")
    assert problem(wrong_method, 405) and wrong_method.headers["Allow"] == "GET, POST"
    assert scene.count("audit_events") == events + 1 and scene.bot.refusals() == ["unknown_token"]


async def test_strangers_do_not_hide_the_use_of_a_revoked_token_and_no_token_is_kept(scene, agent, capsys):
    await scene.bot.running.gate.tokens.revoke("video")
    answers = {
        problem(await agent.http.get("/v1/proposals", headers={"Authorization": f"Bearer {token}"}), 401)
        for token in ("rln_guess", agent.token) * 3
    }
    recorded = [(event["actor"], event["reason"]) for event in scene.bot.events("refusal")]
    assert recorded == [("system:stranger", "unknown_token"), ("agent:video", "revoked_token")]
    shown = (await scene.bot.ask("audit refused", DEV)).text
    assert len(answers) == 1 and "no known token" in shown
    assert "rln_" not in f"{shown} {scene.bot.events('refusal')} {capsys.readouterr()}"


async def test_a_token_sees_only_its_own_and_asks_only_for_its_actions(scene, agent):
    other = await scene.add_agent("other", ["read_*"])
    mine = await agent.propose("create_task", {"title": "Cut the trailer"}, key="k")
    assert (await scene.approved(mine)).result["task"]["id"] == 1
    theirs = await other.propose(**CALL, key="k")

    unknown = problem(await other.http.get("/v1/proposals/P-00000000"), 404)
    for hidden in (f"proposals/{mine.id}?wait=30", f"audit?proposal_id={mine.id}"):
        assert problem(await other.http.get(f"/v1/{hidden}"), 404) == unknown.replace("P-00000000", mine.id)
    for step, body in (("withdraw", None), ("findings", {"summary": "Bad"}), ("result", {"ok": False})):
        problem(await other.post(f"proposals/{mine.id}/{step}", body), 404)
    assert [proposal.id for proposal in await other.proposals()] == [theirs.id]
    assert (await other.http.get("/v1/tasks")).json() == {"tasks": [], "older": None}
    assert mine.id not in (await other.http.get("/v1/audit")).text
    assert (await agent.http.get("/v1/tasks")).json()["tasks"][0]["title"] == "Cut the trailer"

    assert "only for read_*" in problem(await other.post("proposals", {"action": "refund"}), 403)
    assert (await other.wait(await other.propose_text('add "Sneak in"'))).status == "failed"
    third = await scene.add_agent("third")
    with pytest.raises(Refused, match="no task #1 that you can see"):
        await third.propose("update_task", {"task_id": 1, "status": "done"})


async def test_pages_hold_everything_once(agent):
    made = [(await agent.propose("read_file", {"n": n})).id for n in range(5)]
    for route, field, count in (("proposals", "proposals", 5), ("audit", "events", 15)):
        found, query = [], {"limit": 2}
        while query.get("before", 1):
            page = (await agent.http.get(f"/v1/{route}", params=query)).json()
            found, query["before"] = found + page[field], page["older"]
        ids = [item.get("id") or item["proposal_id"] for item in found]
        assert (len(ids), list(dict.fromkeys(ids))) == (count, made[::-1])
    assert [proposal.id for proposal in await agent.proposals("approved", limit=2)] == made[:2:-1]


async def test_revoking_ends_a_wait_that_had_begun(scene, agent):
    proposal = await agent.propose("send_mail", {"to": "all"})
    waiting = asyncio.create_task(agent.http.get(f"/v1/proposals/{proposal.id}?wait=30"))
    await scene.card(proposal)
    await scene.bot.running.gate.tokens.revoke("video")
    await scene.click(proposal)
    problem(await waiting, 401)


async def test_a_token_written_around_relaine_is_no_token(scene, agent):
    limited = await scene.add_agent("limited", ["read_*"])
    await scene.bot.tamper("UPDATE agents SET record = replace(record, 'read_*', '*')")
    problem(await limited.post("proposals", {"action": "refund"}), 401)


async def test_each_agent_has_a_rate_which_never_holds_back_a_result(idle_bot, monkeypatch):
    async with staged(idle_bot, monkeypatch, agent_requests_per_minute=2) as scene:
        claimed = await scene.agent.claim(await scene.agent.propose(**CALL))
        for _ in range(3):
            refused = await scene.agent.post("proposals", CALL)
            assert "2 requests a minute" in problem(refused, 429)
            assert 1 <= int(refused.headers["Retry-After"]) <= 30
        assert idle_bot.refusals() == ["too_many"]
        assert (await scene.agent.report(claimed, ok=True)).status == "succeeded"
        assert await (await scene.add_agent("other")).proposals() == []


@pytest.mark.parametrize("per_minute", [1, 7, 600, 9973])
def test_a_whole_minute_of_requests_passes_at_once_and_then_refills_evenly(per_minute):
    now = 1234.5
    rate = Rate(per_minute, clock=lambda: now)
    assert not any(rate.take("a") for _ in range(per_minute))
    now += rate.take("a")
    assert now > 1234.5 and rate.take("a") == 0
