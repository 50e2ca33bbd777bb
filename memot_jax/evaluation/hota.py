"""HOTA (Luiten et al., 2021): detection and association accuracy, averaged over 19 IoU thresholds."""

from typing import NamedTuple

import numpy as np

from memot_jax.evaluation.overlaps import EPSILON, Overlaps

_THRESHOLDS = np.arange(0.05, 0.99, 0.05)


class Counts(NamedTuple):
    """The sums that HOTA is computed from. Each array has a value for each threshold."""

    labels: int
    results: int
    true_positives: np.ndarray
    # These are summed over the true positives.
    iou: np.ndarray
    association: np.ndarray
    association_recall: np.ndarray
    association_precision: np.ndarray


def count(overlaps: Overlaps) -> Counts:
    """Matches the boxes once, favouring id pairs that align over the whole sequence, and counts at each threshold."""
    iou = overlaps.iou
    id_pairs = overlaps.id_pairs
    object_lengths = id_pairs.object_lengths[id_pairs.objects]
    track_lengths = id_pairs.track_lengths[id_pairs.tracks]

    # The global alignment score of an id pair is a Jaccard index over time, with soft matches.
    iou_sum_of_result = np.bincount(overlaps.result_rows, iou)[overlaps.result_rows]
    iou_sum_of_label = np.bincount(overlaps.label_rows, iou)[overlaps.label_rows]
    soft_matches = np.bincount(id_pairs.of_box_pair, iou / (iou_sum_of_result + iou_sum_of_label - iou))
    alignment = soft_matches / (object_lengths + track_lengths - soft_matches)
    matches = overlaps.match(alignment[id_pairs.of_box_pair] * iou)

    is_true_positive = iou[matches] >= _THRESHOLDS[:, None] - EPSILON  # [thresholds, matches]
    matched_id_pairs = id_pairs.of_box_pair[matches]
    # [thresholds, Q]: the paper's TPA, which is how often an id pair is a true positive.
    tpa = np.stack([np.bincount(matched_id_pairs[mask], minlength=len(id_pairs)) for mask in is_true_positive])
    return Counts(
        labels=len(overlaps.labels),
        results=len(overlaps.results),
        true_positives=is_true_positive.sum(axis=1),
        iou=(is_true_positive * iou[matches]).sum(axis=1),
        association=(tpa**2 / (object_lengths + track_lengths - tpa)).sum(axis=1),
        association_recall=(tpa**2 / object_lengths).sum(axis=1),
        association_precision=(tpa**2 / track_lengths).sum(axis=1),
    )


def scores(counts: Counts) -> dict[str, float]:
    """Returns HOTA and its components in percent, under TrackEval's names."""
    true_positives = counts.true_positives
    divisor = np.maximum(1, true_positives)
    detection_accuracy = true_positives / np.maximum(1, counts.labels + counts.results - true_positives)
    association_accuracy = counts.association / divisor
    per_threshold = {
        "HOTA": np.sqrt(detection_accuracy * association_accuracy),
        "DetA": detection_accuracy,
        "AssA": association_accuracy,
        "DetRe": true_positives / max(1, counts.labels),
        "DetPr": true_positives / max(1, counts.results),
        "AssRe": counts.association_recall / divisor,
        "AssPr": counts.association_precision / divisor,
        "LocA": np.where(true_positives > 0, counts.iou / divisor, 1),
    }
    return {name: 100 * float(values.mean()) for name, values in per_threshold.items()}
