"""NMS and score calibration for the built-in DETR.

DETR gives duplicates and false positives scores above 0.9, and in a crowd it gives true positives scores below 0.7.
A logistic regression turns its scores into probabilities that a tracker can rely on.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from memot_jax.core.geometry import nms, pairwise_ioa
from memot_jax.detectors.coco import COCO_CLASSES

_MIN_RAW_SCORE = 0.15
_MIN_CALIBRATED_SCORE = 0.05
_NMS_IOU = 0.65
_NMS_IOU_ACROSS_CLASSES = 0.85  # higher, so that a rider does not suppress the bicycle

# Sizes and counts are clipped to the range that the regression was fitted on, and divided by a typical value.
_SIZE_RANGE = (40, 100)  # the square root of a box's area, in the pixels that DETR sees
_TYPICAL_SIZE = 100
_COUNT_RANGE = (12, 36)
_TYPICAL_COUNT = 20
_SCORE_MARGIN = 1e-4  # keeps the logit finite


class Terms[T](NamedTuple):
    """The terms of the regression: a weight for each, or each one's value for every box."""

    bias: T
    raw_logit: T
    log_size: T
    coverage: T  # the largest fraction of the box that lies inside a box of its class with a higher score
    log_count: T  # of the boxes of its class, weighted by their scores


# For people. experiments/calibrate.py fits these.
WEIGHTS = Terms(bias=0.39, raw_logit=0.66, log_size=2.08, coverage=-1.05, log_count=2.45)
# DETR sees many things that are not there, such as a remote control in a table's foot, and nearly all score below 0.9.
# So for the other classes, of which there are no labels to fit to, the curve is steeper. In a sparse scene, a score of
# 0.9 becomes 0.2, which is the least that confirms a track, and 0.99 becomes 0.9.
OTHER_CLASS_WEIGHTS = WEIGHTS._replace(bias=-3.4, raw_logit=1.5, log_size=0)
_OTHER_CLASS_FLOOR = 0.15  # so that a weaker detection still continues a track
_PERSON = COCO_CLASSES.index("person")


def calibrate(boxes: np.ndarray, scores: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Selects the queries that are worth tracking, and calibrates their scores.

    Args:
        boxes: [Q, 4] as (x1, y1, x2, y2), in the pixels of the resized image that DETR saw.
        scores: [Q] DETR's own scores.
        classes: [Q] class ids.

    Returns:
        The selected rows, and for each the probability that it matches an object of its own at IoU 0.5.
    """
    rows = suppress_duplicates(boxes, scores, classes)
    features = regression_features(boxes[rows], scores[rows], classes[rows])
    as_people = expit(features @ np.array(WEIGHTS))
    as_others = np.maximum(expit(features @ np.array(OTHER_CLASS_WEIGHTS)), _OTHER_CLASS_FLOOR)
    probabilities = np.where(classes[rows] == _PERSON, as_people, as_others).astype(np.float32)
    kept = probabilities >= _MIN_CALIBRATED_SCORE
    return rows[kept], probabilities[kept]


def suppress_duplicates(boxes: np.ndarray, scores: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Returns the rows that pass the score threshold and NMS, by falling score. The arguments are `calibrate`'s."""
    rows = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores >= _MIN_RAW_SCORE)]
    same_class = classes[rows, None] == classes[rows]
    return rows[nms(boxes[rows], np.where(same_class, _NMS_IOU, _NMS_IOU_ACROSS_CLASSES))]


def regression_features(boxes: np.ndarray, scores: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Returns [K, 5], with a column for each of `Terms`, for boxes that are sorted by falling score."""
    same_class = classes[:, None] == classes
    size = np.sqrt(np.prod(boxes[:, 2:] - boxes[:, :2], axis=1))
    covered_by_better_box = np.tril(pairwise_ioa(boxes, boxes) * same_class, -1)
    terms = Terms(
        bias=np.ones(len(scores)),
        raw_logit=logit(np.clip(scores, _SCORE_MARGIN, 1 - _SCORE_MARGIN)),
        log_size=np.log(np.clip(size, *_SIZE_RANGE) / _TYPICAL_SIZE),
        coverage=covered_by_better_box.max(axis=1, initial=0),
        log_count=np.log(np.clip(same_class @ scores, *_COUNT_RANGE) / _TYPICAL_COUNT),
    )
    return np.stack(terms, axis=1)
