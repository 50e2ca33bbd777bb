"""CLEAR MOT (Bernardin and Stiefelhagen, 2008): MOTA, MOTP, identity switches and track coverage."""

from typing import NamedTuple

import numpy as np

from memot_jax.evaluation.overlaps import EPSILON, MATCH_IOU, Overlaps

_CONTINUITY_BONUS = 1000  # outweighs any IoU, so that a match from the last frame holds while the boxes overlap enough
_NEVER = -2  # a time step that is not the one before any other
# The fractions of its boxes that separate mostly tracked, partly tracked and mostly lost objects.
_MOSTLY_TRACKED = 0.8
_MOSTLY_LOST = 0.2


class Matches(NamedTuple):
    """The M true positives of a sequence, in time order."""

    pairs: np.ndarray  # [M] indices into the box pairs of `Overlaps`
    steps: np.ndarray  # [M] indices into `Overlaps.frames`


class Counts(NamedTuple):
    """The sums that the CLEAR metrics are computed from."""

    labels: int
    results: int
    true_positives: int
    iou: float  # summed over the true positives
    switches: int
    merges: int
    fragmentations: int
    mostly_tracked: int
    partly_tracked: int
    mostly_lost: int


def match(overlaps: Overlaps) -> Matches:
    """Matches labels to results frame by frame at IoU 0.5, keeping the last frame's matches where it can."""
    id_pair_of = overlaps.id_pairs.of_box_pair
    is_close = overlaps.iou >= MATCH_IOU - EPSILON
    last_matched_step = np.full(len(overlaps.id_pairs), _NEVER)
    per_frame = []
    for step, frame in enumerate(overlaps.frames):
        continues = last_matched_step[id_pair_of[frame.pairs]] == step - 1
        weights = (_CONTINUITY_BONUS * continues + overlaps.iou[frame.pairs]) * is_close[frame.pairs]
        matched = frame.match(weights)
        last_matched_step[id_pair_of[matched]] = step
        per_frame.append(matched)
    return Matches(
        pairs=np.concatenate([np.zeros(0, int), *per_frame]),
        steps=np.repeat(np.arange(len(per_frame)), [len(matched) for matched in per_frame]),
    )


def count(overlaps: Overlaps, matches: Matches) -> Counts:
    """Follows each object through its matches, and counts its switches, its fragmentations and its coverage.

    It also follows each track, and counts its merges: the times that it matches another object than it last did.
    """
    id_pairs = overlaps.id_pairs
    matched_id_pairs = id_pairs.of_box_pair[matches.pairs]
    by_object = np.argsort(id_pairs.objects[matched_id_pairs], kind="stable")
    objects = id_pairs.objects[matched_id_pairs[by_object]]
    tracks = id_pairs.tracks[matched_id_pairs[by_object]]
    steps = matches.steps[by_object]

    same_object = np.diff(objects) == 0
    coverage = np.bincount(objects, minlength=len(id_pairs.object_lengths)) / id_pairs.object_lengths
    return Counts(
        labels=len(overlaps.labels),
        results=len(overlaps.results),
        true_positives=len(matches.pairs),
        iou=float(overlaps.iou[matches.pairs].sum()),
        switches=int(np.sum(same_object & (np.diff(tracks) != 0))),
        merges=_count_merges(id_pairs.tracks[matched_id_pairs], id_pairs.objects[matched_id_pairs]),
        fragmentations=int(np.sum(same_object & (np.diff(steps) > 1))),
        mostly_tracked=int(np.sum(coverage > _MOSTLY_TRACKED)),
        partly_tracked=int(np.sum((coverage >= _MOSTLY_LOST) & (coverage <= _MOSTLY_TRACKED))),
        mostly_lost=int(np.sum(coverage < _MOSTLY_LOST)),
    )


def scores(counts: Counts) -> dict[str, float]:
    """Returns MOTA and MOTP in percent, and the counts as integers. All but Merges have TrackEval's names."""
    false_positives = counts.results - counts.true_positives
    net_matches = counts.true_positives - false_positives - counts.switches
    return {
        "MOTA": 100 * net_matches / counts.labels if counts.labels else 0.0,
        "MOTP": 100 * counts.iou / max(counts.true_positives, 1),
        "IDSW": counts.switches,
        "Frag": counts.fragmentations,
        "MT": counts.mostly_tracked,
        "PT": counts.partly_tracked,
        "ML": counts.mostly_lost,
        "CLR_TP": counts.true_positives,
        "CLR_FP": false_positives,
        "CLR_FN": counts.labels - counts.true_positives,
        "Merges": counts.merges,
    }


def _count_merges(tracks: np.ndarray, objects: np.ndarray) -> int:
    """Counts the merges, given the track and the object of each match in time order."""
    by_track = np.argsort(tracks, kind="stable")
    return int(np.sum((np.diff(tracks[by_track]) == 0) & (np.diff(objects[by_track]) != 0)))
