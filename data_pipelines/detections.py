"""A detector's output on disk: a MOTChallenge table, and perhaps appearance features beside it."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from data_pipelines.errors import InputError
from data_pipelines.limits import MAX_FRAME
from data_pipelines.tables import Table, TableFile

_LEAST_FRAMES_FOR_A_RHYTHM = 8


@dataclasses.dataclass(frozen=True)
class DetectionFile:
    """The rows of a file, in frame order."""

    path: Path
    table: Table
    features: np.ndarray | None = None  # a row for each of the table's
    lines: np.ndarray | None = None  # and its number in the file

    @classmethod
    def read(cls, path: Path, last_frame: int | None = None) -> "DetectionFile":
        """Read a table, and `<stem>.npy` if there is one: an array with a row for each of the file's."""
        if not path.is_file():
            raise InputError(f"{path}: no such detections file")
        file = TableFile.read(path, last_frame, detections=True)
        table = file.noted()
        if len(table) and table.scores.min() == table.scores.max() <= 0:  # a placeholder, such as -1
            table = dataclasses.replace(table, scores=np.ones(len(table)))
        beside = path.with_suffix(".npy")
        return cls(path, table, _read_features(beside, len(table))[table.ids] if beside.is_file() else None, file.lines)

    def past_the_end(self, frames: int) -> InputError:
        """The error for a video that turns out to have only so many."""
        row = int(self.table.frames.searchsorted(frames + 1))
        where = self.path if self.lines is None else f"{self.path}, row {self.lines[row]}"
        return InputError(f"{where}: frame {self.table.frames[row]} is past the video's last, {frames}")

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
