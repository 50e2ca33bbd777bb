"""The overlaps between a sequence's labels and results, which every metric starts from."""

import dataclasses
import functools
from collections.abc import Iterator

import numpy as np
from scipy.optimize import linear_sum_assignment

from memot_jax.io.tables import Table

EPSILON = float(np.finfo(float).eps)  # TrackEval's slack on its thresholds
MATCH_IOU = 0.5

Counts = dict[str, np.ndarray | float]  # add them to pool sequences


@dataclasses.dataclass(frozen=True)
class FramePairs:
    """The overlapping pairs of one frame."""

    pairs: slice
    rows: np.ndarray  # each pair's label, counted within the frame
    columns: np.ndarray  # and its result
    shape: tuple[int, int]

    def match(self, weights: np.ndarray) -> np.ndarray:
        """The pairs of the heaviest one-to-one matching, as indices into the whole sequence's."""
        cost = np.zeros(self.shape)
        cost[self.rows, self.columns] = -weights
        rows, columns = linear_sum_assignment(cost)
        partner = np.full(self.shape[0], -1)
        partner[rows] = columns
        return self.pairs.start + np.flatnonzero((partner[self.rows] == self.columns) & (weights > 0))


@dataclasses.dataclass(frozen=True)
class Overlaps:
    """Every label and result of the same frame that overlap. The rest take no memory."""

    labels: Table
    results: Table
    label_row: np.ndarray  # [P], rising
    result_row: np.ndarray  # [P]
    iou: np.ndarray  # [P]

    @classmethod
    def of(cls, labels: Table, results: Table) -> "Overlaps":
        """Find the pairs, and their intersection over union."""
        (ax1, ay1, ax2, ay2), (bx1, by1, bx2, by2) = labels.boxes.T.copy(), results.boxes.T.copy()
        found = [np.zeros((2, 0), int)]
        for a, b in _shared_frames(labels, results):
            across = (ax1[a, None] < bx2[b]) & (bx1[b] < ax2[a, None])
            rows, columns = (across & (ay1[a, None] < by2[b]) & (by1[b] < ay2[a, None])).nonzero()
            found.append(np.array([rows + a.start, columns + b.start]))
        i, j = np.concatenate(found, axis=1)
        width = np.minimum(ax2[i], bx2[j]) - np.maximum(ax1[i], bx1[j])
        height = np.minimum(ay2[i], by2[j]) - np.maximum(ay1[i], by1[j])
        real = (width > 0) & (height > 0)  # not so for a box that is flat or inside out
        i, j, shared = i[real], j[real], (width * height)[real]
        union = ((ax2 - ax1) * (ay2 - ay1))[i] + ((bx2 - bx1) * (by2 - by1))[j] - shared
        return cls(labels, results, i, j, shared / union)

    def keep(self, labels: np.ndarray, results: np.ndarray) -> "Overlaps":
        """The same, for the rows that two masks select."""
        pairs = labels[self.label_row] & results[self.result_row]
        return Overlaps(
            self.labels[labels],
            self.results[results],
            (np.cumsum(labels) - 1)[self.label_row[pairs]],
            (np.cumsum(results) - 1)[self.result_row[pairs]],
            self.iou[pairs],
        )

    @functools.cached_property
    def frames(self) -> list[FramePairs]:
        """The frames that have both labels and results."""
        frames = []
        for a, b in _shared_frames(self.labels, self.results):
            pairs = slice(*self.label_row.searchsorted((a.start, a.stop)).tolist())
            shape = a.stop - a.start, b.stop - b.start
            frames.append(FramePairs(pairs, self.label_row[pairs] - a.start, self.result_row[pairs] - b.start, shape))
        return frames

    def match(self, weights: np.ndarray) -> np.ndarray:
        """The pairs of each frame's heaviest matching."""
        return np.concatenate([np.zeros(0, int), *(frame.match(weights[frame.pairs]) for frame in self.frames)])

    @functools.cached_property
    def identities(self) -> "Identities":
        """The pairs, grouped by who is in them."""
        _, objects, object_length = np.unique(self.labels.ids, return_inverse=True, return_counts=True)
        _, tracks, track_length = np.unique(self.results.ids, return_inverse=True, return_counts=True)
        base = max(len(track_length), 1)
        keys, couple = np.unique(objects[self.label_row] * base + tracks[self.result_row], return_inverse=True)
        return Identities(object_length, track_length, keys // base, keys % base, couple)


@dataclasses.dataclass(frozen=True)
class Identities:
    """True objects and tracks, each numbered from 0. A couple is an object and a track that ever overlap."""

    object_length: np.ndarray  # the boxes of each object
    track_length: np.ndarray
    object: np.ndarray  # of each couple
    track: np.ndarray
    couple: np.ndarray  # of each overlapping pair


def _shared_frames(labels: Table, results: Table) -> Iterator[tuple[slice, slice]]:
    shared = np.intersect1d(labels.frames, results.frames)
    edges = (table.frames.searchsorted(shared + step).tolist() for table in (labels, results) for step in (0, 1))
    return ((slice(a, b), slice(c, d)) for a, b, c, d in zip(*edges, strict=True))
