"""Quick measures, on a sample of frames, of how well two tables of boxes agree. The input checks rest on these."""

import numpy as np

from memot_jax.evaluation.overlaps import MATCH_IOU, Overlaps
from memot_jax.io.tables import Table

MIN_BOXES = 8  # fewer cannot tell a mistake in the files from a bad tracker

_MAX_SAMPLED_FRAMES = 100
_MAX_INSPECTED_BOXES = 1000


def sample_overlaps(labels: Table, results: Table) -> Overlaps:
    """Returns the overlaps in evenly spaced frames that have both labels and results."""
    common_frames = np.intersect1d(labels.frames, results.frames)
    frames = common_frames[:: len(common_frames) // _MAX_SAMPLED_FRAMES + 1]
    return Overlaps.between(labels[np.isin(labels.frames, frames)], results[np.isin(results.frames, frames)])


def match_rate(overlaps: Overlaps) -> float:
    """Returns the fraction of the smaller table's boxes that overlap one of the other's at IoU 0.5."""
    return float(np.mean(_best_iou(overlaps) >= MATCH_IOU))


def mean_best_iou(overlaps: Overlaps) -> float:
    """Returns the mean, over the smaller table's boxes, of each one's highest IoU with one of the other's."""
    return float(_best_iou(overlaps).mean())


def has_enough_boxes(table: Table) -> bool:
    """Returns whether a table has enough distinct boxes for a check to rest on."""
    return len(np.unique(table.boxes[:_MAX_INSPECTED_BOXES], axis=0)) >= MIN_BOXES


def _best_iou(overlaps: Overlaps) -> np.ndarray:
    count = min(len(overlaps.labels), len(overlaps.results))
    rows = overlaps.result_rows if count == len(overlaps.results) else overlaps.label_rows
    best_iou = np.zeros(max(count, 1))
    np.maximum.at(best_iou, rows, overlaps.iou)
    return best_iou
