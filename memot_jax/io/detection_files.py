"""A detector's output on disk: a table in any format, and optionally re-ID features next to it."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

import numpy as np

from memot_jax.core.errors import InputError, list_names, warn_input
from memot_jax.core.limits import MAX_FRAME
from memot_jax.core.types import Detections
from memot_jax.io.benchmarks import scored_class_names
from memot_jax.io.classes import NO_CLASS
from memot_jax.io.footage import NO_FOOTAGE, Footage
from memot_jax.io.read_options import DEFAULT_OPTIONS, ReadOptions
from memot_jax.io.readers.columns import Places
from memot_jax.io.tables import Table, TableFile

_MIN_FRAMES_FOR_A_STRIDE = 8  # with fewer frames, an even spacing could be a coincidence


@dataclasses.dataclass(frozen=True)
class DetectionFile:
    """The rows of a detections file, in frame order."""

    path: Path
    table: Table
    features: np.ndarray | None = None  # [K, F], a re-ID feature for each row of the table
    line_numbers: np.ndarray | None = None  # [K], each row's place in the file
    places: Places | None = None  # how such a place is named in a message
    class_names: dict[int, str] = dataclasses.field(default_factory=dict)  # by the table's class ids
    new_class_ids: dict[int, int] = dataclasses.field(
        default_factory=dict
    )  # the table's, by the file's, if they differ
    has_made_up_ids: bool = False  # whether its classes have only names, which no labels.txt numbers
    fps: float | None = None  # if the file has times

    @classmethod
    def read(
        cls,
        path: Path,
        last_frame: int | None = None,
        options: ReadOptions = DEFAULT_OPTIONS,
        footage: Footage = NO_FOOTAGE,
    ) -> Self:
        """Reads a table, and the features in `<stem>.npy` if that exists. The arguments are `TableFile.read`'s.

        Where both the file's classes and the sequence's have names, the table has the sequence's class ids.
        """
        if not path.exists():
            raise InputError(f"{path}: no such detections file")
        file = TableFile.read(path, last_frame, True, options, footage)
        file = dataclasses.replace(file, class_names=_class_names(file, options.class_names, footage.class_names))
        label_names = dict(enumerate(scored_class_names(footage.name, footage.class_names), 1))
        new_class_ids = {}
        if label_names and file.class_names and file.class_names != label_names:
            new_class_ids = file.class_ids_among(label_names)
            file = file.with_class_ids(new_class_ids, label_names)

        table = file.table_with_warning()
        if _has_placeholder_scores(file, options.checks):
            table = dataclasses.replace(table, scores=np.ones(len(table)))
        features_path = path.absolute().with_suffix(".npy")
        # A detection's id is its place in the file, which is the order that the features are in.
        features = _read_features(features_path, len(table))[table.ids] if features_path.is_file() else None
        return cls(
            path=path,
            table=table,
            features=features,
            line_numbers=file.line_numbers,
            places=file.places,
            class_names=file.class_names,
            new_class_ids=new_class_ids if file.has_class_ids else {},
            has_made_up_ids=not (file.has_class_ids or label_names),
            fps=file.fps,
        )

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
            places = self.places or Places(str(self.path))
            where = self.path if self.line_numbers is None else places.describe(int(self.line_numbers[row]))
            raise InputError(f"{where}: frame {self.table.frames[row]} is past the video's last, {frame_count}")

    @functools.cached_property
    def _frames_with_rows(self) -> np.ndarray:
        return np.unique(self.table.frames)


def _class_names(file: TableFile, given_names: dict[int, str], label_names: Sequence[str]) -> dict[int, str]:
    """Returns the names of a file's class ids: those that the user gave, else its own, else those of labels.txt."""
    class_ids = np.unique(file.table.classes).tolist()
    if given_names and class_ids:
        if len(given_names) == 1 and class_ids == [NO_CLASS]:
            return {NO_CLASS: next(iter(given_names.values()))}
        if not file.has_class_ids or given_names.keys().isdisjoint(class_ids):
            own = list_names([*file.class_names.values()] or [str(class_id) for class_id in class_ids])
            raise InputError(f"{file.path}: --class-names numbers none of its classes, which are {own}")
        return given_names
    if file.class_names or not class_ids:
        return file.class_names
    # The lines of labels.txt count from 1, but most detectors' classes count from 0, and so do all of YOLO's.
    if 0 in class_ids or file.format == "yolo":
        return dict(enumerate(label_names)) if max(class_ids) < len(label_names) else {}
    return dict(enumerate(label_names, 1))


def _has_placeholder_scores(file: TableFile, checks: bool) -> bool:
    """Returns whether the column of scores holds no confidences, and tells the user if that is a guess."""
    scores = file.table.scores
    if len(scores) and scores.min() == scores.max() <= 0:
        return True
    # In labels that serve as detections, a 0 marks a row to ignore. In MOT20's public detections, most boxes have one.
    if not checks or file.has_ids or scores.all() or not np.isin(scores, (0, 1)).all():
        return False
    warn_input(f"{file.path}: every score is 0 or 1, so all boxes are tracked; --no-checks leaves out those with a 0")
    return True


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
