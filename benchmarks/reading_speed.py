"""How long the quick syntax takes, on everyday requests and on ones built to be slow."""

import time
from statistics import median, quantiles

from benchmarks.reading_sets import CONTEXT
from relaine_bot.domain.limits import REQUEST_MAX_LENGTH
from relaine_bot.domain.reading import Context
from relaine_bot.reading import Readers
from relaine_bot.tasks.grammar.cases import PACKAGED_CASES, load_cases

_REPEATS = 7
# An opening, and what is repeated after it up to the limit.
_SHAPES = [
    ("add ", "word "),
    ("add ", "a"),
    ("add ", "for"),
    ("add ", "1"),
    ("add ", "a.b@"),
    ("add ", "« "),
    ("add ", "'a "),
    ("add ", "by Friday "),
    ("move #3 ", "to "),
    ("", "please "),
    ("remind ", "for <@U1> "),
    ("add ", '"' + "x" * 60 + '" '),
    ("add ", "x" * 30 + " "),
]


def print_quick_times(readers: Readers) -> None:
    cases = load_cases(PACKAGED_CASES)
    times = [_milliseconds(readers, case.text, case.context) for case in cases]
    print(
        f"quick syntax, {len(cases)} cases: median {median(times):.2f} ms, "
        f"95th percentile {quantiles(times, n=20)[-1]:.2f} ms, slowest {max(times):.2f} ms"
    )
    for length in (REQUEST_MAX_LENGTH // part for part in (16, 8, 4, 2, 1)):
        texts = ((opening + unit * length)[:length] for opening, unit in _SHAPES)
        slowest = max(_milliseconds(readers, text, CONTEXT) for text in texts)
        print(
            f"  slowest at {length:>5,} characters: {slowest:5.1f} ms, {1e3 * slowest / length:.0f} µs each"
        )


def _milliseconds(readers: Readers, text: str, context: Context) -> float:
    """Processor time, which other work on the machine does not add to."""
    times = []
    for _ in range(_REPEATS):
        started = time.thread_time()
        readers.read_quickly(text, context)
        times.append(time.thread_time() - started)
    return 1000 * median(times)
