"""Fuzzes what Relaine parses itself, guided by coverage, under a cap on time and memory.

    pip install atheris==3.0.0
    python -m benchmarks.fuzz [--seconds N] [TARGET ...]

It needs Linux and the development extras, and opens no socket. It exits 1 at a crash, a broken promise or a
cap, and leaves the input in benchmarks/results/.
"""

import argparse
import re
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

# Of processor time, with the coverage counters on. A hang is ended by the clock, after many times that.
SECONDS_PER_INPUT = 1
MEGABYTES = 512

_TARGETS = ("quick", "usage", "hook", "shell", "parcel", "export", "forged-export")
_RESULTS = Path(__file__).parents[1] / "results"


def fuzz(name: str, seconds: int, corpus: Path) -> None:
    """libFuzzer takes the process over, and ends it."""
    import atheris

    with atheris.instrument_imports(include=["relaine_bot"]):
        from benchmarks.fuzz.targets import TARGETS

    target = TARGETS[name]
    for number, seed in enumerate(target.seeds):
        (corpus / str(number)).write_bytes(seed)
        target.take(seed)

    def take(data: bytes) -> None:
        started = time.process_time()
        target.take(data)
        assert (took := time.process_time() - started) < SECONDS_PER_INPUT, f"It took {took:.1f} s."

    _RESULTS.mkdir(exist_ok=True)
    limits = {"timeout": 30 * SECONDS_PER_INPUT, "rss_limit_mb": MEGABYTES, "max_len": target.longest}
    options = limits | {"max_total_time": seconds, "seed": 1, "len_control": 0, "print_final_stats": 1}
    flags = [f"-{option}={value}" for option, value in options.items()]
    # `Setup` replaces `Mutate`, so it is looked up when it is called.
    atheris.Setup(
        [name, str(corpus), f"-artifact_prefix={_RESULTS}/fuzz-{name}-", *flags],
        take,
        custom_mutator=target.mutator(lambda data, room: atheris.Mutate(data, room)),
    )
    atheris.Fuzz()


def survives(name: str, seconds: int) -> bool:
    with TemporaryDirectory() as corpus:
        command = [sys.executable, "-m", __package__, name, f"--seconds={seconds}", f"--corpus={corpus}"]
        run = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace")
    if run.returncode:
        told = [line[:200] for line in run.stdout.splitlines() if not line.startswith(("INFO", "#"))]
        print(f"{name}: FAILED", *told[-40:], sep="\n", flush=True)
    else:
        stats = dict(re.findall(r"stat::(\w+):\s+(\d+)", run.stdout))
        inputs, megabytes = int(stats["number_of_executed_units"]), stats["peak_rss_mb"]
        print(f"{name}: {inputs:,} inputs, {megabytes} MB at most, no fault", flush=True)
    return not run.returncode


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("targets", nargs="*", default=_TARGETS, metavar="TARGET", help=", ".join(_TARGETS))
    parser.add_argument("--seconds", type=int, default=60, help="for each target")
    parser.add_argument("--corpus", type=Path, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.corpus:
        fuzz(given.targets[0], given.seconds, given.corpus)
    sys.exit(not all([survives(name, given.seconds) for name in given.targets]))  # noqa: C419 - run them all
