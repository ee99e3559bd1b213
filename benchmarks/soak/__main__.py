"""Runs the soak, and prints its report as JSON.

It needs Linux, libfaketime and the development extras, and reaches nothing but loopback. It exits 1 if a
promise broke, or if some kind of cycle or fault never took effect. The seed fixes each cycle's plan, though
not the timing. Slack's rates are on, and hold for a whole workspace, so the cycles are dealt out over
independent installations.
"""

import argparse
import asyncio
import json
import os
import shutil
import signal
import sys
import time
from collections import Counter, defaultdict
from contextlib import chdir
from pathlib import Path
from statistics import median
from tempfile import mkdtemp
from traceback import format_exception

from benchmarks.soak import checks, coverage
from benchmarks.soak.installation import Installation
from benchmarks.soak.notes import Findings
from benchmarks.soak.replicas import start_fork_server
from benchmarks.soak.running import soak

_PROGRESS_SECONDS = 30


async def _soak_all(options: argparse.Namespace, folder: Path) -> dict[str, object]:
    began, sites = time.monotonic(), []
    for place in range(options.installations):
        cycles, seed = len(range(place, options.cycles, options.installations)), f"{options.seed}/{place}"
        sites.append(Installation(folder / str(place), cycles, seed, options.postgres))
    # One that cannot go on leaves the others to finish.
    runs = asyncio.gather(*map(soak, sites), return_exceptions=True)
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, runs.cancel)
    while (await asyncio.wait([runs], timeout=_PROGRESS_SECONDS))[1]:
        done, stuck = sum(len(it.notes.seconds) for it in sites), sum(len(it.notes.stuck) for it in sites)
        print(f"{time.monotonic() - began:.0f} s: {done:,} cycles done, {stuck} stuck", file=sys.stderr)
    return {
        "cycles": sum(len(site.notes.seconds) for site in sites),
        "engine": "PostgreSQL" if options.postgres else "SQLite",
        "installations": len(sites),
        "replicas_each": len(sites[0].replicas),
        "seed": options.seed,
        "seconds": round(time.monotonic() - began),
    } | _added_up(runs.result(), options.postgres)


def _added_up(found: list[Findings | BaseException], on_postgres: bool) -> dict[str, object]:
    counts, seconds, slow = defaultdict(Counter), [], []
    broken = {name: [] for name in ("unfinished", *checks.CHECKS)}
    for place, findings in enumerate(found):
        if isinstance(findings, BaseException):
            broken["unfinished"].append(f"installation {place}: {''.join(format_exception(findings))}")
            continue
        seconds += findings.notes.seconds
        slow += [f"installation {place}: {story}" for story in findings.notes.slow]
        for topic, tally in coverage.counted(findings).items():
            counts[topic] += tally
        for name, cases in checks.broken(findings).items():
            broken[name] += [f"installation {place}: {case}" for case in cases]
    return {
        "cycle_seconds": seconds and {"median": round(median(seconds), 1), "longest": round(max(seconds))},
        "slow_cycles": slow,
        **{topic: dict(sorted(tally.items())) for topic, tally in sorted(counts.items())},
        "never_happened": coverage.missing(counts, on_postgres),
        "broken": broken,
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak", description=__doc__)
    parser.add_argument("cycles", type=int, nargs="?", default=1000)
    parser.add_argument("seed", type=int, nargs="?", default=1)
    parser.add_argument("--installations", type=int, default=1, help="each with a workspace and a database")
    parser.add_argument("--postgres", action="store_true", help="three replicas and a cluster for each")
    options = parser.parse_args()
    if not 1 <= options.installations <= options.cycles:
        parser.error("There must be at least one installation, and a cycle for each.")

    for name in list(os.environ):
        if name.startswith(("RELAINE_", "SLACK_", "OLLAMA_", "PG")) or name.lower().endswith("_proxy"):
            del os.environ[name]
    start_fork_server()
    folder = Path(mkdtemp(prefix="relaine-soak-"))
    print(f"Working in {folder}, which is kept unless all is well.", file=sys.stderr)
    # Away from any `.env`, whose tokens and database must not be touched.
    with chdir(folder):
        try:
            report = asyncio.run(_soak_all(options, folder))
        except asyncio.CancelledError:
            sys.exit(f"The soak was stopped. Its logs and data are in {folder}.")
    print(text := json.dumps(report, indent=2))
    if report["never_happened"] or any(report["broken"].values()):
        (folder / "report.json").write_text(text)
        sys.exit(f"The soak failed. Each installation's logs, notes, messages and data are in {folder}.")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
