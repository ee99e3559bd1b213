"""A short history with every step and event of the first format, through a rotation and a restore."""

import asyncio
import shutil
import socket
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from io import BytesIO
from pathlib import Path

from relaine_bot.built_in import KEEPERS
from relaine_bot.cli.backups import back_up, restore
from relaine_bot.domain.payloads import Remark
from relaine_bot.domain.refusals import Refused
from relaine_bot.evidence.export_format import Scope
from relaine_bot.evidence.keyring import Keyring
from relaine_bot.evidence.links import Actor
from relaine_bot.gate.asking.agents import Call
from relaine_bot.gate.clicks import Click
from relaine_bot.gate.deciding.votes import Votes
from relaine_bot.installation import connector, open_for_reading
from relaine_bot.operations.exporting import Exports
from relaine_bot.operations.rotation import rotate_keys
from relaine_bot.operations.verification import StoreCheck
from relaine_bot.settings import Settings
from relaine_bot.slack.manifest import manifest
from relaine_bot.store.reading import connected
from relaine_bot.workspace import ADA, APPROVALS, BEN, CHLOE, DEV, GUEST, Workspace
from tests.support.bot import Bot, id_of

WHOLE = Scope()
CONFIG = f"""
[workspace]
approvals_channel = "#approvals"
audit_channel = "#relaine-audit"
auditors = ["@compliance"]

[actions.render_clip]
description = "Render one video clip"
params.type = "object"
params.properties = {{ clip.type = "string", prompt.type = "string" }}
cost = "0.90 USD"
subject = ["clip"]

[[rules]]
action = "render_clip"
approvers = ["{BEN}", "{CHLOE}"]
quorum = 2
expires_after = "1h"

[[rules]]
action = "look_up"
effect = "allow"

[[rules]]
action = "send_mail"
approvers = ["{BEN}"]
expires_after = "1h"
remind_after = "10m"
escalate_after = "20m"
escalate_to = ["{DEV}"]
"""


class Stage:
    """People and an agent, acting on a running bot's gate directly."""

    def __init__(self, bot, agent):
        self.bot, self.agent, self.gate = bot, agent, bot.running.gate
        self.review = Votes(self.gate.ledger, self.gate.access, self.gate.clicks)

    @classmethod
    async def set(cls, bot):
        tokens = bot.running.gate.tokens
        if not await tokens.named("studio"):
            await tokens.add("studio", owner=ADA)
        return cls(bot, await tokens.named("studio"))

    async def call(self, action, **params):
        [proposal] = await self.gate.agent_requests.propose(
            self.agent, [Call(action, params, "Needed.")], None
        )
        return proposal

    async def approve(self, proposal, *users):
        for user in users:
            await self.review.vote(click(user, proposal.reference), "approve")

    async def claim(self, proposal):
        await self.gate.agent_runs.claim(self.agent, proposal.id, proposal.fingerprint)

    async def run(self, proposal, ok=True):
        await self.claim(proposal)
        await self.gate.agent_runs.report(self.agent, proposal.id, ok=ok, output={"frames": 24.5})

    async def task(self, text):
        proposal = await self.gate.ledger.get(id_of(await self.bot.propose(text)))
        await self.approve(proposal, BEN)
        await self.reaches(proposal, "succeeded")
        return proposal

    async def reaches(self, proposal, status):
        await self.bot.ws.until(lambda: self.bot.status(proposal.id) == status)


def click(user, reference):
    return Click(Actor(kind="person", id=user, team="T0EXAMPLE"), reference)


async def rotate(settings):
    async with connected(connector(settings)) as connection:
        return await rotate_keys(settings.keys_dir, connection, datetime.now(UTC))


async def exported(settings, scope=WHOLE, form="jsonl"):
    file = BytesIO()
    async with open_for_reading(settings) as (database, keyring):
        await Exports(database, keyring).write(file, scope, form)
    return file.getvalue()


async def faults_in(settings):
    async with open_for_reading(settings) as (database, keyring), database.read() as tables:
        kept = keyring.head_file.read().tip
        return (await StoreCheck(tables, keyring.trust, KEEPERS, kept=kept).everything()).faults


@dataclass
class History:
    folder: Path
    # Proposals' ids, by the part that each plays.
    ids: dict = field(default_factory=dict)
    # Signed heads: one from before the rotation, one that the restore lost, and the last.
    heads: dict = field(default_factory=dict)
    first_trust: object = None

    def copy_to(self, folder):
        shutil.copytree(self.folder / "data", folder / "data")
        return Settings(data_dir=folder / "data")


async def make_history(folder, monkeypatch, finale=None):
    """Leaves `folder/data` and `folder/test.toml`. `finale` is given the stage before the bot stops."""
    history = History(folder)
    with socket.socket() as no_model:
        no_model.bind(("127.0.0.1", 0))
        async with Workspace(manifest()) as ws:
            bot = Bot(ws, folder, ollama_host=f"http://127.0.0.1:{no_model.getsockname()[1]}")
            bot.config.write_text(CONFIG)
            monkeypatch.setenv("RELAINE_DATA_DIR", str(bot.data))
            try:
                await _live_through(bot, history, finale)
            finally:
                await bot.stop()
    return history


async def _live_through(bot, history, finale):
    async def note(name):
        history.heads[name] = Keyring(bot.data / "keys").head_file.read()

    # The clock only ever moves forward, and ends at the present.
    bot.ahead = timedelta(hours=-3)
    await bot.start()
    stage, made = await Stage.set(bot), {}
    made["expired"] = await _left_to_expire(stage)
    made["created"] = await stage.task('add "Renouveler le certificat d’été"')
    await note("early")
    made["interrupted"] = await stage.call("look_up", name="Interrupted")
    history.first_trust = Keyring(bot.data / "keys").trust
    await back_up(history.folder / "backup.db", demo=False)
    await stage.run(made["interrupted"])
    await note("lost")
    await bot.stop()
    await restore(history.folder / "backup.db", demo=False)
    await rotate(Settings(**bot.settings))

    await bot.restart()
    stage = await Stage.set(bot)
    made["updated"] = await stage.task('rename #1 to "=Renew <b>it</b>"')
    await bot.ws.command(ADA, APPROVALS, "done #99")
    await bot.ws.until(lambda: bot.events("decline"))
    await _agents_day(stage, made)
    if finale:
        await finale(stage)
        # No header vouches for an agent's key, so an auditor's file must list it.
        logged = history.first_trust.with_held(stage.gate.ledger.writer.settings)
        history.first_trust = history.first_trust.holding(logged.agents)
    await bot.stop()
    await note("last")
    history.ids = {name: proposal.id for name, proposal in made.items()}


async def _left_to_expire(stage):
    proposal = await stage.call("send_mail", to="Nobody")
    stage.bot.ahead += timedelta(minutes=30)
    await stage.bot.ws.until(lambda: stage.bot.events("escalation") and stage.bot.events("reminder"))
    stage.bot.ahead = timedelta()
    await stage.reaches(proposal, "expired")
    return proposal


async def _agents_day(stage, made):
    gate, agent = stage.gate, stage.agent
    made["denied"] = await stage.call("drop_tables")
    made["withdrawn"] = await stage.call("send_mail", to="Mistake")
    await gate.agent_requests.withdraw(agent, made["withdrawn"].id)

    made["edited"] = await stage.call("send_mail", to="Everyone")
    editing = click(BEN, made["edited"].reference)
    made["edit"] = await gate.revising.edit(editing, made["edited"], {"to": "Finance"}, "Fewer people.")
    made["rejected"] = await stage.call("send_mail", to="Press")
    await stage.review.vote(click(BEN, made["rejected"].reference), "reject", reason="Not before Monday.")

    clips = [
        Call("render_clip", {"clip": name, "prompt": "A slow pan"}, "For the film.")
        for name in ("intro", "end")
    ]
    made["bought"], made["doubted"] = await gate.agent_requests.propose(agent, clips, None, title="Two clips")
    refused = asyncio.gather(stage.approve(made["bought"], GUEST), return_exceptions=True)
    assert isinstance((await refused)[0], Refused)
    for user in (BEN, CHLOE):
        await stage.review.vote_on_batch(click(user, made["bought"].batch_reference), "approve")
    await stage.run(made["bought"])
    await stage.run(made["doubted"], ok=None)
    await stage.review.resolve(click(BEN, made["doubted"].reference), happened=True)
    await gate.agent_requests.inspect(agent, made["bought"].id, Remark(text="The last second flickers."))

    made["approved"] = await stage.call("send_mail", to="Approved, and not yet claimed")
    await stage.approve(made["approved"], BEN)
    made["open"] = await stage.call("render_clip", clip="credits", prompt="White on black")
    await stage.approve(made["open"], BEN)
