"""Tracks as a table, which is what the evaluator takes."""

from collections.abc import Iterable

import numpy as np

from data_pipelines.tables import Table
from memot_jax.tracking.tracker import Tracks


def as_table(frames: Iterable[tuple[int, Tracks]]) -> Table:
    """The tracks of some numbered frames, as results."""
    found = [(0, Tracks.none()), *frames]
    numbers = np.repeat([number for number, _ in found], [len(tracks) for _, tracks in found])
    ids, boxes, scores, classes = (
        np.concatenate([getattr(tracks, name) for _, tracks in found]) for name in ("ids", "boxes", "scores", "classes")
    )
    return Table(numbers, ids, boxes.astype(float), scores, classes, np.ones(len(ids)))
