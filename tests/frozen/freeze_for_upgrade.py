"""Freezes what the first release allowed and later ones do not. It runs in a checkout of that release:

PYTHONPATH=. python PATH/TO/freeze_for_upgrade.py
"""

import asyncio
import json
import shutil
import socket
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from relaine_bot.gate.agent_requests import Call

from relaine_bot.actions.undeclared import Stated
from relaine_bot.domain.money import Money
from relaine_bot.domain.refusals import Refused
from relaine_bot.slack.manifest import manifest
from relaine_bot.workspace import ADA, BEN, CHLOE, DEV, GUEST, Workspace
from tests.frozen.freeze import WARNING
from tests.support.bot import Bot, id_of
from tests.support.history import Stage, click

CONFIG = f"""
[workspace]
approvals_channel = "#approvals"

[[rules]]
action = "buy_ads"
approvers = ["{BEN}", "{CHLOE}"]
"""


async def live_through(stage):
    gate = stage.gate

    async def ask(text):
        return await gate.records.get(id_of(await stage.bot.propose(text)))

    async def edit(proposal, **params):
        return await gate.revising.edit(click(BEN, proposal.reference), proposal, params, "")

    async def buy(subject):
        call = Call("buy_ads", {"dollars": 10}, stated=Stated(Money.parse("10 USD"), subject))
        return (await gate.agent_requests.propose(stage.agent, [call], None))[0]

    made = {
        "for_another": await ask(f'add "Cut the rate" for <@{GUEST}>'),
        "for_another_done": await stage.task(f'add "Book a room" for <@{CHLOE}>'),
        "reassigned": await ask(f"assign #1 to <@{DEV}>"),
        "for_the_requester": await ask(f'add "Call the bank" for <@{ADA}>'),
        "for_the_approver": await stage.task(f'add "Sign the lease" for <@{BEN}>'),
        "edited_for_the_requester": await edit(await ask('add "Pay"'), title="Pay", assignee=ADA),
        "for_the_agents_owner": await stage.call("create_task", title="Review the film", assignee=ADA),
        "priced": await buy("spring"),
        "priced_and_edited": await edit(await buy("summer"), dollars=500),
        "priced_edited_and_approved": await edit(await buy("autumn"), dollars=500),
        "free_and_edited": await edit(await stage.call("buy_ads", dollars=0), dollars=0, note="A trial"),
    }
    await stage.approve(made["priced_edited_and_approved"], CHLOE)
    with suppress(Refused):
        await stage.approve(made["for_another"], GUEST)
    await stage.bot.ws.until(lambda: not stage.bot.rows("SELECT 1 FROM outbox"))
    return {name: proposal.id for name, proposal in made.items()}


async def freeze(target, scratch, no_model):
    async with Workspace(manifest()) as ws:
        bot = Bot(ws, scratch, ollama_host=no_model)
        bot.config.write_text(CONFIG)
        try:
            await bot.start()
            ids = await live_through(await Stage.set(bot))
        finally:
            await bot.stop()
    shutil.copytree(bot.data / "keys", target / "test-only-keys")
    (target / "test-only-keys" / "README.txt").write_text(WARNING)
    made = {"at": datetime.now(UTC).isoformat(), "ids": ids}
    (target / "made.json").write_text(json.dumps(made, indent=2))
    shutil.copy(bot.config, target / "relaine.toml")
    shutil.copy(bot.data / "relaine.db", target)


if __name__ == "__main__":
    with TemporaryDirectory() as folder, socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{held.getsockname()[1]}"
        asyncio.run(freeze(Path(__file__).resolve().parent / "v1-to-upgrade", Path(folder), address))
