"""Measures the readers on the model that OLLAMA_HOST and RELAINE_MODEL name.

    RELAINE_PUBLIC_DATA=FOLDER python -m benchmarks.reading [SET[=SIZE] ...]

Each set is printed as soon as it is done. The page on reading quality explains them and holds the figures.
"""

import argparse
import asyncio
import operator
import random
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import mean, median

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
    "dates": sets.dates,
    "tools": partial(sets.tool_calls, "bfcl_simple"),
    "wrong-tools": partial(sets.tool_calls, "bfcl_irrelevance"),
    "reminders": sets.reminders,
    "out-of-scope": sets.out_of_scope,
    "cases": sets.own_cases,
}
# By set and mark, in percent.
TARGETS = {
    ("dates", "read"): ("at least", 80),
    ("dates", "silently wrong"): ("under", 1),
    ("tools", "right"): ("at least", 65),
    ("tools", "wrong draft"): ("at most", 5),
    ("wrong-tools", "drafted"): ("at most", 5),
    ("reminders", "action and title"): ("at least", 88),
    ("out-of-scope", "drafted"): ("at most", 1),
}
_COMPARISONS = {"at least": operator.ge, "at most": operator.le, "under": operator.lt}

MakeReader = Callable[[Sequence[ActionSpec]], Readers | NaiveReader]


@dataclass(frozen=True)
class Attempt:
    trial: Trial
    reading: Reading
    seconds: float

    @property
    def marks(self) -> Marks:
        return {**self.trial.judge(self.reading), "error": self.reading.outcome == "error"}


async def main(options: argparse.Namespace) -> None:
    settings = Settings.load()
    model = OllamaModel(host=settings.ollama_host, name=settings.model, timeout_seconds=600)
    grounded = partial(grammar.readers, model=model)
    naive = partial(NaiveReader, host=settings.ollama_host, name=settings.model)
    _say(f"{settings.model}, seed {SEED}, {'development' if options.development else 'reported'} parts")
    for name, size in options.sets:
        trials = list(SETS[name](reported=not options.development))
        random.Random(SEED).shuffle(trials)
        attempts = await _attempt_all(grounded, trials[:size])
        _report(name, attempts, len(trials))
        for attempt in attempts if options.verbose else ():
            marks, reading = [mark for mark, is_met in attempt.marks.items() if is_met], attempt.reading
            _say(f"    {marks} {attempt.trial.text} -> {reading.outcome} {reading.params}")
        if paired := attempts[: options.naive]:
            _summarise("Relaine, paired", paired)
            _summarise("naive", await _attempt_all(naive, [attempt.trial for attempt in paired]))
    await model.close()
    print_quick_times(grounded(TASKS))


async def _attempt_all(make_reader: MakeReader, trials: Sequence[Trial]) -> list[Attempt]:
    attempts = []
    await make_reader(TASKS).warm()
    for trial in track(trials, console=Console(stderr=True), transient=True):
        reader = make_reader([*TASKS, trial.action] if trial.action else TASKS)
        started = time.perf_counter()
        reading = await reader.read(trial.text, trial.context)
        attempts.append(Attempt(trial, reading, time.perf_counter() - started))
    return attempts


def _report(name: str, attempts: Sequence[Attempt], whole: int) -> None:
    _say(f"{name}: {len(attempts)} of {whole} rows, {mean(it.seconds for it in attempts):.2f} s a row")
    for mark, count in _counts(attempts).items():
        line = f"  {mark:<24}{count:>4} {count / len(attempts):>7.1%}"
        if target := TARGETS.get((name, mark)):
            comparison, percent = target
            is_met = _COMPARISONS[comparison](100 * count, percent * len(attempts))
            line += f"   target {comparison} {percent}%: {'met' if is_met else 'missed'}"
        _say(line)
    for kind in ("quick", "model"):
        if part := [attempt for attempt in attempts if attempt.reading.read_by.kind == kind]:
            _summarise(f"by {kind}", part)


def _summarise(label: str, attempts: Sequence[Attempt]) -> None:
    counts = ", ".join(f"{mark} {count}" for mark, count in _counts(attempts).items())
    _say(f"  {label}, of {len(attempts)}: {counts}; median {median(it.seconds for it in attempts):.2f} s")


def _counts(attempts: Sequence[Attempt]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for attempt in attempts:
        counts.update({mark: int(is_met) for mark, is_met in attempt.marks.items()})
    return counts


def _say(line: str) -> None:
    """At once, even into a file, since a run may be cut short."""
    print(line, flush=True)


def _set_and_size(typed: str) -> tuple[str, int | None]:
    name, _, size = typed.partition("=")
    if name not in SETS or (size and int(size) < 1):
        raise argparse.ArgumentTypeError(f"choose from {', '.join(SETS)}, with a size of 1 or more")
    return name, int(size) if size else None


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    every_set = [(name, None) for name in SETS]
    parser.add_argument(
        "sets", nargs="*", type=_set_and_size, default=every_set, metavar="SET[=SIZE]", help=", ".join(SETS)
    )
    parser.add_argument("--naive", type=int, default=0, help="how many of each set a naive prompt also reads")
    parser.add_argument("--development", action="store_true", help="use the parts that may be tuned on")
    parser.add_argument("--verbose", action="store_true", help="print each of Relaine's readings")
    asyncio.run(main(parser.parse_args()))
