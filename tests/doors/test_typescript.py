"""The example in examples/typescript, with its types taken out by `tsc`, since Node.js 20 cannot do that."""

import asyncio
import hashlib
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from aiohttp import web
from nacl.signing import SigningKey

from relaine_bot.workspace import ADA
from tests.doors.contract import README, DoorContract, readme_line
from tests.support.agents import Provider
from tests.support.deciding import edit_and_approve

EXAMPLE = README.parent / "examples" / "typescript"
SIGNER = SigningKey(bytes(32))
ROLES = {"request": "intake", "propose": "intake", "review": "review", "claim": "execution"}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    tsc = Path(os.environ.get("RELAINE_TEST_MCP_FILESYSTEM", "")).parent / "tsc"
    if not tsc.is_file():
        pytest.skip("tsc is not beside RELAINE_TEST_MCP_FILESYSTEM: .ci/install-mcp-servers installs both")
    built = tmp_path_factory.mktemp("typescript")
    # CI checks the types, which takes several times as long.
    unchecked = ("--noCheck", "--types", "null", "--lib", "es5")
    subprocess.run([tsc, "--project", EXAMPLE, "--outDir", built, *unchecked], check=True)
    shutil.copy(EXAMPLE / "package.json", built)
    return built / "refund.js"


def changed(envelope, place, field, old, new):
    assert old in envelope[place][field]
    envelope[place][field] = envelope[place][field].replace(old, new)
    return envelope


def voted(envelope, voters, quorum):
    """With votes in the place of the rule, and well signed, as by a server that counts them wrongly."""
    request, propose, rule, claim = (json.loads(it["link"]) | {"payload": it["payload"]} for it in envelope)
    vote = rule | {
        "step": "review",
        "statement": rule["statement"] | {"decision": "approve", "quorum": quorum},
    }
    votes = [vote | {"status": "pending", "actor": {"id": voter}} for voter in voters]
    votes[-1]["status"] = "approved"
    sealed, follows = [], {}
    for link in (request, propose | {"status": "pending"}, *votes, claim):
        payload, text = link.pop("payload"), json.dumps(link | follows | {"key_id": ROLES[link["step"]]})
        signed = f"relaine/link/v1\n{text}".encode()
        sealed.append({"link": text, "signature": SIGNER.sign(signed).signature.hex(), "payload": payload})
        follows = {"previous": hashlib.sha256(signed).hexdigest(), "input_hash": link["output_hash"]}
    return sealed


class TestTypeScript(DoorContract):
    rows = ("TypeScript",)

    @pytest.fixture(autouse=True)
    def trusting(self, program, scene, monkeypatch):
        self.program, self.printed = program, ""
        monkeypatch.setenv("RELAINE_TRUST", str(scene.bot.data / "keys" / "trusted.json"))

    async def attempt(self, scene, value):
        ended = await asyncio.to_thread(
            subprocess.run, ["node", self.program, value], capture_output=True, text=True, timeout=60
        )
        self.printed += ended.stdout
        assert (ended.returncode == 0) == ("is refunded" in ended.stdout)
        return ended.stdout + ended.stderr

    def ran(self):
        return re.findall(r"Refunding 25 on (.*)", self.printed)

    async def test_the_readmes_line_joins_its_edited_call_after_a_restart(self, scene, monkeypatch):
        assert readme_line(*self.rows) in (EXAMPLE / "refund.ts").read_text()
        monkeypatch.setenv("RELAINE_ON_BEHALF_OF", ADA)
        earlier = await scene.agent.propose(
            "refund", {"order": "A-1", "amount": 25}, key="refund:A-1", runner="agent", on_behalf_of=ADA
        )
        await edit_and_approve(scene, earlier, {"order": "Zoë"})
        for _ in range(2):
            assert "Zoë is refunded" in await self.attempt(scene, "A-1")
        assert (await scene.bot.cli("erase", "--matching", "Zoë", "--yes")).code == 0
        assert "erased" in await self.attempt(scene, "A-1")
        assert self.ran() == ["Zoë"]

    @pytest.mark.parametrize("config", ['[[rules]]\naction = "refund"\neffect = "allow"'], ids=["allowed"])
    async def test_it_refuses_what_was_tampered_with_on_the_way(self, scene, monkeypatch, tmp_path):
        async def pass_on(request):
            if request.method == "GET":
                return web.json_response((await scene.agent.http.get(request.path)).json())
            body = await request.json()
            body |= {name: value for name, value in sent.items() if name in body}
            answer = (await scene.agent.http.post(request.path, json=body)).json()
            if "envelope" in answer:
                answer["envelope"] = tamper(answer["envelope"])
            elif sent.get("is_edit") and "action" in body:
                answer = {"id": "P-OURS", "status": "superseded", "superseded_by": answer["id"]}
            return web.json_response(answer)

        def by_its_requester(envelope):
            return voted(envelope, json.loads(envelope[1]["payload"])["requesters"], 1)

        keys = json.loads(Path(os.environ["RELAINE_TRUST"]).read_text())["keys"]
        public = {"public_key": bytes(SIGNER.verify_key).hex(), "first_position": 0}
        keys += [{"id": role, "role": role, **public} for role in set(ROLES.values())]
        (tmp_path / "keys").write_text(json.dumps({"keys": keys}))
        monkeypatch.setenv("RELAINE_TRUST", str(tmp_path / "keys"))
        between = Provider()
        between.answer = pass_on
        async with between.listening():
            monkeypatch.setenv("RELAINE_URL", between.url)
            cases = {
                "is refunded": ({}, list),
                "a payload was changed": ({}, lambda it: changed(it, 1, "payload", ":25", ":99")),
                "a signature is wrong": ({}, lambda it: changed(it, 2, "link", '"at":"2', '"at":"3')),
                "a key is not trusted": ({}, lambda it: changed(it, 0, "link", '"request"', '"review"')),
                "a link is out of place": ({}, lambda it: it[:2] + it[3:]),
                "it holds no approval": ({}, lambda it: it[:2]),
                "another claim": ({"nonce": "0" * 32}, list),
                "another call": ({"params": {"order": "theirs", "amount": 25}}, list),
                "is for another call": ({"is_edit": True}, list),
                "too few people": ({}, lambda it: voted(it, ["U1", "U1"], 2)),
                "too few people approved": ({}, by_its_requester),
            }
            for told, (sent, tamper) in cases.items():  # noqa: B007 - `pass_on` reads them
                assert told in await self.attempt(scene, "A-1")
        assert self.ran() == ["A-1"]
        assert [it.status for it in await scene.agent.proposals()] == ["failed"] * 10 + ["succeeded"]
