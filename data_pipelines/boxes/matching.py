"""Matching a clip's detections to its ground truth, which gives each detection its training label."""

import dataclasses

import numpy as np
from scipy.optimize import linear_sum_assignment

from data_pipelines.boxes.types import ClipDetections, GroundTruth
from memot_jax.core.geometry import pairwise_ioa, pairwise_iou
from memot_jax.io.benchmarks import MAX_IGNORED_FRACTION

NO_OBJECT = -1  # the label of a false positive, and of padding
_MIN_IOU = 0.3  # below this, a detection is not of that object
_SCORE_WEIGHT = 0.4  # the fraction of a match's quality that depends on the detection's score
_CONTINUITY_BONUS = 0.8  # the most that a match gains by overlapping the object's previous detection


def drop_ignored(truth: GroundTruth, detections: ClipDetections, regions: np.ndarray) -> ClipDetections:
    """Removes the detections that are of no labelled object, and lie mostly in one of the [T, R, 4] ignored regions.

    Nobody knows whether those are true or false, so they must not teach either.
    """
    if not regions.size:
        return detections
    is_inside = (pairwise_ioa(detections.boxes, regions) > MAX_IGNORED_FRACTION).any(axis=-1)
    is_labelled = ((pairwise_iou(detections.boxes, truth.boxes) >= _MIN_IOU) & truth.present[:, None]).any(axis=-1)
    return dataclasses.replace(detections, valid=detections.valid & (is_labelled | ~is_inside))


def match_detections(truth: GroundTruth, detections: ClipDetections) -> np.ndarray:
    """Assigns each frame's detections to its objects by Hungarian matching on IoU.

    Of two detections that fit an object equally well, the one with the higher score wins, and so does the one that
    overlaps the object's detection in the previous frame. Otherwise the labels would flicker wherever two objects, or
    two boxes on one object, overlap.

    Returns:
        int32 [T, D], the index of each detection's object, or `NO_OBJECT`. No object has two detections in a frame.
    """
    iou = pairwise_iou(detections.boxes, truth.boxes) * detections.valid[..., None] * truth.present[:, None]
    valid_scores = detections.scores[detections.valid]
    lowest_score = valid_scores.min(initial=0)
    highest_score = valid_scores.max(initial=1)
    confidence = (detections.scores - lowest_score) / (highest_score - lowest_score)
    score_factor = 1 - _SCORE_WEIGHT + _SCORE_WEIGHT * confidence[..., None]
    quality = np.where(iou >= _MIN_IOU, iou * score_factor, 0) ** 2  # [T, D, G]
    overlap_with_previous = pairwise_iou(detections.boxes, np.roll(detections.boxes, 1, axis=0)) ** 2  # [T, D, D]

    identities = np.full(detections.valid.shape, NO_OBJECT, np.int32)
    previous_matches = np.zeros(quality.shape[1:], np.float32)  # [D, G]
    for frame in range(truth.frame_count):
        weights = quality[frame] * (1 + _CONTINUITY_BONUS * overlap_with_previous[frame] @ previous_matches)
        rows, objects = linear_sum_assignment(weights, maximize=True)
        identities[frame, rows] = np.where(weights[rows, objects] > 0, objects, NO_OBJECT)
        previous_matches = identities[frame, :, None] == np.arange(truth.object_count)
    return identities
