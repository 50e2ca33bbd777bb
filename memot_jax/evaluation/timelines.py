"""Which track followed which object, frame by frame. It uses CLEAR's matches, so its switches are IDSW's."""

import collections
import dataclasses
import enum
import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from memot_jax.evaluation.clear import Matches
from memot_jax.evaluation.overlaps import Overlaps
from memot_jax.io.tables import Table

UNMATCHED = -1  # in place of the track id of a label that was missed, or the object id of a false positive


class Kind(enum.StrEnum):
    """The kinds of mistake that a tracker makes."""

    SWITCH = "switch"  # an object gets another track id
    MERGE = "merge"  # a track id passes to another object
    MISS = "miss"
    FALSE_TRACK = "false track"


class Observation(NamedTuple):
    """A box in one frame, with the object and the track that it belongs to. Either id may be `UNMATCHED`."""

    frame: int
    box: np.ndarray
    object_id: int
    track_id: int


class Mistake(NamedTuple):
    """One mistake of a tracker.

    Attributes:
        kind: what went wrong.
        start: the last match before a switch or merge, or the first box of a miss or false track.
        end: the first match after a switch or merge, or the last box of a miss or false track.
        size: how many boxes it affects. For a switch or merge, those are the matches on its shorter side.
    """

    kind: Kind
    start: Observation
    end: Observation
    size: int


class Segment(NamedTuple):
    """Consecutive frames in which an object has one track id, or in which a track follows one object."""

    first_frame: int
    last_frame: int
    matched_id: int  # or `UNMATCHED`


@dataclasses.dataclass(frozen=True)
class MatchedBoxes:
    """The K labels or the K results of a sequence, each with the id that it matches on the other side.

    Attributes:
        table: the boxes, sorted by id and then by frame.
        matched_ids: [K] the track id of each label, or the object id of each result, or `UNMATCHED`.
        are_labels: which of the two they are.
    """

    table: Table
    matched_ids: np.ndarray
    are_labels: bool

    def observation(self, row: int) -> Observation:
        """Returns one of the boxes."""
        ids = int(self.table.ids[row]), int(self.matched_ids[row])
        object_id, track_id = ids if self.are_labels else ids[::-1]
        return Observation(int(self.table.frames[row]), self.table.boxes[row], object_id, track_id)

    def runs(self, values: np.ndarray, stride: int) -> list[range]:
        """Splits the rows wherever the id or `values` [K] changes, or a frame is left out."""
        table = self.table
        is_boundary = (np.diff(table.ids) != 0) | (np.diff(values) != 0) | (np.diff(table.frames) >= 2 * stride)
        boundaries = [0, *(np.flatnonzero(is_boundary) + 1).tolist(), len(table)]
        return [range(start, stop) for start, stop in itertools.pairwise(boundaries) if stop > start]

    def segments(self, stride: int) -> dict[int, list[Segment]]:
        """Returns the segments of each id, in time order."""
        frames = self.table.frames
        segments = collections.defaultdict(list)
        for run in self.runs(self.matched_ids, stride):
            segment = Segment(int(frames[run[0]]), int(frames[run[-1]]), int(self.matched_ids[run[0]]))
            segments[int(self.table.ids[run[0]])].append(segment)
        return dict(segments)


@dataclasses.dataclass(frozen=True)
class Timeline:
    """How the objects of one sequence were tracked.

    Attributes:
        sequence: the sequence's name.
        labels: the labels that were scored, with their track ids.
        results: the results that were scored, with their object ids.
        switches: the identity switches in time order.
        merges: the merges in time order.
    """

    sequence: str
    labels: MatchedBoxes
    results: MatchedBoxes
    switches: list[Mistake]
    merges: list[Mistake]

    @functools.cached_property
    def labelled_frames(self) -> np.ndarray:
        """The frames that have a label, in order."""
        return np.unique(self.labels.table.frames)

    @functools.cached_property
    def stride(self) -> int:
        """The usual step from one labelled frame to the next."""
        steps = np.diff(self.labelled_frames)
        return int(np.median(steps)) if len(steps) else 1


def build_timeline(sequence: str, classes: Sequence[tuple[Overlaps, Matches]]) -> Timeline:
    """Follows every object and every track through CLEAR's matches, in each class that was scored on its own."""
    labels = []
    results = []
    for overlaps, matches in classes:
        label_rows = overlaps.label_rows[matches.pairs]
        result_rows = overlaps.result_rows[matches.pairs]
        track_ids = np.full(len(overlaps.labels), UNMATCHED)
        track_ids[label_rows] = overlaps.results.ids[result_rows]
        object_ids = np.full(len(overlaps.results), UNMATCHED)
        object_ids[result_rows] = overlaps.labels.ids[label_rows]
        labels.append(_sorted_by_id(overlaps.labels, track_ids, are_labels=True))
        results.append(_sorted_by_id(overlaps.results, object_ids, are_labels=False))
    return Timeline(
        sequence,
        labels=_join(labels),
        results=_join(results),
        switches=_find_changes(labels, Kind.SWITCH),
        merges=_find_changes(results, Kind.MERGE),
    )


def _sorted_by_id(table: Table, matched_ids: np.ndarray, are_labels: bool) -> MatchedBoxes:
    order = np.lexsort((table.frames, table.ids))
    return MatchedBoxes(table[order], matched_ids[order], are_labels)


def _join(classes: list[MatchedBoxes]) -> MatchedBoxes:
    """Returns the boxes of all classes together."""
    columns = {
        name: np.concatenate([getattr(boxes.table, name) for boxes in classes])
        for name in ("frames", "ids", "boxes", "scores", "classes", "visibility")
    }
    matched_ids = np.concatenate([boxes.matched_ids for boxes in classes])
    return _sorted_by_id(Table(**columns), matched_ids, classes[0].are_labels)


def _find_changes(classes: list[MatchedBoxes], kind: Kind) -> list[Mistake]:
    """Returns a mistake wherever an id matches another id than it last did, in time order."""
    changes = []
    for boxes in classes:
        rows = np.flatnonzero(boxes.matched_ids != UNMATCHED)
        same_id = np.diff(boxes.table.ids[rows]) == 0
        same_match = np.diff(boxes.matched_ids[rows]) == 0
        boundaries = np.flatnonzero(~(same_id & same_match))
        lengths = np.diff([-1, *boundaries, len(rows) - 1])  # of the runs of matches between the boundaries
        sizes = np.minimum(lengths[:-1], lengths[1:])
        for index, size in zip(boundaries.tolist(), sizes.tolist(), strict=True):
            if same_id[index]:
                before, after = rows[index : index + 2].tolist()
                changes.append(Mistake(kind, boxes.observation(before), boxes.observation(after), size))
    return sorted(changes, key=lambda change: change.end.frame)
