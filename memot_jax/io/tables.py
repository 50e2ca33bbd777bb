"""MOTChallenge text: one box a row, as frame, id, left, top, width, height, score, class, visibility."""

import dataclasses
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from memot_jax.core.errors import InputError, warn_input
from memot_jax.core.geometry import pairwise_iou
from memot_jax.core.limits import MAX_BOXES, MAX_FRAME
from memot_jax.core.types import Tracks
from memot_jax.io.columns import Columns, read_columns

NO_CLASS = -1
_LARGEST_SHARE = 4  # boxes that reach no further are in shares of the picture, not in pixels


@dataclasses.dataclass(frozen=True)
class Table:
    """Labels, results or detections, in frame order."""

    frames: np.ndarray  # [K], from 1
    ids: np.ndarray  # [K]; in detections, each row's place in its file
    boxes: np.ndarray  # [K, 4] as (x1, y1, x2, y2) in pixels
    scores: np.ndarray  # [K]; in labels, 0 marks a row to ignore
    classes: np.ndarray  # [K]; NO_CLASS where there is none
    visibility: np.ndarray  # [K]; 1 where there is none

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, rows: np.ndarray | slice) -> "Table":
        return Table(*(getattr(self, field.name)[rows] for field in dataclasses.fields(self)))

    @classmethod
    def from_tracks(cls, frames: Iterable[tuple[int, Tracks]], class_ids: np.ndarray | None = None) -> "Table":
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
            visibility=np.ones(len(tracks)),
        )

    def between(self, first: int, last: int) -> "Table":
        """The rows of these frames, both included."""
        return self[slice(*np.searchsorted(self.frames, [first, last + 1]))]

    @property
    def is_normalized(self) -> bool:
        """Whether the boxes are too small to be in pixels."""
        return len(self) > 0 and bool(np.abs(self.boxes).max() < _LARGEST_SHARE)


@dataclasses.dataclass(frozen=True)
class TableFile:
    """A table, and where its rows came from."""

    path: Path
    table: Table
    lines: np.ndarray  # each row's number in the file
    from_zero: bool  # whether the file counts frames from 0, and the table's are 1 more

    @classmethod
    def read(cls, path: Path, last_frame: int | None = None, detections: bool = False) -> "TableFile":
        """Read labels or results; or `detections`, whose ids are not read. What could be misread is refused by row."""
        columns = read_columns(path, needs_id=not detections)
        values = columns.values
        if detections:
            if not columns.headed and _lacks_id(values):
                raise InputError(
                    f"{path}, row {columns.lines[0]}: expected frame, id, left, top, width, height, score; "
                    "for other columns, add a header such as frame,x1,y1,x2,y2,score"
                )
            values["id"] = np.arange(len(columns.lines))
        for name in (name for name in ("frame", "id", "class") if name in values):
            columns.refuse(values[name] % 1 != 0, f"the {name} is not a whole number")
        from_zero = _check_frames(columns, last_frame)
        columns.refuse(values["id"] < 0, "id {id} is no identity; detections cannot serve as labels or results")

        left, top, ones = values["left"], values["top"], np.ones(len(columns.lines))
        right = values["right"] if "right" in values else left + values["width"]
        bottom = values["bottom"] if "bottom" in values else top + values["height"]
        classes, visibility = values.get("class", NO_CLASS * ones), values.get("visibility", ones)
        columns.refuse(np.abs(classes) >= 2**31, "the class is past the limit of 2^31")
        table = Table(
            frames=values["frame"].astype(np.int64) + from_zero,
            ids=values["id"].astype(np.int64),
            boxes=np.stack([left, top, right, bottom], axis=1),
            scores=values.get("score", ones),
            classes=classes.astype(np.int64),
            visibility=np.where(visibility < 0, 1, visibility),
        )
        if not detections:
            _check_identities(columns, table)
        order = np.argsort(table.frames, kind="stable")
        return cls(path, table[order], columns.lines[order], from_zero)

    def noted(self) -> Table:
        """The table, with a word to the user if its frames were renumbered."""
        if self.from_zero:
            warn_input(f"{self.path} counts frames from 0, so its frame 0 is frame 1 here")
        return self.table

    def at(self, row: int) -> str:
        """One of the table's rows, for a message."""
        return f"{self.path}, row {self.lines[row]}"


def read_table(path: Path, last_frame: int | None = None) -> Table:
    """The table of a file of labels or results."""
    return TableFile.read(path, last_frame).noted()


def format_results(frame: int, ids: np.ndarray, boxes: np.ndarray, scores: np.ndarray, classes: np.ndarray) -> str:
    """One frame's rows of a results file. `boxes` are corners."""
    n = 6 if np.abs(boxes).max(initial=0) < _LARGEST_SHARE else 2
    return "".join(
        f"{frame},{identity},{x1:.{n}f},{y1:.{n}f},{x2 - x1:.{n}f},{y2 - y1:.{n}f},{score:.4f},{kind},-1,-1\n"
        for identity, (x1, y1, x2, y2), score, kind in zip(ids, boxes.tolist(), scores, classes, strict=True)
    )


def _lacks_id(values: dict[str, np.ndarray]) -> bool:
    """Whether the columns are one short: a coordinate in the id's place, or a score in the height's."""
    return bool((values["id"] % 1 > 0).any() or ((values["height"] <= 1).all() and (values["width"] > 2).any()))


def _check_frames(columns: Columns, last_frame: int | None) -> bool:
    """Returns whether they count from 0."""
    frames = columns.values["frame"]
    columns.refuse(frames < 0, "frame {frame}, but frames count from 1, or from 0")
    columns.refuse(frames > (last_frame or np.inf), f"frame {{frame}} is past the sequence's last, {last_frame}")
    columns.refuse(frames > MAX_FRAME, f"frame {{frame}} is past the limit of {MAX_FRAME:,}")
    if last_frame and frames.max(initial=0) == last_frame:
        columns.refuse(frames == 0, f"frame 0, and frame {last_frame} too, but there are only {last_frame} frames")
    _, which, counts = np.unique(frames, return_inverse=True, return_counts=True)
    most = int(counts.max(initial=0))
    columns.refuse(
        counts[which] >= max(most, MAX_BOXES + 1), f"frame {{frame}} has {most:,} boxes, and the limit is {MAX_BOXES:,}"
    )
    return bool((frames == 0).any())


def _check_identities(columns: Columns, table: Table) -> None:
    order = np.lexsort((table.ids, table.frames))
    same_frame, step = np.diff(table.frames[order]) == 0, np.diff(table.ids[order])
    repeated = np.zeros(len(table), bool)
    repeated[order[1:]] = same_frame & (step == 0)
    columns.refuse(repeated, "id {id} appears twice in frame {frame}")
    if (table.scores % 1 > 0).any() and (step[same_frame] == 1).all() and _ids_follow_nothing(table):
        cause = "its ids only count the rows, and it has scores; detections cannot serve as labels or results"
        columns.refuse(table.scores % 1 > 0, cause)


def _ids_follow_nothing(table: Table) -> bool:
    """Whether, over several frames, no id comes twice or ids keep jumping from one place to another."""
    ordered = table[np.lexsort((table.frames, table.ids))]
    again = np.flatnonzero(np.diff(ordered.ids) == 0)
    if not len(again):
        return len(np.unique(table.frames)) > 4
    jumps = pairwise_iou(ordered.boxes[again, None], ordered.boxes[again + 1, None]) == 0
    return bool(jumps.sum() > 4 and jumps.mean() > 0.05)
