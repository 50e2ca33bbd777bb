"""Augmentations of a clip's detections, whether those are real or simulated."""

import dataclasses

import numpy as np
from scipy.special import expit, logit

from data_pipelines.boxes.noise import log_uniform
from data_pipelines.boxes.types import ClipDetections, GroundTruth
from memot_jax.core.geometry import side_lengths

_MAX_GAP_SECONDS = 4
_MAX_MISS_SECONDS = 0.4  # in a longer gap, the object is out of sight, and has no label either
_NO_SCORES_PROB = 0.04  # that the detector gives every box a score of 1
_CHANGED_SCORES_PROB = 0.35  # that it does so, or else has another calibration


def add_noise(detections: ClipDetections, rng: np.random.Generator) -> ClipDetections:
    """Jitters the boxes and drops a few, so that a model cannot memorize the few real detections that there are."""
    edge_scales = log_uniform(rng, 0.002, 0.025) * np.tile([1, 0.5], 2)
    jitter = edge_scales * rng.normal(size=detections.boxes.shape) * side_lengths(detections.boxes)
    kept = rng.random(detections.valid.shape) >= log_uniform(rng, 0.002, 0.1)
    boxes = (detections.boxes + jitter).astype(np.float32)
    return dataclasses.replace(detections, boxes=boxes, valid=detections.valid & kept)


def add_gaps(
    truth: GroundTruth, detections: ClipDetections, identities: np.ndarray, period: float, rng: np.random.Generator
) -> tuple[GroundTruth, ClipDetections]:
    """Removes objects' detections for up to a few seconds at a time, as if they were missed or passed behind a pillar.

    A long gap removes the labels too. Otherwise a model would learn to report objects that nothing shows.

    Args:
        truth: the clip's objects.
        detections: their detections.
        identities: [T, D], the index of each detection's object, or -1.
        period: the mean number of seconds between two gaps of one object.
        rng: the source of randomness.
    """
    duration = truth.times[-1]
    gap_count = rng.poisson(truth.object_count * duration / period)
    objects = rng.integers(truth.object_count, size=gap_count)
    starts = rng.uniform(0, duration, gap_count)
    in_gap = np.zeros((truth.frame_count, truth.object_count + 1), bool)  # the last column, for -1, stays false
    present = truth.present.copy()
    for index, start in zip(objects, starts, strict=True):
        seconds = _MAX_GAP_SECONDS * rng.random() ** 3
        frames = (truth.times >= start) & (truth.times < start + seconds)
        in_gap[frames, index] = True
        present[frames, index] &= seconds <= _MAX_MISS_SECONDS
    removed = np.take_along_axis(in_gap, identities, axis=1)
    detections = dataclasses.replace(detections, valid=detections.valid & ~removed)
    return dataclasses.replace(truth, present=present), detections


def rescore(detections: ClipDetections, rng: np.random.Generator) -> ClipDetections:
    """Applies a random score threshold, and sometimes recalibrates the scores or sets them all to 1.

    Detections whose scores are not from 0 to 1, such as DPM's, are returned as they are.
    """
    draw = rng.random()
    scores = detections.scores
    valid_scores = scores[detections.valid]
    if valid_scores.min(initial=0) < 0 or valid_scores.max(initial=1) > 1:
        return detections
    threshold = rng.choice([0, 0.1, 0.25, 0.5], p=[0.4, 0.4, 0.1, 0.1]) * scores.max()
    valid = detections.valid & (scores >= threshold)
    if draw < _NO_SCORES_PROB:
        valid &= scores >= 0.4 * scores.max()  # a detector without scores reports only its confident boxes
        scores = np.ones_like(scores)
    elif draw < _CHANGED_SCORES_PROB:
        slope = log_uniform(rng, 0.5, 2.5)
        bias = rng.normal()
        scores = expit(slope * logit(np.clip(scores, 1e-4, 1 - 1e-4)) + bias)
        if rng.random() < 0.3:
            scores = scores * rng.uniform(0.4, 1)
    return dataclasses.replace(detections, scores=scores.astype(np.float32), valid=valid)
