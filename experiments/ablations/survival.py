"""Whether identities outlast the gaps in their labels."""

import collections
import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.optimize import linear_sum_assignment

from memot_jax.core.geometry import pairwise_iou
from memot_jax.io.tables import Table

_GRACE = 3  # frames on either side of a gap, in which an object that barely shows may be missed
_BIN = 4  # frames
_FEWEST = 10  # gaps behind a plotted point


def gaps(labels: Table, results: Table) -> Iterator[tuple[int, bool]]:
    """For each gap that a tracked object goes into: its frames, and whether the object comes out with the same id."""
    given: dict[int, dict[int, int]] = collections.defaultdict(dict)
    for frame in np.unique(labels.frames).tolist():
        truth, found = labels.between(frame, frame), results.between(frame, frame)
        ious = pairwise_iou(truth.boxes, found.boxes)
        for row, column in zip(*linear_sum_assignment(ious * (ious >= 0.5), maximize=True), strict=True):
            if ious[row, column] >= 0.5:
                given[truth.ids[row]][frame] = found.ids[column]
    for identity, ids in given.items():
        for last, back in itertools.pairwise(labels.frames[labels.ids == identity].tolist()):
            before = [ids[frame] for frame in range(last, last - _GRACE, -1) if frame in ids]
            after = [ids[frame] for frame in range(back, back + _GRACE) if frame in ids]
            if back > last + 1 and before:
                yield back - last - 1, bool(after[:1] == before[:1])


def plot(rows: Mapping[str, Sequence[tuple[int, bool]]], path: Path) -> None:
    """A line for each row: the share that survives, against the gap's length."""
    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.subplots()
    for name, outcomes in rows.items():
        lengths, survived = np.array(outcomes, int).reshape(-1, 2).T
        bins = (lengths - 1) // _BIN
        full = np.flatnonzero(np.bincount(bins) >= _FEWEST)
        axes.plot(*([x[bins == b].mean() for b in full] for x in (lengths, 100 * survived)), marker="o", label=name)
    axes.set(xlabel="Frames hidden", ylabel="Identities that survive (%)", ylim=(-2, 102))
    axes.legend()
    figure.savefig(path, dpi=120)
