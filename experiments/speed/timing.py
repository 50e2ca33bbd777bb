"""Timing calls, and printing the results as a Markdown table."""

import importlib
import statistics
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple


class Row(NamedTuple):
    """A row of the table."""

    work: str
    measured: str  # the measurements that the result comes from
    result: str

    def __str__(self) -> str:
        return f"| {' | '.join(self)} |"


def time_once(call: Callable[[], Any]) -> float:
    """Returns the seconds that one call takes."""
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def time_interleaved(calls: Mapping[str, Callable[[], Any]], rounds: int, repeats: int = 1) -> dict[str, float]:
    """Returns the median seconds of each call, by name, after one call to warm up.

    The calls take turns, so that a change in the machine's speed affects all of them alike.

    Args:
        calls: the functions to time, by name.
        rounds: the number of turns that each gets.
        repeats: the number of times that it is called in a turn.
    """
    for call in calls.values():
        call()
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            times[name] += [time_once(call) for _ in range(repeats)]
    return {name: statistics.median(samples) for name, samples in times.items()}


def time_median(call: Callable[[], Any], count: int) -> float:
    """Returns the median seconds of `count` calls, after one call to warm up."""
    return time_interleaved({"call": call}, count)["call"]


def speedup_row(work: str, times: Mapping[str, float], baseline: str, ours: str = "ours") -> Row:
    """Returns a row with two of the `times`, and how many times as fast `ours` is as `baseline`."""
    measured = f"{ours} {format_duration(times[ours])}, {baseline} {format_duration(times[baseline])}"
    return Row(work, measured, f"{times[baseline] / times[ours]:.2f}x")


def format_duration(seconds: float) -> str:
    """Returns a duration to three digits, in seconds or milliseconds."""
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def print_header() -> None:
    """Prints the table's header."""
    print(Row("Work", "Measured", "Result"))
    print(Row("---", "---", "---"), flush=True)


def run_benchmark(module: str, name: str, root: Path) -> None:
    """Imports a benchmark from one of this package's modules, runs it on the data in `root`, and prints its rows."""
    benchmark = getattr(importlib.import_module(f"experiments.speed.{module}"), name)
    for row in benchmark(root):
        print(row, flush=True)
