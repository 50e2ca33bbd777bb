"""Tracking a table of detections, and collecting tracks into a table."""

from collections.abc import Iterable, Iterator

import numpy as np

from data_pipelines.tables import Table
from memot_jax.tracking.tracker import Tracker, Tracks


def track_rows(
    tracker: Tracker, table: Table, frame: int, features: np.ndarray | None = None, timestamp: float | None = None
) -> Tracks:
    """Track one frame of a table. `features` has a row for each of the table's."""
    rows = slice(*table.frames.searchsorted([frame, frame + 1]))
    given = None if features is None else features[rows]
    return tracker.update(table.boxes[rows], table.scores[rows], table.classes[rows], given, timestamp)


def track_table(
    tracker: Tracker, table: Table, frames: Iterable[int], features: np.ndarray | None = None
) -> Iterator[tuple[int, Tracks]]:
    """Track these frames, which are as far apart as the tracker's frame rate says."""
    return ((frame, track_rows(tracker, table, frame, features)) for frame in frames)


def as_table(frames: Iterable[tuple[int, Tracks]]) -> Table:
    """The tracks of some numbered frames, as results."""
    found = [(0, Tracks.none()), *frames]
    numbers = np.repeat([number for number, _ in found], [len(tracks) for _, tracks in found])
    ids, boxes, scores, classes = (
        np.concatenate([getattr(tracks, name) for _, tracks in found]) for name in ("ids", "boxes", "scores", "classes")
    )
    return Table(numbers, ids, boxes.astype(float), scores, classes, np.ones(len(ids)))
