"""Measures Relaine beside its peers, and writes speed.json, speed.md and speed.png."""

import argparse
import asyncio
import json
import os
import platform
import re
import sqlite3
import sys
import time
from importlib.metadata import version
from pathlib import Path

from benchmarks.speed import cycles, effects, latency, report, scale, whole_path
from benchmarks.speed.apart import ROOT

# Each part's sizes: in full, and for a quick look.
_PARTS = {
    "cycles": (cycles, {"rounds": 5, "seconds": 2}, {"rounds": 1, "seconds": 1}),
    "effects": (effects, {}, {}),
    "latency": (latency, {"commands": 1000, "clicks": 200}, {"commands": 200, "clicks": 20}),
    "path": (whole_path, {"calls": 200}, {"calls": 20}),
    "scale": (scale, {"events": 1_000_000, "pending": 10_000}, {"events": 50_000, "pending": 500}),
}
_PROVISIONAL = "**Provisional: a quick run at small sizes, too noisy to quote.** "
_DOCS = ROOT / "docs"
_BEGIN, _END = "<!-- Written by make bench ARGS=--publish -->\n", "\n<!-- End of what it writes -->"


async def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
    parser.add_argument("--only", action="append", choices=_PARTS, help="keep the other parts' last results")
    parser.add_argument("--quick", action="store_true", help="small sizes, too noisy to quote")
    parser.add_argument("--publish", action="store_true", help="put the figures in docs/performance.md")
    parser.add_argument("--output", type=Path, default=ROOT / "benchmarks" / "results")
    options = parser.parse_args()
    # The databases go here too: the system's temporary folder may be in memory, where a commit is free.
    folder = options.output.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    saved = folder / "speed.json"

    results = json.loads(saved.read_text()) if options.only and saved.exists() else {}
    results["machine"] = _PROVISIONAL * options.quick + _machine()
    for name in options.only or _PARTS:
        part, full, quick = _PARTS[name]
        began = time.monotonic()
        results[name] = await part.measure(folder, **(quick if options.quick else full))
        saved.write_text(json.dumps(results, indent=2) + "\n")
        print(f"{name}: {time.monotonic() - began:.0f} s", file=sys.stderr)

    print(text := report.markdown(results))
    (folder / "speed.md").write_text(text + "\n")
    if "cycles" in results:
        report.draw(results["cycles"], folder / "speed.png")
    if options.publish:
        _publish(text)
        report.draw(results["cycles"], _DOCS / "images" / "speed.png")


def _machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else []
    processor = names[0] if names else platform.machine()
    return (
        f"{os.cpu_count()} cores ({processor}, {platform.system()}), with a load of "
        f"{os.getloadavg()[0]:.1f} at the start. Python {platform.python_version()}, "
        f"SQLite {sqlite3.sqlite_version}, LangGraph {version('langgraph')}, DBOS {version('dbos')}."
    )


def _publish(text: str) -> None:
    page = _DOCS / "performance.md"
    before, _, rest = page.read_text().partition(_BEGIN)
    page.write_text(before + _BEGIN + text + _END + rest.partition(_END)[2])


asyncio.run(main())
