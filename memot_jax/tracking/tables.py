"""Tracks as a table, which is what the evaluator takes."""

from collections.abc import Iterable

import numpy as np

from data_pipelines.tables import Table
from memot_jax.tracking.tracker import Tracks


def as_table(frames: Iterable[tuple[int, Tracks]], class_numbers: np.ndarray | None = None) -> Table:
    """The tracks of some numbered frames, as results. `class_numbers` are what the labels call each class."""
    found = [(0, Tracks.none()), *frames]
    numbers = np.repeat([number for number, _ in found], [len(tracks) for _, tracks in found])
    ids, boxes, scores, classes = (
        np.concatenate([getattr(tracks, name) for _, tracks in found]) for name in ("ids", "boxes", "scores", "classes")
    )
    classes = classes if class_numbers is None else class_numbers[classes]
    return Table(numbers, ids, boxes.astype(float), scores, classes, np.ones(len(ids)))
