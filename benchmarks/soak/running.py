"""One installation's soak, from its first cycle to what is found once all is quiet."""

import asyncio
import json
import math
import subprocess
import time
from collections import defaultdict
from dataclasses import asdict, replace
from pathlib import Path

from benchmarks.soak.cycles import PATIENCE_SECONDS, Cycle
from benchmarks.soak.faults import Saboteur, in_turn
from benchmarks.soak.installation import APPROVERS, Installation
from benchmarks.soak.notes import MARKERS, Findings, Shown
from benchmarks.soak.operating import Operator
from benchmarks.soak.watching import EVENTS, card_id
from relaine_bot.workspace import AUDIT

# The mean number of cycles from one to the next.
_FAULT_GAP, _OPERATION_GAP, _JUMP_GAP = 8, 20, 60
# More than this, and the rest of the run would only wait.
_MOST_STUCK = 12
_UNSETTLED = """SELECT about || ' ' || topic AS what FROM outbox
                UNION SELECT about || ' ' || kind FROM timers WHERE kind IN ('resend', 'stray')
                UNION SELECT id || ' ' || status FROM proposals
                      WHERE status IN ('received', 'approved', 'executing')"""


async def soak(site: Installation) -> Findings:
    async with site.running(), asyncio.TaskGroup() as group:
        watching = group.create_task(site.watch.keep_up())
        await _work(site)
        findings = await _look(site, await _settle(site))
        watching.cancel()
    return findings


async def _work(site: Installation) -> None:
    saboteur, operator, calm, numbers = (
        Saboteur(site),
        Operator(site),
        asyncio.Event(),
        iter(range(site.cycles)),
    )

    async def lane(user: str) -> None:
        while len(site.notes.stuck) < _MOST_STUCK and (number := next(numbers, None)) is not None:
            site.cycles_begun += 1
            await Cycle(site, user, number).run()

    async with asyncio.TaskGroup() as group:
        group.create_task(in_turn(site, saboteur.faults, _FAULT_GAP, calm))
        group.create_task(in_turn(site, saboteur.jumps, _JUMP_GAP, calm))
        group.create_task(in_turn(site, operator.acts, _OPERATION_GAP, calm))
        await asyncio.wait([group.create_task(lane(user)) for user in APPROVERS])
        calm.set()
    site.ws.faults.clear()
    await operator.erase()


async def _settle(site: Installation) -> list[str]:
    """Returns what is left undone. Updates lag, so this waits for as long as they go out."""
    least, deadline = math.inf, math.inf
    while (left := await site.database.rows(_UNSETTLED)) and time.monotonic() < deadline:
        if len(left) < least:
            least, deadline = len(left), time.monotonic() + PATIENCE_SECONDS / 2
        await asyncio.sleep(1)
    return [row["what"] for row in left]


async def _look(site: Installation, unsettled: list[str]) -> Findings:
    """Also leaves in the folder what it takes to understand a failure."""
    ws, folder, cards = site.ws, site.folder, defaultdict(list)
    await site.watch.catch_up()
    unconfirmed = site.watch.unconfirmed_notices()
    site.notes.count("cards", "unconfirmed_notices", len(unconfirmed))
    with (folder / "slack.jsonl").open("w") as file:
        for message in (it for channel in list(ws.channels) for it in ws.messages(channel)):
            labels = [button.label for button in message.buttons]
            shown = Shown(f"{message.channel} {message.ts}", message.fallback, message.text, labels)
            # An erasure is said not to reach those.
            if message not in unconfirmed:
                print(json.dumps(shown._asdict(), ensure_ascii=False), file=file)
            if name := card_id(message):
                cards[name].append(shown)
    notes = asdict(replace(site.notes, counts={}, answers_given={}, run_by_agent={}))
    (folder / "notes.json").write_text(json.dumps(notes, default=sorted, indent=1))
    evidence_faults = await _evidence_faults(site)
    await site.database.dump(folder / "replica0" / "dump.sql")
    places = {
        "Slack": [folder / "slack.jsonl"],
        "the export": [folder / "all.jsonl"],
        "the database, the data folders or the logs": sorted(folder.glob("replica*")),
    }
    return Findings(
        notes=site.notes,
        effects=await site.effects(),
        followed=site.watch.events,
        events=await site.database.rows(EVENTS.format(after=0)),
        cards=cards,
        told=site.receiver.told,
        forged=site.receiver.forged,
        markers={place: await asyncio.to_thread(_markers_in, paths) for place, paths in places.items()},
        unsettled=unsettled,
        evidence_faults=evidence_faults,
    )


def _markers_in(paths: list[Path]) -> set[str]:
    """In another process, since closing an SQLite file in this one would drop its connections' locks."""
    options = ["--recursive", "--text", "--only-matching", "--no-filename"]
    return set(
        subprocess.run(["grep", *options, MARKERS, *paths], capture_output=True, text=True).stdout.split()
    )


async def _evidence_faults(site: Installation) -> list[str]:
    """The live store by each replica's head, and an export, against every checkpoint that was sent out."""
    posted = [message.text for message in site.ws.messages(AUDIT) if "relaine/checkpoint" in message.text]
    checkpoints, file = posted + site.receiver.checkpoints, site.folder / "all.jsonl"
    site.notes.count("evidence", "checkpoints", len(checkpoints))
    options = [word for text in checkpoints for word in ("--checkpoint", text)]
    runs = [await site.cli("verify", *options, replica=replica) for replica in site.replicas]
    runs += [await site.cli("export", "--output", file), await site.cli("verify", file, *options)]
    return [run.out + run.err for run in runs if run.code]
