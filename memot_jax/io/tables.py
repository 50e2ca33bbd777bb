"""MOTChallenge's text format. Each row is one box: frame, id, left, top, width, height, score, class, visibility."""

import dataclasses
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Self

import numpy as np

from memot_jax.core.errors import InputError, warn_input
from memot_jax.core.geometry import are_normalized, pairwise_iou
from memot_jax.core.limits import MAX_BOXES, MAX_FRAME
from memot_jax.core.types import Tracks
from memot_jax.io.columns import Columns, read_columns
from memot_jax.io.read_options import DEFAULT_OPTIONS, ReadOptions

NO_CLASS = -1
IGNORED_REGION = -2  # in labels, the class of a row that is not an object, but a region that nobody labelled

_NORMALIZED_DECIMALS = 6
_PIXEL_DECIMALS = 2
_SIZE_DIGITS = 3  # a result's typical width or height has at least this many significant digits

# Ids look like row numbers once they jump across the image, or vanish, more often than a tracker's would.
_MAX_COINCIDENCES = 4
_MAX_JUMP_FRACTION = 0.05


@dataclasses.dataclass(frozen=True)
class Table:
    """The rows of a file of labels, results or detections, sorted by frame.

    Attributes:
        frames: [K] frame numbers, from 1.
        ids: [K] object or track ids. For detections, each row's index in its file.
        boxes: [K, 4] as (x1, y1, x2, y2), in pixels.
        scores: [K] confidences. In labels this is the mark, and 0 means that the row is ignored.
        classes: [K] class ids, or `NO_CLASS`.
        visibility: [K] the visible fraction of each box, or 1 where the file has none. In results, 0 marks a box
            that is only predicted.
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

    def merged_with(self, other: Self) -> Self:
        """Returns the rows of both tables, sorted by frame."""
        columns = {
            name: np.concatenate([column, getattr(other, name)])
            for name, column in vars(self).items()
            if name != "times"
        }
        return type(self)(**columns)[np.argsort(columns["frames"], kind="stable")]

    def between(self, first: int, last: int) -> Self:
        """Returns the rows of the frames from `first` to `last`, inclusive."""
        start, stop = np.searchsorted(self.frames, [first, last + 1])
        return self[start:stop]

    @property
    def is_normalized(self) -> bool:
        """Whether the coordinates are too small to be pixels."""
        return len(self) > 0 and are_normalized(self.boxes)


@dataclasses.dataclass(frozen=True)
class TableFile:
    """A table, with what a message needs to point into its file.

    Attributes:
        path: the file.
        table: its rows, with frames that count from 1.
        line_numbers: [K] the line number of each of the table's rows.
        counts_from_zero: whether the file's frames count from 0, so that the table's are higher by 1.
    """

    path: Path
    table: Table
    line_numbers: np.ndarray
    counts_from_zero: bool
    class_names: dict[int, str] = dataclasses.field(default_factory=dict)
    has_class_ids: bool = True
    start_is_known: bool = False
    format: str = "mot"
    fps: float | None = None

    @property
    def ignored_regions(self) -> Table:
        return self.table[:0]

    untracked = ignored_regions

    def labels(self) -> Table:
        return self.table_with_warning()

    def with_classes_of(self, names: dict[int, str]) -> Self:
        return self

    @classmethod
    def read(
        cls, path: Path, last_frame: int | None = None, detections: bool = False, options: ReadOptions = DEFAULT_OPTIONS
    ) -> Self:
        """Reads and checks a file. A row that is invalid, or could be misread, raises `InputError`.

        Args:
            path: the file.
            last_frame: the length of the sequence, if it is known.
            detections: whether the file holds detections, whose ids are not read, rather than labels or results.
        """
        columns = read_columns(path, needs_id=not detections)
        if detections:
            _check_has_id_column(columns)
            columns.values["id"] = np.arange(len(columns.line_numbers))
        _check_values(columns, last_frame)
        counts_from_zero = bool((columns.values["frame"] == 0).any())
        table = _build_table(columns, frame_offset=int(counts_from_zero))
        if not detections:
            _check_ids(columns, table)
        order = np.argsort(table.frames, kind="stable")
        return cls(path, table[order], columns.line_numbers[order], counts_from_zero)

    def table_with_warning(self) -> Table:
        """Returns the table, and warns the user if its frames were renumbered."""
        if self.counts_from_zero:
            warn_input(f"{self.path} counts frames from 0, so its frame 0 is frame 1 here")
        return self.table

    def location(self, row: int) -> str:
        """Returns the file and line of one of the table's rows, to start a message with."""
        return f"{self.path}, row {self.line_numbers[row]}"


def read_table(path: Path, last_frame: int | None = None) -> Table:
    """Reads a file of labels or results. A row past `last_frame` raises `InputError`."""
    return TableFile.read(path, last_frame).table_with_warning()


def read_ignored_regions(path: Path, last_frame: int | None = None) -> Table:
    """Reads a file of regions that nobody labelled, as rows of labels that have a mark of 0 and `IGNORED_REGION`."""
    regions = TableFile.read(path, last_frame, detections=True).table_with_warning()
    return dataclasses.replace(regions, scores=np.zeros(len(regions)), classes=np.full(len(regions), IGNORED_REGION))


def format_results(frame: int, tracks: Tracks, class_ids: np.ndarray | None = None) -> str:
    """Returns one frame's lines of a results file. The visibility is 0 for a lost track, and otherwise -1.

    Args:
        frame: the frame's number.
        tracks: its tracks.
        class_ids: the id to write for each of the tracker's classes. By default the ids are kept.
    """
    digits = _decimals(tracks.boxes)
    classes = tracks.classes if class_ids is None else class_ids[tracks.classes]
    columns = tracks.ids, tracks.boxes, tracks.scores, classes, np.where(tracks.lost, 0, -1)
    rows = zip(*(column.tolist() for column in columns), strict=True)
    lines = []
    for track_id, (x1, y1, x2, y2), score, class_id, visibility in rows:
        box = f"{x1:.{digits}f},{y1:.{digits}f},{x2 - x1:.{digits}f},{y2 - y1:.{digits}f}"
        lines.append(f"{frame},{track_id},{box},{score:.4f},{class_id},{visibility},-1\n")
    return "".join(lines)


def _decimals(boxes: np.ndarray) -> int:
    """Returns the number of decimals that resolves these boxes, be they in pixels, normalized, or in degrees."""
    usual = _NORMALIZED_DECIMALS if are_normalized(boxes) else _PIXEL_DECIMALS
    size = (boxes[:, 2:] - boxes[:, :2]).mean() if len(boxes) else 0
    return max(usual, _SIZE_DIGITS - 1 - math.floor(math.log10(size))) if size > 0 else usual


def _build_table(columns: Columns, frame_offset: int) -> Table:
    """Returns the rows in the file's order, with defaults for the columns that the file lacks."""
    values = columns.values
    count = len(columns.line_numbers)
    right = values["right"] if "right" in values else values["left"] + values["width"]
    bottom = values["bottom"] if "bottom" in values else values["top"] + values["height"]
    visibility = values.get("visibility", np.ones(count))
    return Table(
        frames=values["frame"].astype(np.int64) + frame_offset,
        ids=values["id"].astype(np.int64),
        boxes=np.stack([values["left"], values["top"], right, bottom], axis=1),
        scores=values.get("score", np.ones(count)),
        classes=values.get("class", np.full(count, NO_CLASS)).astype(np.int64),
        visibility=np.where(visibility < 0, 1, visibility),
        lost=(visibility == 0) & (visibility < 0).any(),
    )


def _check_has_id_column(columns: Columns) -> None:
    """Rejects detections with no header and no id column, which would be read one column off."""
    if columns.has_header:
        return
    values = columns.values
    ids_are_coordinates = (values["id"] % 1 > 0).any()
    heights_are_scores = (values["height"] <= 1).all() and (values["width"] > 2).any()
    if ids_are_coordinates or heights_are_scores:
        raise InputError(
            f"{columns.path}, row {columns.line_numbers[0]}: expected frame, id, left, top, width, height, score; "
            "for other columns, add a header such as frame,x1,y1,x2,y2,score"
        )


def _check_values(columns: Columns, last_frame: int | None) -> None:
    """Rejects a frame, id or class that is fractional or out of range."""
    values = columns.values
    for name in "frame", "id", "class":
        if name in values:
            columns.reject_rows(values[name] % 1 != 0, f"the {name} is not a whole number")
    _check_frames(columns, last_frame)
    columns.reject_rows(values["id"] < 0, "id {id} is no identity; detections cannot serve as labels or results")
    if "class" in values:
        columns.reject_rows(np.abs(values["class"]) >= 2**31, "the class is past the limit of 2^31")


def _check_frames(columns: Columns, last_frame: int | None) -> None:
    """Rejects a frame that lies outside the sequence, or has too many boxes."""
    frames = columns.values["frame"]
    columns.reject_rows(frames < 0, "frame {frame}, but frames count from 1, or from 0")
    if last_frame:
        columns.reject_rows(frames > last_frame, f"frame {{frame}} is past the sequence's last, {last_frame}")
    columns.reject_rows(frames > MAX_FRAME, f"frame {{frame}} is past the limit of {MAX_FRAME:,}")
    if last_frame and frames.max(initial=0) == last_frame:
        columns.reject_rows(frames == 0, f"frame 0, and frame {last_frame} too, but there are only {last_frame} frames")

    _, frame_indices, box_counts = np.unique(frames, return_inverse=True, return_counts=True)
    most_boxes = int(box_counts.max(initial=0))
    if most_boxes > MAX_BOXES:
        message = f"frame {{frame}} has {most_boxes:,} boxes, and the limit is {MAX_BOXES:,}"
        columns.reject_rows(box_counts[frame_indices] == most_boxes, message)


def _check_ids(columns: Columns, table: Table) -> None:
    """Rejects an id that is used twice in a frame, and warns if the rows look like detections rather than tracks."""
    order = np.lexsort((table.ids, table.frames))
    same_frame = np.diff(table.frames[order]) == 0
    id_steps = np.diff(table.ids[order])
    repeated = np.zeros(len(table), bool)
    repeated[order[1:]] = same_frame & (id_steps == 0)
    columns.reject_rows(repeated, "id {id} appears twice in frame {frame}")

    has_confidences = (table.scores % 1 > 0).any()
    ids_are_consecutive = (id_steps[same_frame] == 1).all()
    if has_confidences and ids_are_consecutive and _ids_follow_no_object(table):
        warn_input(
            f"{columns.path}: its ids only count the rows, and it has scores, so it may hold detections; "
            "it is read as tracks"
        )


def _ids_follow_no_object(table: Table) -> bool:
    """Returns whether no id lasts two frames, or ids often jump to a box that does not overlap their last one."""
    by_id = table[np.lexsort((table.frames, table.ids))]
    continued = np.flatnonzero(np.diff(by_id.ids) == 0)
    if not len(continued):
        return len(np.unique(table.frames)) > _MAX_COINCIDENCES
    jumps = pairwise_iou(by_id.boxes[continued, None], by_id.boxes[continued + 1, None]) == 0
    return bool(jumps.sum() > _MAX_COINCIDENCES and jumps.mean() > _MAX_JUMP_FRACTION)
