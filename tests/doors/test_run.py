"""`relaine run`, as a real process with a real command under it."""

import hashlib
import os
import shlex
import signal
import socket
import sys
from datetime import timedelta

import pytest

from relaine_bot.client.command import Call
from relaine_bot.domain.pauses import Pause
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import OPERATOR
from relaine_bot.gate import pausing
from relaine_bot.gate.running.agents import AgentRuns
from relaine_bot.workspace import BEN, CHLOE
from tests.doors.contract import DoorContract, readme_line
from tests.doors.jobs import Job
from tests.support.deciding import edit_and_approve, fill_in

pytestmark = pytest.mark.sqlite

ROW = "A command, in a shell or CI"
TERRAFORM = '#!/bin/sh\necho "$2" >> ran\n'
# Names each signal that it gets, until SIGUSR1.
LISTENER = """
import signal
heard = {signal.SIGINT, signal.SIGTERM, signal.SIGUSR1}
signal.pthread_sigmask(signal.SIG_BLOCK, heard)
print("ready", flush=True)
while (number := signal.sigwait(heard)) != signal.SIGUSR1:
    print(number.name, flush=True)
"""


class Shell:
    """A folder to run in, with a `terraform` that notes its second argument."""

    def __init__(self, folder):
        self.folder, self.jobs = folder, []

    def start(self, *arguments, **options):
        self.jobs.append(Job(self.folder, ["run", *arguments], **options))
        return self.jobs[-1]

    async def asks(self, scene, *arguments, **options):
        job = self.start(*arguments, **options)
        await job.says("is waiting")
        [proposal] = await scene.waiting()
        return job, proposal

    def ran(self):
        return (self.folder / "ran").read_text().splitlines()


@pytest.fixture
def shell(tmp_path, monkeypatch):
    shell = Shell(tmp_path.resolve() / "project")
    shell.folder.mkdir()
    (shell.folder / "ran").touch()
    (shell.folder / "terraform").write_text(TERRAFORM)
    (shell.folder / "terraform").chmod(0o755)
    monkeypatch.setenv("PATH", f"{shell.folder}:{os.environ['PATH']}")
    yield shell
    for job in shell.jobs:
        job.kill()


class TestRun(DoorContract):
    rows = (ROW,)

    @pytest.fixture(autouse=True)
    def _shell(self, shell):
        self.shell = shell

    async def attempt(self, scene, value):
        before, line = self.ran(), shlex.split(readme_line(ROW).replace("plan.out", value))
        assert line[:2] == ["relaine", "run"]
        job = self.shell.start(*line[2:])
        assert await job.status() == (125 if self.ran() == before else 0)
        return job.err

    def ran(self):
        return self.shell.ran()

    def edit(self, proposal, value):
        return {"command": f"terraform apply '{value}'"}


async def test_the_card_is_exact_and_the_command_has_the_streams_but_not_the_token(scene, shell):
    (shell.folder / "plan.txt").write_bytes("\ufeff+ café\r\n".encode())
    (shell.folder / "plan.out").write_bytes(b"\xff\0")
    words = ["sh", "-c", 'cat; echo "$0|$RELAINE_TOKEN"; exit 3', "it's $HOME *", "a = 'b'"]
    options = ("--action", "deploy", "--why", "Release 7", "--show", "plan.txt", "--pin", "plan.out")
    job, proposal = await shell.asks(scene, *options, *words, stdin="yes\n")
    assert (proposal.action, proposal.rationale) == ("deploy", "Release 7")
    assert proposal.params == {
        "command": shlex.join(words[:-1]) + """ "a = 'b'\"""",
        "folder": str(shell.folder),
        "host": socket.gethostname(),
        "files": {"plan.txt": "\ufeff+ café\r\n"},
        "sha256": {"plan.out": hashlib.sha256(b"\xff\0").hexdigest()},
    }
    card = await scene.card(proposal)
    assert "+ café" in card.text
    assert "carries out the action deploy. It is the agent's own" in card.text
    await scene.click(proposal)
    assert (await job.status(), job.out) == (3, "yes\nit's $HOME *|\n")
    ended = await scene.agent.get(proposal)
    assert (ended.status, ended.result) == ("failed", {"exit": 3})
    await scene.bot.shows(card, "The command exited with status 3.")


async def test_what_cannot_run_or_be_shown_is_refused_before_anyone_is_asked(scene, shell):
    (shell.folder / "latin").write_bytes(b"caf\xe9")
    (shell.folder / "huge").write_text("x" * 200_000)
    (shell.folder / "secrets").write_text(f"RELAINE_TOKEN={scene.agent.token}")
    os.mkfifo(shell.folder / "pipe")
    for arguments, why in (
        (["terrafrom"], "terrafrom was not found"),
        (["terraform", os.fsdecode(b"caf\xe9")], r"caf\xe9' is not UTF-8"),
        (["--show", "latin", "terraform"], "latin is not UTF-8"),
        (["--show", "huge", "terraform"], "huge is over 150,000 bytes"),
        (["--show", "secrets", "terraform"], "would show RELAINE_TOKEN"),
        (["--pin", "pipe", "terraform"], "pipe is not a regular file"),
        (["--pin", "absent", "terraform"], "absent cannot be read"),
    ):
        job = shell.start(*arguments)
        assert (await job.status(), job.out) == (125, "") and why in job.err
    assert await shell.start("--shwo", "latin", "terraform").status() == 125
    assert (shell.ran(), scene.count("proposals")) == ([], 0)


async def test_a_file_that_has_changed_stops_it_and_the_result_says_so(scene, shell):
    for option in ("--show", "--pin"):
        (shell.folder / "plan").write_text("add 1\n")
        job, proposal = await shell.asks(scene, option, "plan", "terraform", "apply", "plan")
        card = await scene.card(proposal)
        (shell.folder / "plan").write_text("destroy 9\n")
        await scene.click(proposal)
        assert await job.status() == 125 and "plan changed" in job.err
        ended = await scene.agent.get(proposal)
        assert ended.status == "failed" and "plan changed" in ended.result["error"]
        await scene.bot.shows(card, "It says that nothing ran.")
    assert shell.ran() == []


async def test_an_edit_that_would_mislead_runs_nothing(scene, shell):
    (shell.folder / "plan").write_text("destroy 9")
    for edit, why in (
        ({"command": "terraform apply plan # or not"}, "needs a shell"),
        ({"command": "DRY_RUN=1 terraform apply plan"}, "DRY_RUN=1 was not found"),
    ):
        job, proposal = await shell.asks(scene, "--show", "plan", "terraform", "apply", "plan")
        edited = await edit_and_approve(scene, proposal, edit)
        assert await job.status() == 125 and why in job.err
        assert why in (await scene.agent.get(edited.id)).result["error"]
    assert shell.ran() == []


def test_a_change_to_anything_but_the_command_is_refused(shell):
    call = Call(["terraform", "apply"])
    asked = call.params()
    for edit, why in (
        ({"folder": "/staging"}, "an edit changed folder"),
        ({"host": "staging", "files": {"plan": "add 1"}}, "an edit changed host, files"),
    ):
        with pytest.raises(InvalidInput, match=why):
            call.approved_words(asked, asked | edit)


async def test_edit_offers_only_the_command_and_a_pause_just_before_the_claim_is_sat_out(
    scene, shell, monkeypatch
):
    gate = scene.bot.running.gate

    async def pause_and_claim(*arguments, claim=AgentRuns.claim, **options):
        monkeypatch.setattr(AgentRuns, "claim", claim)
        await pausing.pause(gate.ledger.writer, Pause(), OPERATOR)
        return await claim(*arguments, **options)

    monkeypatch.setattr(AgentRuns, "claim", pause_and_claim)
    job, proposal = await shell.asks(scene, "--pin", "terraform", "terraform", "apply", "old")
    await scene.click(proposal, "Edit")
    form = await scene.ws.until(lambda: scene.ws.modal(BEN))
    assert [it["block_id"] for it in form.blocks if it["type"] == "input"] == ["command", "form:why"]
    await scene.ws.submit(BEN, form, {"command": "terraform apply new"})
    await scene.click(await scene.agent.wait(proposal.id, timeout=0), user=CHLOE)

    await job.says("is waiting. An operator has paused")
    await pausing.resume(gate.ledger.writer, None, OPERATOR)
    assert (await job.status(), shell.ran()) == (0, ["new"])


async def test_jobs_share_an_open_card_and_run_it_once_and_a_later_one_asks_again(scene, shell):
    line = ("terraform", "apply", "plan")
    killed, proposal = await shell.asks(scene, *line)
    killed.kill()
    jobs = [(await shell.asks(scene, *line))[0] for _ in range(2)]
    assert scene.count("proposals") == 1
    await scene.click(proposal)
    assert sorted([await job.status() for job in jobs]) == [0, 125]
    assert "Another job" in jobs[0].err + jobs[1].err

    later, again = await shell.asks(scene, *line)
    assert again.id != proposal.id
    await fill_in(scene, again, "Edit", {"command": "terraform apply other"})
    edited = await scene.agent.wait(again.id, timeout=0)
    os.kill(later.pid, signal.SIGTERM)
    assert (await later.status(), scene.bot.status(edited.id), shell.ran()) == (125, "withdrawn", ["plan"])


async def test_a_run_that_outlasts_its_limit_is_not_stopped_or_repeated_and_settles_the_doubt(scene, shell):
    line = ("--timeout", "60", "sh", "-c", "echo begun; exec sleep 60")
    job, proposal = await shell.asks(scene, *line)
    await scene.click(proposal)
    await job.says("begun")
    second = shell.start(*line)
    assert await second.status() == 125 and "Another job has claimed" in second.err
    scene.bot.ahead += timedelta(minutes=5)
    assert (await scene.agent.wait(proposal.id, timeout=20)).status == "in_doubt"
    third = shell.start(*line)
    assert await third.status() == 125 and "in doubt" in third.err

    os.kill(job.pid, signal.SIGHUP)
    assert await job.status() == 129
    ended = await scene.agent.get(proposal)
    assert (ended.status, ended.result) == ("failed", {"exit": 129, "signal": 1})


async def test_each_signal_reaches_the_command_once_whoever_it_was_sent_to(scene, shell):
    keyboard, terminal = os.openpty()
    line = (sys.executable, "-I", "-S", "-c", LISTENER)
    job, proposal = await shell.asks(scene, *line, terminal=os.ttyname(terminal))
    await scene.click(proposal)
    await job.says("ready")
    os.write(keyboard, b"\x03")
    await job.says("SIGINT")
    os.killpg(job.pid, signal.SIGTERM)
    await job.says("SIGTERM")
    os.kill(job.pid, signal.SIGUSR1)
    assert (await job.status(), job.out.split()) == (0, ["ready", "SIGINT", "SIGTERM"])
    os.close(keyboard)
    os.close(terminal)
