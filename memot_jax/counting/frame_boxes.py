"""One frame's tracks as `ObjectCounter` keeps them, and how they differ from those of the frame before."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np

from memot_jax.core.errors import InputError
from memot_jax.core.types import Tracks, is_supervision_detections
from memot_jax.counting.options import CountingOptions
from memot_jax.counting.positions import Observation, Positions
from memot_jax.io.tables import NO_CLASS


class FrameBoxes(NamedTuple):
    """The K objects that the detector found in one frame, sorted by id. It shares no array with the caller.

    Attributes:
        number: the frame's number.
        time: its time in seconds.
        ids: [K] track ids.
        classes: [K] class ids.
        positions: where they are.
        run_keys: [2 + R, K] each object's id, class and bands. Its run lasts for as long as these stay the same.
    """

    number: int
    time: float
    ids: np.ndarray
    classes: np.ndarray
    positions: Positions
    run_keys: np.ndarray

    @classmethod
    def of(cls, tracks: Any, number: int, time: float, options: CountingOptions) -> Self:
        """Takes a `Tracks` or a `supervision.Detections`."""
        ids, boxes, classes, is_found = _columns(tracks)
        if np.count_nonzero(np.isfinite(boxes)) < boxes.size:
            raise InputError("a track's box is NaN or infinite")
        rows = ids.argsort()
        rows = rows[is_found[rows]]
        ids = ids[rows]
        if np.count_nonzero(ids[1:] == ids[:-1]):
            raise InputError("an id appears twice in one frame; use a counter for each camera")
        classes = classes[rows]
        positions = Positions.of(boxes.take(rows, axis=0), options)
        run_keys = np.concatenate([ids[None], classes[None], positions.bands.T], dtype=np.int64)
        return cls(number, time, ids, classes, positions, run_keys)

    @property
    def all_rows(self) -> np.ndarray:
        """The index of every object."""
        return np.arange(len(self.ids))

    def changes_since(self, before: Self) -> tuple[np.ndarray, np.ndarray] | None:
        """Returns the rows of the earlier frame whose runs end there, and the rows of this one that start a run.

        In most frames there are none of either, and the result is None.
        """
        if self.run_keys.tobytes() == before.run_keys.tobytes():
            return None
        if not len(before.ids):
            return before.all_rows, self.all_rows
        earlier_rows = before.ids[:-1].searchsorted(self.ids)
        starts = (before.run_keys.take(earlier_rows, axis=1) != self.run_keys).any(axis=0)
        goes_on = np.zeros(len(before.ids), bool)
        goes_on[earlier_rows[~starts]] = True
        return (~goes_on).nonzero()[0], starts.nonzero()[0]

    def observations(self, rows: np.ndarray) -> Iterator[tuple[int, Observation]]:
        """Returns the track id and the observation of each of these rows."""
        if not len(rows):
            return iter(())
        frames = [self.number] * len(rows)
        times = [self.time] * len(rows)
        observations = self.positions.observations(rows, frames, times, self.classes[rows].tolist())
        return zip(self.ids[rows].tolist(), observations, strict=True)


def _columns(tracks: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Returns the ids, the boxes, the classes, and a mask of the rows that are a detection of a confirmed track."""
    if isinstance(tracks, Tracks):
        return tracks.ids, tracks.found_boxes, tracks.classes, ~tracks.lost
    if not is_supervision_detections(tracks) or (tracks.tracker_id is None and len(tracks)):
        raise InputError("the counter takes Tracks, or a supervision.Detections that has tracker ids")
    ids = tracks.tracker_id if len(tracks) else np.zeros(0, int)
    classes = np.full(len(ids), NO_CLASS) if tracks.class_id is None else tracks.class_id
    return ids, tracks.xyxy, classes, ids >= 0
