"""Finding the moments at which the results of one sequence differ: the mistakes that only some of them make."""

import bisect
import collections
import itertools
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from memot_jax.evaluation.overlaps import MATCH_IOU, Overlaps
from memot_jax.evaluation.scoring import Report
from memot_jax.evaluation.timelines import UNMATCHED, Kind, MatchedBoxes, Mistake, Timeline
from memot_jax.io.tables import Table

SAME_MOMENT_FRAMES = 10  # two results that switch or merge on one object within this many frames do not differ
MIN_BOXES = 10  # a shorter miss or false track is not listed


class Difference(NamedTuple):
    """A mistake that some results make, and at least one does not.

    Attributes:
        sequence: the sequence's name.
        mistakes: the mistake as each of those results makes it, by the result's name.
    """

    sequence: str
    mistakes: dict[str, Mistake]

    @property
    def mistake(self) -> Mistake:
        """The mistake of the first result that makes it."""
        return next(iter(self.mistakes.values()))


def find_differences(reports: Mapping[str, Report]) -> list[Difference]:
    """Returns the differences between results of the same sequences, from the largest to the smallest.

    Args:
        reports: what `evaluate(..., with_timelines=True)` returned for each result, by its name.
    """
    if len(reports) < 2:
        return []
    differences = []
    for timelines in timelines_by_sequence(reports):
        sequence = next(iter(timelines.values())).sequence
        found = itertools.chain(
            _compare_changes(timelines, {name: timeline.switches for name, timeline in timelines.items()}),
            _compare_changes(timelines, {name: timeline.merges for name, timeline in timelines.items()}),
            _compare_misses(timelines),
            _compare_false_tracks(timelines),
        )
        differences += [Difference(sequence, mistakes) for mistakes in found]
    return sorted(differences, key=lambda difference: -difference.mistake.size)


def timelines_by_sequence(reports: Mapping[str, Report]) -> list[dict[str, Timeline]]:
    """Returns, for each sequence, every result's timeline by the result's name."""
    sequences = zip(*(report.timelines for report in reports.values()), strict=True)
    return [dict(zip(reports, timelines, strict=True)) for timelines in sequences]


class _Changes:
    """The switches or the merges of one result, to be looked up by object and time."""

    def __init__(self, timeline: Timeline, changes: list[Mistake]) -> None:
        self._by_object = collections.defaultdict(list)
        for change in changes:
            self._by_object[change.end.object_id].append(change)
        matched = timeline.labels.table[timeline.labels.matched_ids != UNMATCHED]
        matches = list(zip(matched.ids.tolist(), matched.frames.tolist(), strict=True))
        self._first_match = dict(reversed(matches))
        self._last_match = dict(matches)

    def find_same(self, change: Mistake) -> Mistake | None:
        """Returns this result's change on the same object at about the same time, if it has one."""
        candidates = self._by_object.get(change.end.object_id, [])
        earliest = change.start.frame - SAME_MOMENT_FRAMES
        index = bisect.bisect_left(candidates, earliest, key=lambda candidate: candidate.end.frame)
        if index < len(candidates) and candidates[index].start.frame <= change.end.frame + SAME_MOMENT_FRAMES:
            return candidates[index]
        return None

    def had_the_chance(self, change: Mistake) -> bool:
        """Returns whether this result tracked enough, before a change and after it, to have made it too."""
        first_match = self._first_match.get(change.start.object_id, np.inf)
        last_match = self._last_match.get(change.end.object_id, -np.inf)
        return first_match <= change.start.frame and last_match >= change.end.frame


def _compare_changes(
    timelines: Mapping[str, Timeline], changes: Mapping[str, list[Mistake]]
) -> Iterator[dict[str, Mistake]]:
    """Yields each switch or merge that a result avoids, although it tracks the objects concerned."""
    lookups = {name: _Changes(timeline, changes[name]) for name, timeline in timelines.items()}
    for name in timelines:
        for change in changes[name]:
            found = {other: change if other == name else lookup.find_same(change) for other, lookup in lookups.items()}
            mistakes = {other: mistake for other, mistake in found.items() if mistake}
            is_new = next(iter(mistakes)) == name  # Otherwise it is listed under an earlier result.
            if is_new and any(lookups[other].had_the_chance(change) for other in lookups.keys() - mistakes):
                yield mistakes


def _compare_misses(timelines: Mapping[str, Timeline]) -> Iterator[dict[str, Mistake]]:
    """Yields each stretch in which some results miss an object that another one tracks."""
    is_missed = {name: timeline.labels.matched_ids == UNMATCHED for name, timeline in timelines.items()}
    timeline = next(iter(timelines.values()))  # They all have the same labels.
    for run, names in _disputed_runs(timeline.labels, is_missed, timeline.stride):
        yield {name: _mistake_over(run, timelines[name].labels, Kind.MISS) for name in names}


def _compare_false_tracks(timelines: Mapping[str, Timeline]) -> Iterator[dict[str, Mistake]]:
    """Yields each stretch in which a track matches no label, and another result has no box in its place."""
    for name, timeline in timelines.items():
        results = timeline.results
        false_rows = np.flatnonzero(results.matched_ids == UNMATCHED)
        is_false = {}
        for other, other_timeline in timelines.items():
            is_false[other] = np.zeros(len(results.table), bool)
            is_false[other][false_rows] = other == name or _is_in(results.table[false_rows], other_timeline.results)
        for run, names in _disputed_runs(results, is_false, timeline.stride):
            if names[0] == name:  # Otherwise it is listed under an earlier result.
                yield dict.fromkeys(names, _mistake_over(run, results, Kind.FALSE_TRACK))


def _disputed_runs(
    boxes: MatchedBoxes, is_wrong: Mapping[str, np.ndarray], stride: int
) -> Iterator[tuple[range, list[str]]]:
    """Yields each long run of rows in which the same results are wrong, but not all, with those results' names."""
    wrong = np.stack(list(is_wrong.values()))  # [results, K]
    changes_so_far = np.cumsum(np.diff(wrong, prepend=wrong[:, :1]).any(axis=0))
    for run in boxes.runs(changes_so_far, stride):
        names = [name for name, mask in is_wrong.items() if mask[run[0]]]
        if len(run) >= MIN_BOXES and 0 < len(names) < len(is_wrong):
            yield run, names


def _mistake_over(run: range, boxes: MatchedBoxes, kind: Kind) -> Mistake:
    return Mistake(kind, boxes.observation(run[0]), boxes.observation(run[-1]), size=len(run))


def _is_in(table: Table, others: MatchedBoxes) -> np.ndarray:
    """Returns [K], whether each row of a table overlaps one of the other boxes in its frame at IoU 0.5."""
    by_frame = np.argsort(table.frames, kind="stable")
    overlaps = Overlaps.between(table[by_frame], others.table[np.argsort(others.table.frames, kind="stable")])
    is_in = np.zeros(len(table), bool)
    is_in[by_frame[overlaps.label_rows[overlaps.iou >= MATCH_IOU]]] = True
    return is_in
