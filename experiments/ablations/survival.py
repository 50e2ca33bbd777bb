"""How often a track keeps its id through a gap in an object's labels, which is a full occlusion."""

import collections
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from scipy.optimize import linear_sum_assignment

from memot_jax.core.geometry import pairwise_iou
from memot_jax.evaluation.overlaps import MATCH_IOU
from memot_jax.io.tables import Table

LONG_GAPS = range(9, 21)  # in frames: too long for the short-term memory, and within reach of the long-term one
_MARGIN_FRAMES = 3  # on each side of a gap, where the object is barely visible and may be missed
_BIN_FRAMES = 4
_MIN_GAPS_PER_POINT = 10


class Gap(NamedTuple):
    """A gap in the labels of an object that was tracked just before it."""

    length: int  # in frames
    id_survives: bool  # whether the object has the same track id just after it


def find_gaps(labels: Table, results: Table) -> Iterator[Gap]:
    """Yields every gap that a tracked object goes into."""
    for object_id, track_ids in _track_ids_by_frame(labels, results).items():
        labelled_frames = labels.frames[labels.ids == object_id].tolist()
        for last_seen, seen_again in itertools.pairwise(labelled_frames):
            length = seen_again - last_seen - 1
            id_before = _first_track_id(track_ids, range(last_seen, last_seen - _MARGIN_FRAMES, -1))
            id_after = _first_track_id(track_ids, range(seen_again, seen_again + _MARGIN_FRAMES))
            if length > 0 and id_before is not None:
                yield Gap(length, id_survives=id_after == id_before)


def percent_kept(gaps: Iterable[Gap]) -> float:
    """Returns the percentage of ids that survive the gaps whose lengths are in `LONG_GAPS`, or NaN if there is none."""
    survives = [gap.id_survives for gap in gaps if gap.length in LONG_GAPS]
    return 100 * sum(survives) / len(survives) if survives else math.nan


def plot(gaps_by_variant: Mapping[str, Sequence[Gap]], path: Path) -> None:
    """Plots the percentage of ids that survive against the gap's length, with a line for each variant."""
    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.subplots()
    for name, gaps in gaps_by_variant.items():
        lengths = np.array([gap.length for gap in gaps], int)
        survives = np.array([gap.id_survives for gap in gaps], bool)
        bins = (lengths - 1) // _BIN_FRAMES
        full_bins = np.flatnonzero(np.bincount(bins) >= _MIN_GAPS_PER_POINT)
        mean_lengths = [lengths[bins == index].mean() for index in full_bins]
        percentages = [100 * survives[bins == index].mean() for index in full_bins]
        axes.plot(mean_lengths, percentages, marker="o", label=name)
    axes.set(xlabel="Frames hidden", ylabel="Identities that survive (%)", ylim=(-2, 102))
    axes.legend()
    figure.savefig(path, dpi=120)


def _track_ids_by_frame(labels: Table, results: Table) -> dict[int, dict[int, int]]:
    """Matches each frame on its own, and returns the track ids by object id and then by frame."""
    track_ids: dict[int, dict[int, int]] = collections.defaultdict(dict)
    for frame in np.unique(labels.frames).tolist():
        frame_labels = labels.between(frame, frame)
        frame_results = results.between(frame, frame)
        iou = pairwise_iou(frame_labels.boxes, frame_results.boxes)
        rows, columns = linear_sum_assignment(iou * (iou >= MATCH_IOU), maximize=True)
        for row, column in zip(rows, columns, strict=True):
            if iou[row, column] >= MATCH_IOU:
                track_ids[int(frame_labels.ids[row])][frame] = int(frame_results.ids[column])
    return track_ids


def _first_track_id(track_ids: Mapping[int, int], frames: range) -> int | None:
    """Returns the track id in the first of these frames that has one."""
    return next((track_ids[frame] for frame in frames if frame in track_ids), None)
