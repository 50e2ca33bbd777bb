"""The track id that each object was given, frame by frame. It uses CLEAR's matches, so its switches are IDSW's."""

import collections
import dataclasses
import itertools
from typing import NamedTuple

import numpy as np

from memot_jax.evaluation.clear import Matches
from memot_jax.evaluation.overlaps import Overlaps
from memot_jax.io.tables import Table

MISSED = -1  # in place of a track id, where an object has no match


class Segment(NamedTuple):
    """Consecutive frames in which an object is labelled, and either has one track id or is `MISSED`."""

    first_frame: int
    last_frame: int
    track_id: int


class Observation(NamedTuple):
    """An object's labelled box in one frame, and the track id that it had there."""

    frame: int
    box: np.ndarray
    track_id: int


class Switch(NamedTuple):
    """An identity switch: an object's last observation under one track id, and its first under the next."""

    object_id: int
    before: Observation
    after: Observation


@dataclasses.dataclass(frozen=True)
class Timeline:
    """How the objects of one sequence, or of one class in it, were tracked.

    Attributes:
        sequence: the sequence's name.
        class_id: the class, or None if classes were not scored separately.
        frames: the frames from the first label to the last.
        segments: each object's segments in time order, by object id.
        switches: the identity switches in time order.
    """

    sequence: str
    class_id: int | None
    frames: range
    segments: dict[int, list[Segment]]
    switches: list[Switch]


def build_timeline(sequence: str, class_id: int | None, overlaps: Overlaps, matches: Matches) -> Timeline:
    """Follows every object through CLEAR's matches. There must be at least one label."""
    labels = overlaps.labels
    track_ids = np.full(len(labels), MISSED)
    track_ids[overlaps.label_rows[matches.pairs]] = overlaps.results.ids[overlaps.result_rows[matches.pairs]]
    frames = range(int(labels.frames[0]), int(labels.frames[-1]) + 1)

    by_object = np.argsort(labels.ids, kind="stable")
    labels = labels[by_object]
    track_ids = track_ids[by_object]
    return Timeline(sequence, class_id, frames, _find_segments(labels, track_ids), _find_switches(labels, track_ids))


def _find_segments(labels: Table, track_ids: np.ndarray) -> dict[int, list[Segment]]:
    """Returns each object's segments, for labels that are sorted by object and then by frame."""
    stride = np.gcd.reduce(np.diff(np.unique(labels.frames)), initial=0)  # Only every nth frame may be labelled.
    is_boundary = (np.diff(labels.ids) != 0) | (np.diff(track_ids) != 0) | (np.diff(labels.frames) > stride)
    boundaries = [0, *(np.flatnonzero(is_boundary) + 1).tolist(), len(labels)]
    segments = collections.defaultdict(list)
    for start, stop in itertools.pairwise(boundaries):
        segment = Segment(int(labels.frames[start]), int(labels.frames[stop - 1]), int(track_ids[start]))
        segments[int(labels.ids[start])].append(segment)
    return dict(segments)


def _find_switches(labels: Table, track_ids: np.ndarray) -> list[Switch]:
    """Returns the switches in time order, for labels that are sorted by object and then by frame."""
    is_matched = track_ids != MISSED
    matched = labels[is_matched]
    track_ids = track_ids[is_matched]

    def observation(row: int) -> Observation:
        return Observation(int(matched.frames[row]), matched.boxes[row], int(track_ids[row]))

    is_switch = (np.diff(matched.ids) == 0) & (np.diff(track_ids) != 0)
    switches = [
        Switch(int(matched.ids[row]), observation(row), observation(row + 1))
        for row in np.flatnonzero(is_switch).tolist()
    ]
    return sorted(switches, key=lambda switch: switch.after.frame)
