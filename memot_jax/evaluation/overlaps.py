"""The sparse IoU matrix between a sequence's labels and results, which every metric starts from.

As in the papers, an "object" is an id in the labels, and a "track" is an id in the results.
"""

import dataclasses
import functools
from collections.abc import Iterator
from typing import Self

import numpy as np
from scipy.optimize import linear_sum_assignment

from memot_jax.io.benchmarks import MAX_IGNORED_FRACTION
from memot_jax.io.tables import IGNORED_REGION, Table

EPSILON = float(np.finfo(float).eps)  # TrackEval's tolerance on its IoU thresholds
MATCH_IOU = 0.5

_ROUNDING = 1e-9  # so that a result that is exactly half inside an ignored region counts


@dataclasses.dataclass(frozen=True)
class FrameOverlaps:
    """The box pairs of one frame, as entries of its [labels, results] matrix.

    Attributes:
        pairs: this frame's part of the sequence's box pairs.
        rows: each pair's label, counted within the frame.
        columns: each pair's result, counted within the frame.
        shape: the frame's number of labels and of results.
    """

    pairs: slice
    rows: np.ndarray
    columns: np.ndarray
    shape: tuple[int, int]

    def match(self, weights: np.ndarray) -> np.ndarray:
        """Runs Hungarian matching to maximize the total weight.

        Args:
            weights: one for each of this frame's pairs. A pair with weight 0 is never matched.

        Returns:
            The matched pairs, as indices into the sequence's box pairs.
        """
        cost = np.zeros(self.shape)
        cost[self.rows, self.columns] = -weights
        matched_rows, matched_columns = linear_sum_assignment(cost)
        column_of_row = np.full(self.shape[0], -1)
        column_of_row[matched_rows] = matched_columns
        is_matched = (column_of_row[self.rows] == self.columns) & (weights > 0)
        return self.pairs.start + np.flatnonzero(is_matched)


@dataclasses.dataclass(frozen=True)
class IdPairs:
    """The Q pairs of an object and a track whose boxes ever overlap. Objects and tracks are numbered from 0.

    Attributes:
        object_lengths: [objects] the number of boxes of each object.
        track_lengths: [tracks] the number of boxes of each track.
        objects: [Q] the object of each id pair.
        tracks: [Q] the track of each id pair.
        of_box_pair: [P] the id pair that each box pair belongs to.
    """

    object_lengths: np.ndarray
    track_lengths: np.ndarray
    objects: np.ndarray
    tracks: np.ndarray
    of_box_pair: np.ndarray

    def __len__(self) -> int:
        return len(self.objects)


@dataclasses.dataclass(frozen=True)
class Overlaps:
    """The P pairs of a label and a result in the same frame whose boxes overlap.

    Attributes:
        labels: the ground truth.
        results: the tracker's output.
        label_rows: [P] each pair's row in `labels`, in ascending order.
        result_rows: [P] each pair's row in `results`.
        iou: [P] each pair's IoU, which is above 0.
    """

    labels: Table
    results: Table
    label_rows: np.ndarray
    result_rows: np.ndarray
    iou: np.ndarray

    @classmethod
    def between(cls, labels: Table, results: Table) -> Self:
        """Finds the overlapping pairs and their IoU.

        Unlike `core.geometry.pairwise_iou`, this keeps float64, because the thresholds must fall as in TrackEval.
        """
        label_rows, result_rows = _intersecting_rows(labels, results)
        label_boxes = labels.boxes[label_rows]
        result_boxes = results.boxes[result_rows]
        top_left = np.maximum(label_boxes[:, :2], result_boxes[:, :2])
        bottom_right = np.minimum(label_boxes[:, 2:], result_boxes[:, 2:])
        width, height = (bottom_right - top_left).T
        intersection = width * height
        union = _areas(labels.boxes)[label_rows] + _areas(results.boxes)[result_rows] - intersection
        valid = (width > 0) & (height > 0)  # false where a box has no area, or is inverted
        return cls(labels, results, label_rows[valid], result_rows[valid], intersection[valid] / union[valid])

    def select(self, label_mask: np.ndarray, result_mask: np.ndarray) -> Self:
        """Returns the overlaps between the labels and the results that two masks select."""
        kept = label_mask[self.label_rows] & result_mask[self.result_rows]
        new_label_rows = np.cumsum(label_mask) - 1
        new_result_rows = np.cumsum(result_mask) - 1
        return type(self)(
            labels=self.labels[label_mask],
            results=self.results[result_mask],
            label_rows=new_label_rows[self.label_rows[kept]],
            result_rows=new_result_rows[self.result_rows[kept]],
            iou=self.iou[kept],
        )

    def results_in_ignored_regions(self) -> np.ndarray:
        """Returns a mask of the results that lie mostly within one of the labels' ignored regions."""
        result_areas = _areas(self.results.boxes)[self.result_rows]
        summed_areas = _areas(self.labels.boxes)[self.label_rows] + result_areas
        intersections = summed_areas * self.iou / (1 + self.iou)
        is_mostly_inside = intersections / result_areas > MAX_IGNORED_FRACTION + _ROUNDING
        is_region = self.labels.classes[self.label_rows] == IGNORED_REGION
        mask = np.zeros(len(self.results), bool)
        mask[self.result_rows[is_region & is_mostly_inside]] = True
        return mask

    def match_objects(self) -> np.ndarray:
        """Matches results at IoU 0.5 to the labels that are not regions. Returns the indices of the matched pairs."""
        is_object = self.labels.classes[self.label_rows] != IGNORED_REGION
        is_close = is_object & (self.iou >= MATCH_IOU - EPSILON)
        label_has_rivals = np.bincount(self.label_rows, is_close)[self.label_rows] > 1
        result_has_rivals = np.bincount(self.result_rows, is_close)[self.result_rows] > 1
        is_contested = is_close & (label_has_rivals | result_has_rivals)
        # A pair with no rival always matches, so only the other pairs' frames need Hungarian matching.
        is_matched = is_close & ~is_contested
        weights = self.iou * is_close
        contested_frames = np.unique(self.labels.frames[self.label_rows[is_contested]])
        for frame in self._frames_at(contested_frames):
            is_matched[frame.match(weights[frame.pairs])] = True
        return np.flatnonzero(is_matched)

    def match(self, weights: np.ndarray) -> np.ndarray:
        """Runs Hungarian matching in each frame, on `weights` [P]. Returns the indices of the matched pairs."""
        matches = [frame.match(weights[frame.pairs]) for frame in self.frames]
        return np.concatenate([np.zeros(0, int), *matches])

    @functools.cached_property
    def frames(self) -> list[FrameOverlaps]:
        """The frames that have both labels and results, in order."""
        return self._frames_at(np.intersect1d(self.labels.frames, self.results.frames))

    def _frames_at(self, numbers: np.ndarray) -> list[FrameOverlaps]:
        frames = []
        for labels, results in _rows_of_frames(self.labels, self.results, numbers):
            start, stop = self.label_rows.searchsorted((labels.start, labels.stop)).tolist()
            frame = FrameOverlaps(
                pairs=slice(start, stop),
                rows=self.label_rows[start:stop] - labels.start,
                columns=self.result_rows[start:stop] - results.start,
                shape=(labels.stop - labels.start, results.stop - results.start),
            )
            frames.append(frame)
        return frames

    @functools.cached_property
    def id_pairs(self) -> IdPairs:
        """The box pairs, grouped by their object and track."""
        _, object_of_row, object_lengths = np.unique(self.labels.ids, return_inverse=True, return_counts=True)
        _, track_of_row, track_lengths = np.unique(self.results.ids, return_inverse=True, return_counts=True)
        track_count = max(len(track_lengths), 1)
        keys = object_of_row[self.label_rows] * track_count + track_of_row[self.result_rows]
        unique_keys, of_box_pair = np.unique(keys, return_inverse=True)
        objects, tracks = np.divmod(unique_keys, track_count)
        return IdPairs(object_lengths, track_lengths, objects, tracks, of_box_pair)


def _intersecting_rows(labels: Table, results: Table) -> np.ndarray:
    """Returns [2, P], the label row and the result row of each pair of boxes that intersect within a frame."""
    # Contiguous coordinates make the comparisons faster.
    x1, y1, x2, y2 = labels.boxes.T.copy()
    other_x1, other_y1, other_x2, other_y2 = results.boxes.T.copy()
    pairs = [np.zeros((2, 0), int)]
    for rows, others in _rows_of_frames(labels, results, np.intersect1d(labels.frames, results.frames)):
        overlap_in_x = (x1[rows, None] < other_x2[others]) & (other_x1[others] < x2[rows, None])
        overlap_in_y = (y1[rows, None] < other_y2[others]) & (other_y1[others] < y2[rows, None])
        label_offsets, result_offsets = (overlap_in_x & overlap_in_y).nonzero()
        pairs.append(np.array([rows.start + label_offsets, others.start + result_offsets]))
    return np.concatenate(pairs, axis=1)


def _rows_of_frames(labels: Table, results: Table, frames: np.ndarray) -> Iterator[tuple[slice, slice]]:
    """Yields the label rows and the result rows of each of these frames."""
    return zip(_rows_by_frame(labels, frames), _rows_by_frame(results, frames), strict=True)


def _rows_by_frame(table: Table, frames: np.ndarray) -> Iterator[slice]:
    starts = table.frames.searchsorted(frames).tolist()
    stops = table.frames.searchsorted(frames + 1).tolist()
    return map(slice, starts, stops, strict=True)


def _areas(boxes: np.ndarray) -> np.ndarray:
    x1, y1, x2, y2 = boxes.T
    return (x2 - x1) * (y2 - y1)
