"""The figures beside their targets, as Markdown, and the chart."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

Results = dict[str, Any]
Line = tuple[str, str, str, bool]

_TITLES = {"relaine": "Relaine", "langgraph": "LangGraph", "dbos": "DBOS", "floor": "Bare signed floor"}
_SLOWER_AT_MOST = 1.3
_TRIALS = {
    "concurrent": "20 approvals at once",
    "killed": "Killed during the call, then started again",
    "edited": "Calls with arguments edited in the database",
}


def markdown(results: Results) -> str:
    parts = {"cycles": _cycle_targets, "latency": _latency_targets, "scale": _scale_targets}
    lines = [line for part, targets in parts.items() if part in results for line in targets(results[part])]
    tables = [
        _table(["", "Measured", "Target", ""], [[*row, "met" if ok else "**missed**"] for *row, ok in lines])
    ]
    if cycles := results.get("cycles"):
        heads = ["Cycles a second: median (range)", "1 client", "32 clients", "CPU ms a cycle, 32 clients"]
        rows = [
            [_TITLES[name], _ranged(runs["1"]), _ranged(runs["32"]), f"{runs['32']['cpu_ms']:.1f}"]
            for name, runs in cycles.items()
        ]
        tables.append(_table(heads, rows))
    if path := results.get("path"):
        legs = [f"{milliseconds:.1f}" for milliseconds in path["legs"].values()]
        whole = "{p50_ms:.0f} (p99 {p99_ms:.0f})".format(**path)
        heads = ["An agent's whole path", *map(str.capitalize, path["legs"]), "In all"]
        tables.append(_table(heads, [["Median, ms", *legs, whole]]))
    if effects := results.get("effects"):
        rows = [[title, *(counts[trial] for counts in effects.values())] for trial, title in _TRIALS.items()]
        tables.append(_table(["Calls from one approval", *map(_TITLES.get, effects)], rows))
    if slow := "scale" in results and _slow_lookups(results["scale"]):
        rows = [[name, f"{short:.1f}", f"{long:.1f}"] for name, (short, long) in slow.items()]
        tables.append(_table(["Lookups that miss the target", "Short log, ms", "Long log, ms"], rows))
    return "\n\n".join([results["machine"], *tables])


def draw(cycles: Results, path: Path) -> None:
    figure = Figure(figsize=(9, 2.6), layout="constrained")
    for axes, clients in zip(figure.subplots(1, 2, sharey=True), ("1", "32"), strict=True):
        runs = [each[clients] for each in cycles.values()]
        rates = [run["rate"] for run in runs]
        spread = [[abs(end(run["rounds"]) - run["rate"]) for run in runs] for end in (min, max)]
        colours = ["#2f6f5e" if name == "relaine" else "#b8bec4" for name in cycles]
        bars = axes.barh([_TITLES[name] for name in cycles], rates, xerr=spread, color=colours, ecolor="#555")
        axes.bar_label(bars, fmt="%.0f", padding=4)
        axes.set(title=f"{clients} client{'s' * (clients != '1')}", xlabel="Approval cycles a second")
        axes.margins(x=0.15)
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].invert_yaxis()
    figure.savefig(path, dpi=120)


def _cycle_targets(cycles: Results) -> Iterator[Line]:
    for clients, target, words in (("1", 2.5, "one client"), ("32", 3.5, "32 clients")):
        ratio = cycles["relaine"][clients]["rate"] / cycles["langgraph"][clients]["rate"]
        yield f"Cycles against LangGraph, {words}", f"{ratio:.2f} times", f"{target} times", ratio >= target


def _latency_targets(latency: Results) -> Iterator[Line]:
    for key, title, target in (
        ("acknowledgement", "Acknowledgement, at 100 commands a second", 100),
        ("click", "Click to the finished card", 150),
    ):
        measured = "p99 {p99_ms:.0f} ms, median {p50_ms:.0f} ms".format(**latency[key])
        yield title, measured, f"p99 under {target} ms", latency[key]["p99_ms"] < target


def _scale_targets(scale: Results) -> Iterator[Line]:
    short, long, idle, size = scale["short"], scale["long"], scale["idle"], f"{scale['events']:,} events"
    against, at_most = f"{size} against a tenth", f"{_SLOWER_AT_MOST} times as slow"
    ratio = scale["milliseconds"]["cycle"][1] / scale["milliseconds"]["cycle"][0]
    yield f"A cycle, {against}", f"{ratio:.2f} times", at_most, ratio <= _SLOWER_AT_MOST
    total, slow = len(scale["milliseconds"]) - 1, len(_slow_lookups(scale))
    yield f"Lookups, {against}", f"{total - slow} of {total} within it", f"each {at_most}", not slow
    for command in ("export", "verify"):
        time, memory = (long[command][key] / short[command][key] for key in ("seconds", "megabytes"))
        measured = "{seconds:.0f} s, {megabytes:.0f} MB".format(**long[command])
        measured += f": {time:.1f} and {memory:.2f} times a tenth's"
        is_met = time <= 10 * _SLOWER_AT_MOST and memory <= _SLOWER_AT_MOST
        yield f"`relaine {command}`, {size}", measured, "linear time, flat memory", is_met
    ratio = long["verify"]["seconds"] / long["bare_signature_seconds"]
    yield "Verification against its bare signatures", f"{ratio:.2f} times", "1.3 times", ratio <= 1.3
    ratio = long["start_seconds"] / short["start_seconds"]
    measured = "{:.2f} times: {start_seconds:.1f} s, or {replay_seconds:.0f} s with no summary".format(
        ratio, **long
    )
    yield f"Start-up, {against}", measured, "1.5 times as slow", ratio <= 1.5
    memory, cpu = idle["megabytes"], idle["cpu_percent"]
    yield f"Memory, {idle['pending']:,} proposals pending", f"{memory:.0f} MB", "under 200 MB", memory < 200
    yield "Idle CPU then", f"{cpu:.1f}% of a core", "near zero: under 1%", cpu < 1


def _slow_lookups(scale: Results) -> dict[str, list[float]]:
    times = scale["milliseconds"].items()
    return {name: pair for name, pair in times if name != "cycle" and pair[1] > _SLOWER_AT_MOST * pair[0]}


def _ranged(run: Results) -> str:
    return f"{run['rate']:.0f} ({min(run['rounds']):.0f} to {max(run['rounds']):.0f})"


def _table(heads: list[str], rows: list[list[Any]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in [heads, ["---"] * len(heads), *rows])
