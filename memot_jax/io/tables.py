"""`Table`, which holds a row for each box, and `TableFile`, which reads one from a file in any format."""

import dataclasses
import itertools
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Self

import numpy as np

from memot_jax.core.errors import InputError, warn_input
from memot_jax.core.geometry import are_normalized, to_corners
from memot_jax.core.types import Frame, Tracks
from memot_jax.io import table_checks
from memot_jax.io.classes import NO_CLASS, find_class, renumbered
from memot_jax.io.footage import NO_FOOTAGE, Footage
from memot_jax.io.read_options import DEFAULT_OPTIONS, InputFormat, ReadOptions
from memot_jax.io.readers.columns import STATUSES, Columns, Places
from memot_jax.io.readers.formats import read_columns

IGNORED_REGION = -2  # in labels, the class of a row that is not an object, but a region that nobody labelled

_KITTI_COLUMNS = ("truncated", "occluded")
_MAX_SAMPLED_ROWS = 100_000


@dataclasses.dataclass(frozen=True)
class Table:
    """The rows of a file of labels, results or detections, sorted by frame.

    Attributes:
        frames: [K] frame numbers, from 1.
        ids: [K] object or track ids. For detections, each row's index in its file.
        boxes: [K, 4] as (x1, y1, x2, y2), in pixels.
        scores: [K] confidences. In labels this is the mark, and 0 means that the row is ignored.
        classes: [K] class ids, or `NO_CLASS`.
        visibility: [K] the visible fraction of each box, or 1 where the file has none. In results it is 0 where
            `lost` is true.
        lost: [K] as in `Tracks`. By default, and in labels, it is false.
        predicted: [K] likewise. MOTChallenge's and KITTI's formats mark only the lost boxes as predicted.
        interpolated: [K] likewise.
        times: [K] seconds since the first frame, or None where they are not known.
    """

    frames: np.ndarray
    ids: np.ndarray
    boxes: np.ndarray
    scores: np.ndarray
    classes: np.ndarray
    visibility: np.ndarray
    lost: np.ndarray = None  # type: ignore[assignment]
    predicted: np.ndarray = None  # type: ignore[assignment]
    interpolated: np.ndarray = None  # type: ignore[assignment]
    times: np.ndarray | None = None

    def __post_init__(self) -> None:
        for name in "lost", "predicted", "interpolated":
            if getattr(self, name) is None:
                object.__setattr__(self, name, np.zeros(len(self.frames), bool))

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        """Selects rows with a mask, an array of indices or a slice."""
        return type(self)(**{name: column[rows] for name, column in vars(self).items() if column is not None})

    @classmethod
    def from_tracks(cls, frames: Iterable[tuple[int, Tracks]], class_ids: np.ndarray | None = None) -> Self:
        """Returns the tracks of some frames as a table of results, which is what the evaluator takes.

        Args:
            frames: each frame's number and tracks.
            class_ids: the id that the labels give to each of the tracker's classes. By default the ids are kept.
        """
        numbered = [(0, Tracks.empty()), *frames]
        tracks = Tracks.concatenate([part for _, part in numbered])
        return cls(
            frames=np.repeat([number for number, _ in numbered], [len(part) for _, part in numbered]),
            ids=tracks.ids,
            boxes=tracks.boxes.astype(float),
            scores=tracks.scores,
            classes=tracks.classes if class_ids is None else class_ids[tracks.classes],
            visibility=np.where(tracks.lost, 0.0, 1.0),
            lost=tracks.lost,
            predicted=tracks.predicted,
            interpolated=tracks.interpolated,
        )

    @classmethod
    def from_frames(cls, frames: Iterable[tuple[Frame, Tracks]], class_ids: np.ndarray | None = None) -> Self:
        """Returns what `track_video` yields as a table with times. `class_ids` is as for `from_tracks`."""
        timed = [(frame.number, frame.time, tracks) for frame, tracks in frames]  # The images are let go of.
        table = cls.from_tracks(((number, tracks) for number, _, tracks in timed), class_ids)
        frame_times = np.array([time for _, time, _ in timed], float)
        return dataclasses.replace(table, times=frame_times.repeat([len(tracks) for _, _, tracks in timed]))

    def with_times(self, fps: float) -> Self:
        """Returns the table with the times that its frames have at this rate."""
        return dataclasses.replace(self, times=(self.frames - 1) / fps)

    def merged_with(self, other: Self) -> Self:
        """Returns the rows of both tables, sorted by frame. They have times only if both tables do."""
        pairs = {name: (column, getattr(other, name)) for name, column in vars(self).items()}
        columns = {name: np.concatenate(pair) for name, pair in pairs.items() if all(c is not None for c in pair)}
        return type(self)(**columns)[np.argsort(columns["frames"], kind="stable")]

    def between(self, first: int, last: int) -> Self:
        """Returns the rows of the frames from `first` to `last`, inclusive."""
        start, stop = np.searchsorted(self.frames, [first, last + 1])
        return self[start:stop]

    def as_ignored_regions(self) -> Self:
        """Returns the boxes as rows of labels that stand for regions that nobody labelled."""
        count = len(self)
        return dataclasses.replace(
            self, ids=np.arange(count), scores=np.zeros(count), classes=np.full(count, IGNORED_REGION)
        )

    @property
    def is_normalized(self) -> bool:
        """Whether the coordinates are too small to be pixels."""
        return len(self) > 0 and are_normalized(self.boxes)


@dataclasses.dataclass(frozen=True)
class TableFile:
    """A table, with what else its file says, and what a message needs to point into that file.

    Attributes:
        path: the file.
        table: its tracks or its detections, with frames that count from 1.
        ignored_regions: the regions that it marks as not labelled, as `Table.as_ignored_regions` gives them.
        untracked: in labels or results, the boxes that belong to no track, as their id is -1 or missing.
        extra_columns: [K] for each of KITTI's "truncated" and "occluded", and "id" if the table's ids are not the
            file's own.
        format: the file's format.
        class_names: the name of each class id that has one.
        has_class_ids: false if the file has only names, so that its ids mean nothing to another file.
        counts_from_zero: whether the file was found to have a frame 0, so that the table's frames are higher by 1.
        start_is_known: whether the format says which frame is the first.
        box_layout_is_known: whether a header, the format or an option says what the four numbers of a box are.
        has_ids: whether any row has an id. It is true except in a detector's own output.
        places: how a row is named in a message.
        line_numbers: [K] the line number of each of the table's rows.
    """

    path: Path
    table: Table
    ignored_regions: Table
    untracked: Table
    extra_columns: dict[str, np.ndarray]
    format: InputFormat
    class_names: dict[int, str]
    has_class_ids: bool
    counts_from_zero: bool
    start_is_known: bool
    box_layout_is_known: bool
    has_ids: bool
    places: Places
    line_numbers: np.ndarray

    @classmethod
    def read(
        cls,
        path: Path,
        last_frame: int | None = None,
        detections: bool = False,
        options: ReadOptions = DEFAULT_OPTIONS,
        footage: Footage = NO_FOOTAGE,
    ) -> Self:
        """Reads and checks a file. A row that is invalid, or could be misread, raises `InputError`.

        Args:
            path: a file in any format, or a folder of YOLO files.
            last_frame: the length of the sequence, if it is known. By default it is that of `footage`.
            detections: whether the file holds detections, whose ids are not read, rather than labels or results.
            options: what the user says about the file.
            footage: what is known about its video.
        """
        columns = read_columns(path, options, footage, detections)
        table_checks.check_frames_and_classes(columns, last_frame or footage.length)
        counts_from_zero = bool((columns.values["frame"] == 0).any())

        is_region = columns.values.pop("is_region", np.zeros(len(columns), bool))
        has_id = columns.values.get("id", np.full(len(columns), -1)) >= 0
        is_untracked = np.zeros(len(columns), bool) if detections else ~has_id & ~is_region
        if is_untracked.any():
            _check_untracked_rows(columns, is_untracked, has_tracks=bool((has_id & ~is_region).any()))
        regions = _build_table(columns.select(is_region), counts_from_zero)
        untracked = _build_table(columns.select(is_untracked), counts_from_zero)
        columns = columns.select(~is_region & ~is_untracked)

        extra_columns = {name: columns.values[name] for name in _KITTI_COLUMNS if name in columns.values}
        ids = np.arange(len(columns)) if detections else table_checks.distinct_ids(columns)
        if not detections and (ids != columns.values["id"]).any():
            extra_columns["id"] = columns.values["id"]
        order = _frame_order(columns)
        file = cls(
            path=path,
            table=dataclasses.replace(_build_table(columns, counts_from_zero), ids=ids[order]),
            ignored_regions=regions.as_ignored_regions(),
            untracked=untracked,
            extra_columns={name: column[order] for name, column in extra_columns.items()},
            format=columns.format,
            class_names=columns.class_names,
            has_class_ids=columns.has_class_ids,
            counts_from_zero=counts_from_zero,
            start_is_known=columns.start_is_known or ("status" in columns.values and not counts_from_zero),
            box_layout_is_known=columns.box_layout_is_known,
            has_ids=bool(has_id.any()),
            places=columns.places,
            line_numbers=columns.line_numbers[order],
        )
        if detections:
            return file
        if options.checks:
            file._warn_if_detections()
        return file._with_label_names(dict(enumerate(footage.class_names, 1)))

    @property
    def fps(self) -> float | None:
        """The mean frame rate, if the file has times."""
        times = self.table.times
        if times is None or not len(times) or times[-1] <= times[0]:
            return None
        fps = float((self.table.frames[-1] - self.table.frames[0]) / (times[-1] - times[0]))
        return float(f"{fps:.5g}") or None  # The times were rounded when they were written.

    def table_with_warning(self) -> Table:
        """Returns the table, and warns the user if its frames were renumbered."""
        if self.counts_from_zero:
            warn_input(f"{self.path} counts frames from 0, so its frame 0 is frame 1 here")
        return self.table

    def labels(self) -> Table:
        """Returns the table as the evaluator takes labels: with its regions, and its untracked boxes as others."""
        table = self.table_with_warning()
        regions = self.ignored_regions.merged_with(self.untracked).as_ignored_regions()
        return table.merged_with(regions) if len(regions) else table

    def with_classes_of(self, names: Mapping[int, str]) -> Self:
        """Returns the file with its classes renumbered by name, to match those of another file's `class_names`."""
        if not (names and self.class_names):
            return self
        return self.with_class_ids(self.class_ids_among(names), names)

    def class_ids_among(self, names: Mapping[int, str]) -> dict[int, int]:
        """Returns the id that each of the file's classes has among these names. Other classes get higher ids."""
        known_ids = list(names)
        unused_ids = itertools.count(max(0, *known_ids) + 1)
        new_ids = {}
        for class_id in np.unique(self.table.classes).tolist():
            index = (
                find_class(self.class_names[class_id], list(names.values())) if class_id in self.class_names else None
            )
            if index is not None and known_ids[index] != NO_CLASS:
                new_ids[class_id] = known_ids[index]
            else:
                new_ids[class_id] = NO_CLASS if class_id == NO_CLASS else next(unused_ids)
        return new_ids

    def with_class_ids(self, new_ids: Mapping[int, int], names: Mapping[int, str]) -> Self:
        """Returns the file with a new id for each class. `names` names the new ids, where it has a name for them."""
        own_names = {new_ids[class_id]: name for class_id, name in self.class_names.items() if class_id in new_ids}
        table = dataclasses.replace(self.table, classes=renumbered(self.table.classes, new_ids))
        return dataclasses.replace(self, table=table, class_names=own_names | dict(names))

    def location(self, row: int) -> str:
        """Returns the file and line of one of the table's rows, to start a message with."""
        return self.places.describe(int(self.line_numbers[row]))

    def _with_label_names(self, label_names: dict[int, str]) -> Self:
        """Gives the sequence's names to a file that has none, and the sequence's ids to one that has only names."""
        if not self.class_names:
            return dataclasses.replace(self, class_names=label_names)
        return self if self.has_class_ids else self.with_classes_of(label_names)

    def _warn_if_detections(self) -> None:
        sample = self.table[:_MAX_SAMPLED_ROWS]
        has_confidences = (sample.scores % 1 > 0).any()
        if has_confidences and table_checks.ids_only_count_rows(sample.frames, sample.ids, sample.boxes):
            warn_input(
                f"{self.path}: its ids only count the rows, and it has scores, so it may hold detections; "
                "it is read as tracks"
            )


def read_table(path: Path, last_frame: int | None = None) -> Table:
    """Reads the tracks in a file of labels or results. A row past `last_frame` raises `InputError`."""
    return TableFile.read(path, last_frame).table_with_warning()


def read_ignored_regions(path: Path, last_frame: int | None = None) -> Table:
    """Reads a file of regions that nobody labelled, as rows of labels that have a mark of 0 and `IGNORED_REGION`."""
    file = TableFile.read(path, last_frame, detections=True, options=ReadOptions("mot"))
    return file.table_with_warning().as_ignored_regions()


def _check_untracked_rows(columns: Columns, is_untracked: np.ndarray, has_tracks: bool) -> None:
    """Tells the user of boxes that have no id, or raises `InputError` if no box has one."""
    location = columns.location(int(is_untracked.argmax()))
    if not has_tracks:
        raise InputError(f"{location}: no row has an id of 0 or more; detections cannot serve as labels or results")
    warn_input(f"{location}: a box with no id belongs to no track; {is_untracked.sum():,} such are left out")


def _frame_order(columns: Columns) -> np.ndarray | slice:
    """Returns the index that sorts the rows by frame. It copies nothing if they are sorted already."""
    frames = columns.values["frame"]
    return slice(None) if (frames[1:] >= frames[:-1]).all() else np.argsort(frames, kind="stable")


def _build_table(columns: Columns, counts_from_zero: bool) -> Table:
    """Returns the rows sorted by frame, with defaults for the columns that the file lacks. All ids are -1."""
    values = columns.values
    count = len(columns)
    lost = values.get("lost", np.zeros(count, bool))
    status = values.get("status")
    visibility = values.get("visibility", np.ones(count))
    table = Table(
        frames=values["frame"].astype(np.int64) + counts_from_zero,
        ids=np.broadcast_to(np.int64(-1), count),
        boxes=_corners(values),
        scores=values["score"] if "score" in values else np.ones(count),
        classes=values["class"].astype(np.int64) if "class" in values else np.full(count, NO_CLASS),
        visibility=np.where(visibility < 0, 1, visibility) * ~lost,
        lost=lost,
        predicted=lost if status is None else status != STATUSES.index("detected"),
        interpolated=np.zeros(count, bool) if status is None else status == STATUSES.index("interpolated"),
        times=values.get("time"),
    )
    return table[_frame_order(columns)]


def _corners(values: dict[str, np.ndarray]) -> np.ndarray:
    """Returns the boxes [K, 4] as (x1, y1, x2, y2), from whichever columns give them."""
    if "centre_x" in values:
        return to_corners(np.stack([values[name] for name in ("centre_x", "centre_y", "width", "height")], axis=1))
    if "right" in values:
        return np.stack([values[name] for name in ("left", "top", "right", "bottom")], axis=1)
    boxes = np.stack([values[name] for name in ("left", "top", "width", "height")], axis=1)
    boxes[:, 2:] += boxes[:, :2]
    return boxes
