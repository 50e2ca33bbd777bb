"""Timing several contenders in one run."""

import importlib
import statistics
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple


class Row(NamedTuple):
    """A line of the printed table."""

    work: str
    measured: str
    figure: str
    target: str = ""

    def __str__(self) -> str:
        return f"| {' | '.join(self)} |"


def race(contenders: Mapping[str, Callable[[], Any]], rounds: int, repeats: int = 1) -> dict[str, float]:
    """Each one's median seconds. They take turns, so that a machine that slows down does so for all."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for call in contenders.values():
        call()
    for _ in range(rounds):
        for name, call in contenders.items():
            times[name] += [seconds(call) for _ in range(repeats)]
    return {name: statistics.median(each) for name, each in times.items()}


def seconds(call: Callable[[], Any]) -> float:
    """How long one call takes."""
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def ratio(work: str, times: Mapping[str, float], peer: str, target: float | None, ours: str = "ours") -> Row:
    """How many times as fast as a peer."""
    measured = ", ".join(f"{name} {duration(times[name])}" for name in (ours, peer))
    return Row(work, measured, f"{times[peer] / times[ours]:.2f}x", f"{target:g}x" if target else "")


def duration(seconds: float) -> str:
    """With a unit that suits it."""
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def run(module: str, part: str, root: Path) -> None:
    """Print the rows of one part of the benchmark."""
    for row in getattr(importlib.import_module(f"experiments.speed.{module}"), part)(root):
        print(row, flush=True)
