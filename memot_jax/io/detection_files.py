"""A detector's output on disk: a MOTChallenge table, and optionally re-ID features next to it."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Self

import numpy as np

from memot_jax.core.errors import InputError
from memot_jax.core.limits import MAX_FRAME
from memot_jax.core.types import Detections
from memot_jax.io.tables import Table, TableFile

_MIN_FRAMES_FOR_A_STRIDE = 8  # with fewer frames, an even spacing could be a coincidence


@dataclasses.dataclass(frozen=True)
class DetectionFile:
    """The rows of a detections file, in frame order."""

    path: Path
    table: Table
    features: np.ndarray | None = None  # [K, F], a re-ID feature for each row of the table
    line_numbers: np.ndarray | None = None  # [K], each row's place in the file

    @classmethod
    def read(cls, path: Path, last_frame: int | None = None) -> Self:
        """Reads a table, and the features in `<stem>.npy` if that exists. Rows past `last_frame` are refused."""
        if not path.is_file():
            raise InputError(f"{path}: no such detections file")
        file = TableFile.read(path, last_frame, detections=True)
        table = file.table_with_warning()
        scores_are_placeholders = len(table) and table.scores.min() == table.scores.max() <= 0
        if scores_are_placeholders:
            table = dataclasses.replace(table, scores=np.ones(len(table)))
        features_path = path.with_suffix(".npy")
        # A detection's id is its place in the file, which is the order that the features are in.
        features = _read_features(features_path, len(table))[table.ids] if features_path.is_file() else None
        return cls(path, table, features, file.line_numbers)

    @functools.cached_property
    def last_frame(self) -> int:
        """The highest frame number, or 0 if there are no rows."""
        return int(self.table.frames.max(initial=0))

    @functools.cached_property
    def detector_frames(self) -> range:
        """The frames that the detector ran on: from the first with a row onwards, at the rows' common stride.

        So a file with rows in every fifth frame is not read as four empty frames and a full one.
        """
        frames = self._frames_with_rows
        stride = np.gcd.reduce(np.diff(frames)) if len(frames) >= _MIN_FRAMES_FOR_A_STRIDE else 1
        return range(int(frames.min(initial=MAX_FRAME + 1)), MAX_FRAME + 1, int(stride))

    def detector_frames_in(self, frames: range) -> range:
        """Returns those of some consecutive frames that the detector ran on, up to the last frame with a row."""
        first = self.detector_frames.start
        stride = self.detector_frames.step
        strides_before = len(range(first, frames.start, stride))
        return range(first + strides_before * stride, min(frames.stop, self.last_frame + 1), stride)

    def frames_near_rows(self, last_frame: int, margin: int) -> Iterator[int]:
        """Yields the frames from 1 to `last_frame`, except those more than `margin` frames after the latest row."""
        starts = [1, *self._frames_with_rows.tolist(), last_frame + 1]
        for start, next_start in itertools.pairwise(starts):
            yield from range(start, min(next_start, start + margin + 1))

    def at(self, frame: int) -> Detections:
        """Returns one frame's detections."""
        rows = slice(*self.table.frames.searchsorted([frame, frame + 1]))
        features = None if self.features is None else self.features[rows]
        return Detections(self.table.boxes[rows], self.table.scores[rows], self.table.classes[rows], features)

    def check_fits(self, frame_count: int) -> None:
        """Raises `InputError` if a row lies past the end of a video with this many frames."""
        if self.last_frame > frame_count:
            row = int(self.table.frames.searchsorted(frame_count + 1))
            where = self.path if self.line_numbers is None else f"{self.path}, row {self.line_numbers[row]}"
            raise InputError(f"{where}: frame {self.table.frames[row]} is past the video's last, {frame_count}")

    @functools.cached_property
    def _frames_with_rows(self) -> np.ndarray:
        return np.unique(self.table.frames)


def _read_features(path: Path, rows: int) -> np.ndarray:
    try:
        features: np.ndarray = np.load(path).astype(np.float32)
    except (ValueError, EOFError) as error:
        raise InputError(f"{path}: not a NumPy array of numbers ({error})") from error
    if features.ndim != 2 or len(features) != rows:
        raise InputError(f"{path}: shape {list(features.shape)}, but the detections beside it need [{rows}, F]")
    finite = np.isfinite(features).all(axis=1)
    if not finite.all():
        raise InputError(f"{path}, row {finite.argmin() + 1}: a value is NaN or infinite")
    return features
