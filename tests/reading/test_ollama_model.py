"""Each way that the model can fail has its own answer, and none repeats what the server said."""

import json
import socket
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from relaine_bot.domain.reading import Setback
from relaine_bot.errors import RelaineError
from relaine_bot.reading import OllamaModel, Progress
from relaine_bot.tasks import grammar
from relaine_bot.tasks.types import CREATE_TASK

REQUEST = "someone should fix the printer"
DRAFT = {"action": "create_task", "params": {"title": "fix the printer"}, "rationale": "Names work."}


@pytest.mark.parametrize(
    ("fault", "setback", "chats"),
    [
        ("malformed", Setback.REPLY_MALFORMED, 2),
        ("cut", Setback.REPLY_CUT, 1),
        ("missing", Setback.MODEL_MISSING, 0),
        ("error", Setback.MODEL_ERROR, 1),
        ("busy", Setback.MODEL_BUSY, 1),
    ],
)
async def test_fault(readers, faulty_ollama, context, fault, setback, chats):
    faulty_ollama.fault = fault
    reading = await readers.ask_model(REQUEST, context)
    assert (reading.outcome, reading.setback, reading.action) == ("error", setback, None)
    assert "private" not in reading.message
    assert len(faulty_ollama.chats) == chats


async def test_slow_model_meets_the_deadline(faulty_ollama, context):
    faulty_ollama.fault = "slow"
    model = OllamaModel(host=faulty_ollama.host, name=faulty_ollama.name, timeout_seconds=0.1)
    reading = await grammar.readers([CREATE_TASK], model).ask_model(REQUEST, context)
    await model.close()
    assert reading.setback is Setback.MODEL_TIMEOUT


async def test_server_down(context):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        model = OllamaModel(host=f"http://ana:hunter2@127.0.0.1:{deaf.getsockname()[1]}", name="any")
        readers = grammar.readers([CREATE_TASK], model)
        await readers.warm()
        reading = await readers.ask_model(REQUEST, context)
        assert await model.availability() == "unreachable"
        await model.close()
    assert reading.setback is Setback.MODEL_UNREACHABLE
    assert "hunter2" not in reading.message


@pytest.mark.parametrize(
    "bad",
    [
        "[]",
        {**DRAFT, "action": "delete_everything"},
        {**DRAFT, "approved": True},
        {**DRAFT, "params": {"title": "fix the printer", "approved": True}},
        {**DRAFT, "rationale": " "},
    ],
)
async def test_malformed_reply_is_asked_for_again(readers, faulty_ollama, context, bad):
    faulty_ollama.replies = [bad, DRAFT]
    reading = await readers.ask_model(REQUEST, context)
    assert reading.params == DRAFT["params"]
    first, second = (chat["options"]["temperature"] for chat in faulty_ollama.chats)
    assert first == 0 < second


@pytest.mark.parametrize(
    ("can", "family", "think"),
    [("thinking", "gptoss", "low"), ("thinking", "qwen3", True), ("completion", "llama", None)],
)
async def test_only_a_thinking_model_is_told_to_think(readers, faulty_ollama, context, can, family, think):
    faulty_ollama.capabilities, faulty_ollama.family = [can], family
    await readers.ask_model(REQUEST, context)
    assert faulty_ollama.chats[0].get("think") == think


async def test_a_thinking_model_that_skips_its_thoughts_and_so_the_schema_is_still_read(
    readers, faulty_ollama, context
):
    faulty_ollama.capabilities = ["thinking"]
    faulty_ollama.replies = ["Sure, I can add that.", f"Here it is:\n```json\n{json.dumps(DRAFT)}\n```"]
    assert (await readers.ask_model(REQUEST, context)).params == DRAFT["params"]
    assert ["Think" in chat["messages"][-2]["content"] for chat in faulty_ollama.chats] == [False, True]


async def test_an_action_that_the_schema_left_out_is_not_drafted(readers, faulty_ollama, context):
    faulty_ollama.replies = [DRAFT, DRAFT]
    reading = await readers.ask_model("we made #3 urgent", context)
    assert "create_task" not in json.dumps(faulty_ollama.chats[0]["format"])
    assert reading.setback is Setback.REPLY_MALFORMED


async def test_warming_loads_what_requests_reuse(readers, faulty_ollama, context):
    await readers.warm()
    await readers.ask_model(REQUEST * 100, context)
    warming, asking = faulty_ollama.chats
    assert warming["messages"][:-1] == asking["messages"][:-1]
    assert warming["options"]["num_ctx"] == asking["options"]["num_ctx"]


async def test_a_name_with_no_tag_means_latest(faulty_ollama):
    model = OllamaModel(host=faulty_ollama.host, name="scripted")
    assert await model.availability() == "ready"
    await model.close()


async def test_download_sums_its_layers(model, faulty_ollama):
    faulty_ollama.fault = "missing"
    faulty_ollama.download = [
        {"status": "pulling", "digest": "a", "total": 100, "completed": 100},
        {"status": "pulling", "digest": "b", "total": 50},
        {"status": "pulling", "digest": "b", "total": 50, "completed": 50},
        {"status": "success"},
    ]
    assert await model.availability() == "missing"
    steps = [step async for step in model.pull()]
    assert steps[1::2] == [Progress("pulling", 100, 150), Progress("success", 150, 150)]


@pytest.mark.parametrize("last", [{"error": "no space left"}, {"status": "pulling"}])
async def test_unfinished_download_is_an_error(model, faulty_ollama, last):
    faulty_ollama.download = [{"status": "pulling manifest"}, last]
    with pytest.raises(RelaineError, match="could not download"):
        [step async for step in model.pull()]


def test_no_client_is_admitted_that_lacks_logprobs_or_close():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    [ollama] = (need for need in map(Requirement, project["dependencies"]) if need.name == "ollama")
    assert not list(ollama.specifier.filter(["0.6.0", "0.6.1"]))


def test_importing_leaves_dateparser_unloaded():
    check = "import sys, relaine_bot.reading; sys.exit('dateparser' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
