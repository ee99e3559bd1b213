"""Actions and previews that are commands, run as real programs."""

import asyncio
import json
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from relaine_bot.actions.programs.launching import AT_ONCE
from relaine_bot.actions.protocol import PreviewFailed
from relaine_bot.built_in import parse_rulebook
from relaine_bot.client import RelaineError
from relaine_bot.domain import InvalidParams
from relaine_bot.errors import SettingsError
from relaine_bot.gate import assembly
from relaine_bot.workspace import BEN
from tests.support.agents import SECRET, staged
from tests.support.programs import RULES, ask, came_of, is_free, ran, takes

pytestmark = pytest.mark.sqlite

CONFIG = f"""{RULES}
[actions.restart]
{takes("service")}
usage = "restart {{service}}"
command = ["./restart.sh", "{{service}}"]
env = {{ TOKEN = "${{RENDER_TOKEN}}", DB_PASSWORD = "written-in-the-file" }}
preview = {{ command = ["cat", "{{service}}.state"], show = {{ State = "ActiveState" }} }}
result = {{ Given = "service" }}

[actions.free_script]
{takes("script")}
command = ["./run.sh", "{{script}}"]
env = {{ TOKEN = "${{RENDER_TOKEN}}" }}

[actions.free_brief]
{takes("script")}
command = ["./run.sh", "{{script}}"]
timeout = "1s"

[actions.free_absent]
command = ["./absent.sh"]

[actions.buy]
{takes("script")}
command = ["./run.sh", "{{script}}"]
cost = "2 USD"
subject = ["script"]

[[budgets]]
action = "buy"
limit = "3 USD"
per = "day"
"""


def write_script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


@pytest.fixture
async def scene(idle_bot, monkeypatch, tmp_path):
    write_script(tmp_path / "run.sh", 'eval "$1"')
    write_script(tmp_path / "restart.sh", 'echo "$1" >>restarted; env >inherited; cat')
    (tmp_path / "web 1.state").write_text("ActiveState=failed\nPID=0\n")
    monkeypatch.chdir("/")
    async with staged(idle_bot, monkeypatch, CONFIG) as scene:
        yield scene
        await idle_bot.stop()


def declared(command, more="", folder=Path(), environment=None):
    text = f'[actions.act]\ncommand = {json.dumps(command)}\nparams = {{ required = ["v"] }}\n{more}'
    rulebook = parse_rulebook(text, folder / "relaine.toml", {"PATH": "/usr/bin:/bin"} | (environment or {}))
    return rulebook.action("act")


async def test_the_command_on_the_card_runs_once_approved_with_only_what_it_was_given(scene, tmp_path):
    proposal = await ask(scene, "restart", service="web 1")
    card = await scene.card(proposal)
    assert "./restart.sh 'web 1'" in card.text and "failed" in card.text
    assert not (tmp_path / "restarted").exists()

    done = await scene.approved(proposal)

    assert done.result == {"exit": 0, "lines": ['{"service":"web 1"}'], "result": {"Given": "web 1"}}
    assert (tmp_path / "restarted").read_text() == "web 1\n"
    inherited = dict(line.split("=", 1) for line in (tmp_path / "inherited").read_text().splitlines())
    assert inherited.keys() - {"PWD", "SHLVL", "_"} == {"PATH", "TOKEN", "DB_PASSWORD"}
    assert inherited["TOKEN"] == SECRET
    assert b"written-in-the-file" not in scene.bot.running.gate.ledger.rulebook.meaning


async def test_a_moved_or_failed_preview_and_a_value_like_an_option_run_nothing(scene, tmp_path):
    proposal = await ask(scene, "restart", service="web 1")
    (tmp_path / "web 1.state").write_text("ActiveState=active\n")
    await scene.click(proposal)
    assert (await came_of(scene, proposal)).status == "stale"
    for service, complaint in [("db", "ended with status 1"), ("--all", "service cannot begin with a dash")]:
        with pytest.raises(RelaineError, match=complaint):
            await ask(scene, "restart", service=service)
    assert not (tmp_path / "restarted").exists()


async def test_a_person_asks_in_slack_and_reads_the_failure_as_text(scene, tmp_path):
    write_script(tmp_path / "restart.sh", 'echo "<!channel> no $1 with $DB_PASSWORD" >&2; exit 5')
    card = await scene.bot.propose('restart "web 1"')

    await scene.ws.click(BEN, card, "Approve")

    card = await scene.bot.shows(card, "status 5")
    assert "<!channel> no web 1 with [hidden]" in card.text and "Failed" in card.text


async def test_each_way_to_end_is_told_as_what_it_is(scene, tmp_path):
    failed, killed, late, absent = await asyncio.gather(
        ran(scene, "free_script", script='seq 30; printf "bad key $TOKEN \\377" >&2; exit 3'),
        ran(scene, "free_script", script="echo begun; kill -9 $$"),
        ran(scene, "free_brief", script="trap '' TERM; flock held sleep 600 & echo begun; wait"),
        ran(scene, "free_absent"),
    )

    lines = [*map(str, range(21, 31)), "bad key [hidden] \ufffd"]
    assert (failed.status, failed.result) == ("failed", {"exit": 3, "lines": lines})
    for doubtful in (killed, late):
        assert (doubtful.status, doubtful.result) == ("in_doubt", {"exit": None, "lines": ["begun"]})
    assert "signal" in killed.reason and "error status" in failed.reason
    await scene.ws.until(lambda: is_free(tmp_path / "held"))
    assert absent.result == {"error": "./absent.sh: No such file or directory"}

    write_script(tmp_path / "absent.sh", "true")
    assert (await scene.agent.wait(absent, timeout=20)).status == "succeeded"


async def test_a_flood_of_output_and_a_child_that_keeps_the_pipe_are_bounded(scene, tmp_path):
    flood, line, parent = await asyncio.gather(
        ran(scene, "free_script", script="yes | head -c 20000000; echo last"),
        ran(scene, "free_script", script='yes "$TOKEN" | head -n 9000 | tr -d "\\n"'),
        ran(scene, "free_script", script="exec 9>held; flock 9; sleep 600 & echo left"),
    )

    assert flood.result == {"exit": 0, "lines": [*"y" * 9, "last"]}
    [kept] = line.result["lines"]
    assert len(kept) < 400 and set(kept) <= set("[hidden]…")
    assert (parent.status, parent.result["lines"]) == ("succeeded", ["left"])
    await scene.ws.until(lambda: is_free(tmp_path / "held"))


async def test_slow_commands_hold_up_no_other_action_and_end_when_relaine_stops(scene, tmp_path, monkeypatch):
    monkeypatch.setattr(assembly, "_CALL_GRACE_SECONDS", 0.01)
    (begun := tmp_path / "begun").touch()
    script = "exec 9>held; flock -s 9; sleep 600 & echo >>begun; wait"
    slow = [await ask(scene, "free_script", script=f"{script} # {n}") for n in range(AT_ONCE + 1)]
    await scene.ws.until(lambda: len(begun.read_text()) == AT_ONCE)
    assert (await ran(scene, "free_brief", script="true")).status == "succeeded"

    await scene.bot.stop()

    await scene.ws.until(lambda: is_free(tmp_path / "held"))
    assert sorted(scene.bot.status(it.id) for it in slow) == ["approved", *["executing"] * AT_ONCE]


AWKWARD = [
    "/",
    "..",
    ".",
    "'",
    '"',
    "-",
    "--",
    "\n",
    "\r",
    "\0",
    " ",
    "\\",
    "$(id)",
    "${PATH}",
    "{v}",
    "*",
    "é",
]


@settings(max_examples=30)
@given(st.lists(st.sampled_from([*AWKWARD, "\x85", "\u202e", "a"]), max_size=5).map("".join))
@example("")
@example("-rf")
def test_a_value_arrives_as_the_one_argument_that_the_card_shows_or_is_refused(value):
    action = declared(["sh", "-c", 'printf "%s\\0" "$@" | od -An -v -tx1 -w999', "sh", "{v}", "--to={v}"])
    if value.startswith("-") or "\0" in value:
        with pytest.raises(InvalidParams) as refusal:
            asyncio.run(action.normalise({"v": value}))
        assert list(refusal.value.problems) == ["v"]
        return

    params = asyncio.run(action.normalise({"v": value}))
    outcome = asyncio.run(action.send(SimpleNamespace(params=params, timeout_seconds=30)))

    shown = action.terms(params).destination
    pasted = subprocess.check_output(["bash", "-c", shown], env={"LC_ALL": "C.UTF-8"}, text=True)
    meant = f"{value}\0--to={value}\0".encode()
    assert bytes.fromhex(*outcome.output["lines"]) == bytes.fromhex(pasted) == meant
    assert shown.isprintable()


@pytest.mark.parametrize(
    ("command", "value", "complaint"),
    [
        (["kill", "{v}"], -9, "begin with a dash"),
        (["rm", "{v}-rf"], "", "cannot be empty"),
        (["rm", "{v}"], ["a", "b"], "must be text"),
        (["rm", "{v}"], "é" * 60_000, "too long"),
        (["sudo", "ssh", "web", "restart", "{v}"], "a; reboot", "through ssh"),
    ],
    ids=range(5),
)
async def test_a_value_that_would_not_stay_one_is_refused_under_its_name(command, value, complaint):
    with pytest.raises(InvalidParams) as refusal:
        await declared(command).normalise({"v": value})
    assert complaint in refusal.value.problems["v"]


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ([], "Name a program"),
        (["ls", "{other}"], "not a required parameter"),
        (["./scripts/{v}.sh"], "choose the program"),
        (["sudo", "-u", "app", "env", "A=1", "timeout", "5", "{v}"], "choose the program"),
        (["sudo", "-s", "{v}"], "choose the program"),
        (["sh", "-c", "echo {v}"], "run as code"),
        (["/bin/bash", "-eo", "pipefail", "-lc", "--", "echo {v}"], "run as code"),
        (["docker", "exec", "web", "sh", "-c", "echo {v}"], "run as code"),
        (["su", "app", "-c", "echo {v}"], "run as code"),
        (["python3", "-c", "print({v})"], "run as code"),
        (["perl", "-e", "1;", "-e", "print {v}"], "run as code"),
        (["bash", "{v}"], "run as code"),
        (["ls", "-{v}"], "an option's name"),
    ],
)
def test_a_declaration_that_makes_a_parameter_more_than_a_value_is_a_mistake(command, complaint):
    with pytest.raises(SettingsError, match=complaint):
        declared(command)
    with pytest.raises(SettingsError, match=complaint):
        declared(["true"], f"preview = {{ command = {json.dumps(command)} }}")


@pytest.mark.parametrize(
    "command",
    [
        ["sh", "-c", 'echo "$1"', "sh", "{v}"],
        ["python3", "deploy.py", "-c", "{v}"],
        ["python3", "-m", "deploy", "{v}"],
        ["kubectl", "drain", "node", "{v}"],
        ["sudo", "-u", "{v}", "id"],
    ],
)
def test_a_parameter_beside_code_is_no_mistake(command):
    assert " web" in declared(command).outgoing({"v": "web"})


def test_a_variable_in_an_argument_is_part_of_the_definition_and_one_in_env_is_not():
    def action(**environment):
        return declared(["ping", "${HOST}"], 'env = { KEY = "${KEY}" }', environment=environment)

    first = action(HOST="a.example", KEY="1")
    assert action(HOST="a.example", KEY="2").definition == first.definition
    assert action(HOST="b.example", KEY="1").definition != first.definition
    assert first.outgoing({}) == "ping '${HOST}'"
    with pytest.raises(SettingsError, match=r"uses \$\{KEY\}, which is not set"):
        action(HOST="a.example")


async def test_a_preview_shows_json_or_settings_or_text_and_is_bounded(tmp_path):
    write_script(tmp_path / "run.sh", 'eval "$1"')
    more = 'preview = { command = ["./run.sh", "{v}"] }\nenv = { K = "${KEY}" }'
    action = declared(["true"], more, tmp_path, {"KEY": SECRET})

    assert await action.preview({"v": """echo '{"b": 1, "a": [2]}'"""}) == {"b": 1, "a": [2]}
    assert await action.preview({"v": "echo A=1; echo B=$K"}) == {"A": "1", "B": "[hidden]"}
    assert await action.preview({"v": "echo 1.10"}) == {"Output": "1.10"}
    with pytest.raises(PreviewFailed, match="more than 64 KB"):
        await action.preview({"v": "seq 99999"})
    with pytest.raises(PreviewFailed, match=r"status 4: no \[hidden\]"):
        await action.preview({"v": "echo no $K >&2; exit 4"})


async def test_doctor_names_a_program_that_cannot_be_run(idle_bot, tmp_path):
    write_script(tmp_path / "run.sh", "touch ran")
    (tmp_path / "restart.sh").write_text("Not executable")
    idle_bot.config.write_text(CONFIG.replace("${RENDER_TOKEN}", "x").replace('["cat"', '["no-such-cat"'))

    out = " ".join((await idle_bot.cli("doctor")).out.split())

    assert "no program ./absent.sh" in out and "no program no-such-cat" in out
    assert "no program ./run.sh" not in out and not (tmp_path / "ran").exists()


async def test_a_purchase_whose_command_fails_may_have_been_billed_and_so_counts(scene):
    first = await scene.approved(await ask(scene, "buy", script="echo bought; exit 1"))
    second = await scene.approved(await ask(scene, "buy", script="echo bought"))

    assert (first.reason_code, second.reason_code) == ("command_failed", "over_budget")
