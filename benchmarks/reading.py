"""Measures the readers beside a naive prompt, on the model that OLLAMA_HOST and RELAINE_MODEL name.

    RELAINE_PUBLIC_DATA=FOLDER python -m benchmarks.reading [SET[=SIZE] ...]

docs/reading-quality.md explains the sets and holds the figures.
"""

import argparse
import asyncio
import random
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import median

from rich.console import Console
from rich.progress import track

from benchmarks import reading_sets as sets
from benchmarks.reading_naive import NaiveReader
from benchmarks.reading_sets import Marks, Trial
from benchmarks.reading_speed import print_quick_times
from relaine_bot.domain.params import ActionSpec
from relaine_bot.domain.reading import Reading
from relaine_bot.reading import OllamaModel, Readers
from relaine_bot.settings import Settings
from relaine_bot.tasks import grammar
from relaine_bot.tasks.types import CREATE_TASK, UPDATE_TASK

SEED = 1
TASKS = (CREATE_TASK, UPDATE_TASK)
SETS = {
    "cases": sets.own_cases,
    "reminders": sets.reminders,
    "out-of-scope": sets.out_of_scope,
    "dates": sets.dates,
    "tools": partial(sets.tool_calls, "bfcl_simple"),
    "wrong-tools": partial(sets.tool_calls, "bfcl_irrelevance"),
}
# With no arguments, these are sampled, since each row has its own prompt. The other sets are read whole.
_SAMPLE_SIZES = {"tools": 40, "wrong-tools": 20}
# Ollama keeps one prompt, so the two take turns by the block and not by the request.
_BLOCKS = 2

MakeReader = Callable[[Sequence[ActionSpec]], Readers | NaiveReader]


@dataclass(frozen=True)
class Attempt:
    reading: Reading
    marks: Marks
    seconds: float


async def main(options: argparse.Namespace) -> None:
    settings = Settings.load()
    model = OllamaModel(host=settings.ollama_host, name=settings.model, timeout_seconds=600)
    grounded = partial(grammar.readers, model=model)
    naive = partial(NaiveReader, host=settings.ollama_host, name=settings.model)
    samples = {name: _sample(name, size, reported=not options.development) for name, size in options.sets}
    trials = [trial for sample in samples.values() for trial in sample]
    shared = [trial for sample in samples.values() for trial in sample[: options.naive]]

    ours: dict[int, Attempt] = {}
    theirs: dict[int, Attempt] = {}
    blocks = _BLOCKS if shared else 1
    for block in range(blocks):
        ours |= await _attempt_all(grounded, trials[block::blocks])
        theirs |= await _attempt_all(naive, [one for one in trials[block::blocks] if one in shared])
    await model.close()

    print(f"{settings.model}, seed {SEED}, {'development' if options.development else 'reported'} parts")
    for name, sample in samples.items():
        print(name)
        _print_marks("Relaine", [ours[id(trial)] for trial in sample])
        for kind in ("quick", "model"):
            part = [ours[id(trial)] for trial in sample if ours[id(trial)].reading.read_by.kind == kind]
            _print_marks(f"  by {kind}", part)
        _print_marks("Relaine, paired", [ours[id(trial)] for trial in sample[: options.naive]])
        _print_marks("naive", [theirs[id(trial)] for trial in sample[: options.naive]])
        for trial in sample if options.verbose else ():
            attempt = ours[id(trial)]
            marks = [mark for mark, is_met in attempt.marks.items() if is_met]
            print(f"    {marks} {trial.text} -> {attempt.reading.outcome} {attempt.reading.params}")
    _print_model_times([(ours[id(trial)], theirs[id(trial)]) for trial in shared if not trial.action])
    print_quick_times(grounded(TASKS))


def _sample(name: str, size: int | None, *, reported: bool) -> list[Trial]:
    trials = list(SETS[name](reported=reported))
    random.Random(SEED).shuffle(trials)
    return trials[:size]


async def _attempt_all(make_reader: MakeReader, trials: Sequence[Trial]) -> dict[int, Attempt]:
    attempts = {}
    if trials:
        await make_reader(TASKS).warm()
    for trial in track(trials, console=Console(stderr=True), transient=True):
        reader = make_reader([*TASKS, trial.action] if trial.action else TASKS)
        started = time.perf_counter()
        reading = await reader.read(trial.text, trial.context)
        attempts[id(trial)] = Attempt(reading, trial.judge(reading), time.perf_counter() - started)
    return attempts


def _print_marks(label: str, attempts: Sequence[Attempt]) -> None:
    if not attempts:
        return
    counts: Counter[str] = Counter()
    for attempt in attempts:
        counts.update({**attempt.marks, "error": attempt.reading.outcome == "error"})
    shares = (f"{mark} {count:d} ({count / len(attempts):.1%})" for mark, count in counts.items())
    print(f"  {label:<16} of {len(attempts):>3}: {', '.join(shares)}")


def _print_model_times(pairs: Sequence[tuple[Attempt, Attempt]]) -> None:
    asked = [(ours, theirs) for ours, theirs in pairs if ours.reading.read_by.kind == "model"]
    # Declining takes few tokens, which would flatter.
    drafted = [(ours, theirs) for ours, theirs in asked if ours.reading.outcome == "draft"]
    for label, part in (("all requests", pairs), ("sent to the model", asked), ("drafted by it", drafted)):
        if part:
            ours, theirs = (median(attempt.seconds for attempt in side) for side in zip(*part, strict=True))
            print(f"median, {label} ({len(part)}): {ours:.2f} s / {theirs:.2f} s = {ours / theirs:.2f}")


def _set_and_size(typed: str) -> tuple[str, int | None]:
    name, _, size = typed.partition("=")
    if name not in SETS:
        raise argparse.ArgumentTypeError(f"choose from {', '.join(SETS)}")
    return name, int(size) if size else None


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    every_set = [(name, _SAMPLE_SIZES.get(name)) for name in SETS]
    parser.add_argument(
        "sets", nargs="*", type=_set_and_size, default=every_set, metavar="SET[=SIZE]", help=", ".join(SETS)
    )
    parser.add_argument(
        "--naive", type=int, default=15, help="how many of each set the naive prompt also reads"
    )
    parser.add_argument("--development", action="store_true", help="use the parts that may be tuned on")
    parser.add_argument("--verbose", action="store_true", help="print each of Relaine's readings")
    asyncio.run(main(parser.parse_args()))
