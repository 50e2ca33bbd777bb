"""From DETR's raw queries to detections that a tracker can trust.

DETR gives duplicates and false boxes scores above 0.9, and in a crowd it gives true ones scores below 0.7.
"""

import numpy as np
from scipy.special import expit, logit

from data_pipelines.geometry import overlap

_LEAST_RAW, _LEAST_CALIBRATED = 0.15, 0.05
_DUPLICATE_IOU, _DUPLICATE_IOU_ACROSS_CLASSES = 0.65, 0.85
# A logistic regression on `evidence`, which experiments/calibrate.py fits.
WEIGHTS = np.array([0.39, 0.66, 2.08, -1.05, 2.45])


def suppress(boxes: np.ndarray, scores: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The rows that are neither hopeless nor a copy of a surer one, surest first."""
    rows = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores >= _LEAST_RAW)]
    limit = np.where(classes[rows, None] == classes[rows], _DUPLICATE_IOU, _DUPLICATE_IOU_ACROSS_CLASSES)
    copies = np.tril(overlap(boxes[rows], boxes[rows])[0] > limit, -1)
    kept = np.ones(len(rows), bool)
    for row in np.flatnonzero(copies.any(axis=1)):
        kept[row] = not (copies[row] & kept).any()
    return rows[kept]


def evidence(boxes: np.ndarray, scores: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """What bears on each box's being right. The boxes are in DETR's own pixels, surest first.

    The columns are 1, the raw logit, the log size, how far it lies inside a surer box of its class, and the log
    count of its class. Size and count are held to the range that the fit saw.
    """
    alike = classes[:, None] == classes
    size = np.sqrt(np.prod(boxes[:, 2:] - boxes[:, :2], axis=1))
    columns = [
        np.ones(len(scores)),
        logit(np.clip(scores, 1e-4, 1 - 1e-4)),
        np.log(np.clip(size, 40, 100) / 100),
        np.tril(overlap(boxes, boxes)[1] * alike, -1).max(axis=1, initial=0),
        np.log(np.clip(alike @ scores, 12, 36) / 20),
    ]
    return np.stack(columns, axis=1)


def calibrate(boxes: np.ndarray, scores: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows worth tracking, and for each the chance that it meets an object of its own at IoU 0.5."""
    rows = suppress(boxes, scores, classes)
    chances = expit(evidence(boxes[rows], scores[rows], classes[rows]) @ WEIGHTS).astype(np.float32)
    return rows[chances >= _LEAST_CALIBRATED], chances[chances >= _LEAST_CALIBRATED]
