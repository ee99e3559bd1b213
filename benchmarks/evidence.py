"""Export and verification of long logs, against the bare cost of checking their signatures.

    python -m benchmarks.evidence [EVENTS ...]

Each figure is the processor time and peak memory of the real command. A million events need 4 GB of disk.
"""

import asyncio
import json
import os
import statistics
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from nacl.signing import SigningKey

from benchmarks.long_log import write_long_log
from relaine_bot.settings import Settings

_SIGNATURES_PER_SAMPLE = 500
_LINK_BYTES = 550


def measure(folder: Path, events: int, *arguments: str) -> dict[str, object]:
    """The signatures are sampled while the command runs, so that both meet the same machine."""
    key = SigningKey.generate()
    signed = [key.sign(os.urandom(_LINK_BYTES)) for _ in range(100)]
    command = subprocess.Popen(
        [sys.executable, "-m", "relaine_bot", *arguments],
        env=os.environ | {"RELAINE_DATA_DIR": str(folder / "data"), "RELAINE_DATABASE_URL": ""},
        stdout=subprocess.DEVNULL,
    )
    samples = []
    while True:
        began = time.process_time()
        for message in islice(cycle(signed), _SIGNATURES_PER_SAMPLE):
            key.verify_key.verify(message)
        samples.append((time.process_time() - began) / _SIGNATURES_PER_SAMPLE)
        time.sleep(1)
        finished, status, usage = os.wait4(command.pid, os.WNOHANG)
        if finished:
            break
    if status:
        sys.exit(f"relaine {' '.join(arguments)} failed.")
    seconds = usage.ru_utime + usage.ru_stime
    return {
        "seconds": round(seconds, 1),
        "times_signatures": round(seconds / (events * statistics.mean(samples)), 2),
        "peak_mb": usage.ru_maxrss // (2**20 if sys.platform == "darwin" else 2**10),
    }


def build(folder: Path, events: int) -> None:
    asyncio.run(write_long_log(Settings(data_dir=folder / "data", database_url=None), events))


def main(sizes: list[int]) -> None:
    for events in sizes:
        with TemporaryDirectory() as scratch:
            folder, file = Path(scratch), f"{scratch}/all.jsonl"
            # Elsewhere, because a child's peak memory starts from its parent's.
            with ProcessPoolExecutor(1) as pool:
                pool.submit(build, folder, events).result()
            commands = {
                "export": ("export", "-o", file),
                "verify FILE": ("verify", file),
                "verify": ("verify",),
            }
            for name, arguments in commands.items():
                print(
                    json.dumps({"events": events, "command": name} | measure(folder, events, *arguments)),
                    flush=True,
                )


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [100_000, 1_000_000])
