"""Mixed approval cycles against a real `relaine serve`, while it is killed and all around it fails.

    python -m benchmarks.soak [CYCLES [SEED]]

It needs Linux and the development extras, reaches nothing but loopback, and exits 1 if a promise broke. The
seed fixes each cycle's plan, though not the timing. Slack's rates are on, and they set how long it takes.
"""

import asyncio
import json
import math
import os
import random
import socket
import sys
import time
from collections import Counter
from contextlib import AsyncExitStack, chdir
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import httpx

from benchmarks.soak_cycles import NAMED, PATIENCE_SECONDS, SLOW_SECONDS, Cards, Lane, Notes, is_card_of
from benchmarks.soak_faults import FlakyProvider, Saboteur
from relaine_bot.slack.manifest import manifest
from relaine_bot.workspace import APPROVALS, AUDIT, BEN, Message, User, Workspace
from tests.support.bot import Bot

_APPROVERS = [f"U0SOAK{lane:03}" for lane in range(24)]
_CONFIG = """
[workspace]
approvals_channel = "#approvals"
audit_channel = "#relaine-audit"

[[rules]]
action = "named_call"
approvers = {approvers}

[[rules]]
action = "*_call"
approvers = ["*"]

[actions]
paid_call = {{ url = "{url}/once", cost = "0.90 USD", subject = ["clip"], timeout = "3s" }}
idempotent_call = {{ url = "{url}/idempotent", idempotent = true, timeout = "3s" }}
named_call = {{ url = "{url}/once", timeout = "3s" }}
agent_call = {{ timeout = "10s" }}
"""
_CARD_SAYS = {"pending": "needs a decision", "succeeded": "is done", "in_doubt": "is in doubt"}
_UNSETTLED = """SELECT about || ' ' || topic AS what FROM outbox
                UNION SELECT about || ' ' || kind FROM timers WHERE kind IN ('resend', 'stray')
                UNION SELECT id || ' ' || status FROM proposals
                      WHERE status IN ('received', 'approved', 'executing')"""


async def soak(cycles: int, seed: int, folder: Path) -> dict[str, object]:
    async with AsyncExitStack() as stack:
        ws = await stack.enter_async_context(Workspace(manifest(), rate_limits=True))
        provider = await stack.enter_async_context(FlakyProvider(random.Random(seed)).listening())
        no_model = stack.enter_context(socket.socket())
        no_model.bind(("127.0.0.1", 0))
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        model = f"http://127.0.0.1:{no_model.getsockname()[1]}"
        bot = Bot(ws, folder, ollama_host=model, port=port, requests_per_minute=100_000)
        stack.push_async_callback(bot.stop)
        bot.config.write_text(_CONFIG.format(url=provider.url, approvers=json.dumps([BEN, NAMED])))
        for user in _APPROVERS:
            ws.users[user] = User(user, user.lower(), user)
        ws.channels[APPROVALS].members |= set(_APPROVERS) - {NAMED}

        saboteur, notes, cards, calm = (
            Saboteur(bot, random.Random(seed)),
            Notes(),
            Cards(bot),
            asyncio.Event(),
        )
        await saboteur.start()
        headers = {"Authorization": f"Bearer {(await bot.cli('agent', 'add', 'soak')).out.strip()}"}
        http = httpx.AsyncClient(base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=10)
        await stack.enter_async_context(http)
        numbers, began = iter(range(cycles)), time.monotonic()

        async def work(lane: Lane) -> None:
            for number in numbers:
                saboteur.cycles_begun += 1
                if number % 100 == 0:
                    print(f"Cycle {number:,}, after {time.monotonic() - began:.0f} s", file=sys.stderr)
                await lane.cycle(number, random.Random(f"{seed}/{number}"))

        async with asyncio.TaskGroup() as group:
            group.create_task(saboteur.strike_until(calm))
            await asyncio.gather(
                *(work(Lane(bot, user, http, cards, saboteur, notes)) for user in _APPROVERS)
            )
            calm.set()
        states = await _settle(bot)

        effects = provider.effects + notes.run_by_agent + Counter(task["title"] for task in bot.tasks())
        return {
            "cycles": cycles,
            "seed": seed,
            "seconds": round(time.monotonic() - began),
            "faults": {**saboteur.done, "provider": provider.faults},
            "clicks": notes.clicks,
            "states": Counter(states.values()),
            "effects": effects.total(),
            "cycle_seconds": {"median": round(median(notes.seconds)), "longest": round(max(notes.seconds))},
            f"cycles_over_{SLOW_SECONDS}_seconds": notes.slow,
            "slack_calls": Counter(f"{call.method}: {call.error or 'ok'}" for call in ws.calls),
            "twin_cards": sum(len(cards.of(name)[1:]) for name in states),
            "broken": _about_effects(effects, states, notes)
            | _about_cards(bot, cards, states)
            | _about_the_process(bot, saboteur)
            | {"evidence": await _evidence_faults(bot, folder)},
        }


def _about_effects(effects: Counter[str], states: dict[str, str], notes: Notes) -> dict[str, list[str]]:
    state_of = {name: states.get(proposal_id) for name, proposal_id in notes.acknowledged.items()}
    return {
        "effects_twice": [name for name, times in effects.items() if times > 1],
        "effects_unapproved": [name for name in effects if name not in notes.approved],
        "effects_denied": [name for name in effects if state_of.get(name) not in ("succeeded", "in_doubt")],
        "false_successes": [
            name for name, state in state_of.items() if state == "succeeded" and not effects[name]
        ],
        "requests_lost": [name for name, state in state_of.items() if state is None],
        "clicks_lost": notes.lost_clicks,
        "cycles_stuck": notes.stuck,
    }


def _untrue_cards(bot: Bot, cards: Cards, states: dict[str, str]) -> list[Message]:
    direct = [message for user in (BEN, *_APPROVERS) for message in bot.ws.messages(bot.ws.dm(user))]
    return [
        card
        for name, state in states.items()
        for card in (*map(bot.ws.current, cards.of(name)), *(m for m in direct if is_card_of(m, name)))
        if _CARD_SAYS.get(state, f"is {state}") not in card.fallback
        or (state != "pending" and any(button.label == "Approve" for button in card.buttons))
    ]


async def _settle(bot: Bot) -> dict[str, str]:
    """Returns each proposal's state. Updates lag by minutes, so this waits for as long as they go out."""
    least, deadline = math.inf, math.inf
    while (left := len(bot.rows(_UNSETTLED))) and time.monotonic() < deadline:
        if left < least:
            least, deadline = left, time.monotonic() + PATIENCE_SECONDS
        await asyncio.sleep(1)
    return {row["id"]: row["status"] for row in bot.rows("SELECT id, status FROM proposals")}


def _about_cards(bot: Bot, cards: Cards, states: dict[str, str]) -> dict[str, list[str]]:
    shown = {row["proposal_id"] for row in bot.events("propose")}
    return {
        "cards_missing": [name for name in shown if not cards.of(name)],
        "cards_untrue": [card.fallback for card in _untrue_cards(bot, cards, states)],
    }


def _about_the_process(bot: Bot, saboteur: Saboteur) -> dict[str, list[str]]:
    crashes = {line[-600:].decode(errors="replace") for line in saboteur.log if b"Traceback" in line}
    return {
        "unsettled": [row["what"] for row in bot.rows(_UNSETTLED)],
        "unexpected_errors": sorted(crashes) + ["The process died by itself."] * saboteur.own_deaths,
    }


async def _evidence_faults(bot: Bot, folder: Path) -> list[str]:
    """The live store and an export of it, each against every checkpoint that was posted."""
    posted = [message.text for message in bot.ws.messages(AUDIT) if "relaine/checkpoint" in message.text]
    options, file = [word for text in posted for word in ("--checkpoint", text)], str(folder / "all.jsonl")
    commands = (["verify", *options], ["export", "--output", file], ["verify", file, *options])
    runs = [await bot.cli(*command) for command in commands]
    return [run.out + run.err for run in runs if run.code]


def main(cycles: int = 1000, seed: int = 1) -> None:
    for name in list(os.environ):
        if name.startswith(("RELAINE_", "SLACK_", "OLLAMA_")) or name.lower().endswith("_proxy"):
            del os.environ[name]
    os.environ["PYTHONPATH"] = str(Path(__file__).resolve().parents[1])
    # Away from any `.env`, whose tokens and database must not be touched.
    with TemporaryDirectory() as scratch, chdir(scratch):
        report = asyncio.run(soak(cycles, seed, Path(scratch)))
    print(json.dumps(report, indent=2))
    sys.exit(any(report["broken"].values()))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
