"""The analyst's two tables, as named columns: a row for each box, and a row for each track."""

import dataclasses
from collections.abc import Mapping
from typing import Self

import numpy as np

from memot_jax.core.geometry import bottom_centres
from memot_jax.io.readers.columns import STATUSES
from memot_jax.io.tables import Table

type NamedColumns = dict[str, np.ndarray]

_MIN_PIECES_TO_JOIN = 256


def box_columns(table: Table, class_names: Mapping[int, str]) -> NamedColumns:
    """Returns a row for each box of a table that has times. A class with no name has None."""
    assert table.times is not None
    status = np.zeros(len(table), np.int8)
    status[table.predicted] = STATUSES.index("predicted")
    status[table.interpolated] = STATUSES.index("interpolated")
    return {
        "frame": table.frames,
        "time": table.times,
        "id": table.ids,
        "class_id": table.classes,
        "class_name": _names_of(table.classes, class_names),
        **dict(zip(("x1", "y1", "x2", "y2"), table.boxes.T, strict=True)),
        "score": table.scores,
        "status": np.array(STATUSES, object)[status],
        "lost": table.lost,
    }


class TrackSummary:
    """Sums up each track, from rows that come in the order of their frames. It keeps no rows, only a sum for each id.

    A track is seen in the frames in which it is not lost. Its place is the middle of its box's lower edge.
    """

    def __init__(self) -> None:
        self._pieces = [_Pieces.of_rows(Table.from_frames([]))]

    def add(self, table: Table) -> None:
        """Adds the rows of later frames, which must have times."""
        self._pieces.append(_Pieces.join([_Pieces.of_rows(table[~table.lost])]))
        if len(self._pieces) >= _MIN_PIECES_TO_JOIN:
            self._pieces = [_Pieces.join(self._pieces)]

    def columns(self, class_names: Mapping[int, str]) -> NamedColumns:
        """Returns a row for each track, sorted by id. One that was seen only once has NaN for its speed."""
        tracks = _Pieces.join(self._pieces)
        duration = tracks.last_time - tracks.first_time
        first_x, first_y = tracks.first_place.T
        last_x, last_y = tracks.last_place.T
        return {
            "id": tracks.id,
            "class_id": tracks.last_class,
            "class_name": _names_of(tracks.last_class, class_names),
            "first_frame": tracks.first_frame,
            "last_frame": tracks.last_frame,
            "first_time": tracks.first_time,
            "last_time": tracks.last_time,
            "duration": duration,
            "path_length": tracks.path_length,
            "speed": tracks.path_length / np.where(duration > 0, duration, np.nan),
            "first_x": first_x,
            "first_y": first_y,
            "last_x": last_x,
            "last_y": last_y,
        }


@dataclasses.dataclass(frozen=True)
class _Pieces:
    """Stretches of tracks, one in each row. A place is [K, 2], and the other fields are [K]."""

    id: np.ndarray
    first_frame: np.ndarray
    first_time: np.ndarray
    first_place: np.ndarray
    last_frame: np.ndarray
    last_time: np.ndarray
    last_place: np.ndarray
    last_class: np.ndarray
    path_length: np.ndarray

    @classmethod
    def of_rows(cls, table: Table) -> Self:
        """Returns each box as a stretch of its own."""
        assert table.times is not None
        places = np.column_stack(bottom_centres(table.boxes))
        when_and_where = table.frames, table.times, places
        return cls(table.ids, *when_and_where, *when_and_where, table.classes, np.zeros(len(table)))

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        """Returns one stretch for each id, from stretches that are in the order of time."""
        order = np.argsort(np.concatenate([part.id for part in parts]), kind="stable")
        fields = {name: np.concatenate([getattr(part, name) for part in parts])[order] for name in vars(parts[0])}
        pieces = cls(**fields)
        _, firsts, counts = np.unique(pieces.id, return_index=True, return_counts=True)
        lasts = firsts + counts - 1

        steps = np.linalg.norm(pieces.first_place - np.roll(pieces.last_place, 1, axis=0), axis=1)
        steps[firsts] = 0
        ends = {name: column[lasts if name.startswith("last_") else firsts] for name, column in fields.items()}
        return cls(**ends | {"path_length": np.add.reduceat(pieces.path_length + steps, firsts)})


def _names_of(classes: np.ndarray, class_names: Mapping[int, str]) -> np.ndarray:
    class_ids, positions = np.unique(classes, return_inverse=True)
    return np.array([class_names.get(class_id) or None for class_id in class_ids.tolist()], object)[positions]
