"""A detector's output on disk: a MOTChallenge table, and perhaps appearance features beside it."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from data_pipelines.errors import InputError
from data_pipelines.tables import Table, read_table

MAX_FRAME = 10_000_000  # almost four days at 30 frames a second
MAX_DETECTIONS = 4096  # a frame
_LEAST_FRAMES_FOR_A_RHYTHM = 8


@dataclasses.dataclass(frozen=True)
class DetectionFile:
    """The rows of a file, in frame order."""

    path: Path
    table: Table
    features: np.ndarray | None = None  # a row for each of the table's

    @classmethod
    def read(cls, path: Path, last_frame: int | None = None) -> "DetectionFile":
        """Read a table, and `<stem>.npy` if there is one: an array with a row for each of the file's."""
        if not path.is_file():
            raise InputError(f"{path}: no such detections file")
        table = read_table(path, last_frame, detections=True)
        frames, counts = np.unique(table.frames, return_counts=True)
        if frames.max(initial=0) > MAX_FRAME:
            raise InputError(f"{path}: frame {frames[-1]:,} is past the limit of {MAX_FRAME:,}")
        if counts.max(initial=0) > MAX_DETECTIONS:
            frame = frames[counts.argmax()]
            raise InputError(f"{path}: frame {frame} has {counts.max():,} boxes, and the limit is {MAX_DETECTIONS:,}")
        if len(table) and table.scores.min() == table.scores.max() <= 0:  # a placeholder, such as -1
            table = dataclasses.replace(table, scores=np.ones(len(table)))
        beside = path.with_suffix(".npy")
        return cls(path, table, _read_features(beside, len(table))[table.ids] if beside.is_file() else None)

    @functools.cached_property
    def last_frame(self) -> int:
        """0 if there are no rows."""
        return int(self.table.frames.max(initial=0))

    @functools.cached_property
    def looked_at(self) -> range:
        """The frames that the detector saw, as far as its rows tell: from its first on, at their common spacing.

        So a file with a row in every fifth frame is not taken for four empty frames and a full one.
        """
        frames = np.unique(self.table.frames)
        step = np.gcd.reduce(np.diff(frames)) if len(frames) >= _LEAST_FRAMES_FOR_A_RHYTHM else 1
        return range(int(frames.min(initial=MAX_FRAME + 1)), MAX_FRAME + 1, int(step))

    def among(self, frames: range) -> range:
        """Those of some consecutive frames that the detector saw, up to its last row."""
        seen = self.looked_at
        skipped = max(-(-(frames.start - seen.start) // seen.step), 0)
        return range(seen.start + skipped * seen.step, min(frames.stop, self.last_frame + 1), seen.step)

    def busy(self, last: int, margin: int) -> Iterator[int]:
        """The frames from 1 to `last`, but for those that come more than `margin` frames after any row."""
        starts = [1, *np.unique(self.table.frames).tolist(), last + 1]
        for start, stop in itertools.pairwise(starts):
            yield from range(start, min(stop, start + margin + 1))

    def at(self, frame: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray | None]:
        """One frame's boxes, scores, classes and features."""
        rows, table = slice(*self.table.frames.searchsorted([frame, frame + 1])), self.table
        features = None if self.features is None else self.features[rows]
        return table.boxes[rows], table.scores[rows], table.classes[rows], features


def _read_features(path: Path, rows: int) -> np.ndarray:
    try:
        features: np.ndarray = np.load(path).astype(np.float32)
    except (ValueError, EOFError) as error:
        raise InputError(f"{path}: not a NumPy array of numbers ({error})") from error
    if features.ndim != 2 or len(features) != rows:
        raise InputError(f"{path}: shape {list(features.shape)}, but the detections beside it need [{rows}, F]")
    if not (finite := np.isfinite(features).all(axis=1)).all():
        raise InputError(f"{path}, row {finite.argmin() + 1}: a value is NaN or infinite")
    return features
