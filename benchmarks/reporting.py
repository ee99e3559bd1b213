"""The time and memory of `relaine report`, beside the export's, on a log and on a tenth of it.

    python -m benchmarks.reporting [EVENTS]

No two proposals share an action, which is the worst case for figures by action.
"""

import asyncio
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.speed.apart import ROOT, apart
from benchmarks.speed.history import grow
from benchmarks.speed.scale import timed_command

_MORE_AT_MOST = 1.3
_COMMANDS = {
    "`relaine export`": ("export", "--output", "out.jsonl"),
    "`relaine report`, HTML": ("report", "--for", "auditor", "--output", "out.html"),
}


async def main(events: int) -> None:
    # The system's temporary folder may be in memory.
    (work := ROOT / "benchmarks" / "results").mkdir(exist_ok=True)
    runs = []
    with TemporaryDirectory(dir=work) as folder:
        for size in (events // 10, events):
            await apart(grow, folder, size, True)
            runs.append([await timed_command(Path(folder), *words) for words in _COMMANDS.values()])
    print(f"| | {events // 10:,} events | {events:,} events | Linear time, flat memory |\n|---|---|---|---|")
    for name, short, long in zip(_COMMANDS, *runs, strict=True):
        time, memory = (long[key] / short[key] for key in ("seconds", "megabytes"))
        verdict = "met" if time <= 10 * _MORE_AT_MOST and memory <= _MORE_AT_MOST else "**missed**"
        figures = ("{seconds:.0f} s, {megabytes:.0f} MB".format(**run) for run in (short, long))
        print(f"| {name} | {' | '.join(figures)} | {verdict}: {time:.1f} and {memory:.2f} times |")


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000))
