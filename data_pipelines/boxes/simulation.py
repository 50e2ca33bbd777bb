"""Simulated detectors.

Each clip draws its own detector, from nearly perfect to poor, so that a model learns to adapt to the one that it is
given. The ranges in the draws below span those detectors. Scores are drawn as logits, box errors as fractions of the
box's size, and time constants in seconds.
"""

import dataclasses
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtri

from data_pipelines.boxes.noise import log_uniform, smooth_noise
from data_pipelines.boxes.types import ClipDetections, GroundTruth
from memot_jax.core.geometry import pairwise_ioa, pairwise_iou, side_lengths

_MAX_BOX_ERROR = 0.22  # the largest scale of an edge's error, so that most boxes still match their objects
_MAX_PULL = 0.6  # the furthest that an occluder's edge can draw a box's edge towards it
_FALSE_POSITIVES_PER_FRAME = 2  # at most
_FAINT_FRACTIONS = (0, 0.1, 0.3)  # of the objects that a detector finds reliably, but never with a high score
_UNEXPLAINED_MISSES_PROB = 0.5


class _Candidates(NamedTuple):
    """K boxes a frame from one source, before they are merged with the others."""

    boxes: np.ndarray  # [T, K, 4]
    scores: np.ndarray  # [T, K]
    valid: np.ndarray  # [T, K]


class Occlusion(NamedTuple):
    """How each object is hidden by the others."""

    fraction: np.ndarray  # [T, G], the hidden fraction of the object
    occluder: np.ndarray  # [T, G, 4], the box that hides most of it, or its own box if none does


def simulate_detector(truth: GroundTruth, rng: np.random.Generator) -> ClipDetections:
    """Returns the output of a random, realistic detector.

    It misses occluded objects, or gives them low scores and poor boxes. It also reports duplicates and false positives.
    """
    occlusion = find_occlusions(truth)
    logits = _draw_logits(truth, occlusion.fraction, rng)
    error_scale = _draw_error_scale(logits, occlusion.fraction, rng)
    boxes = _pull_towards_occluders(truth, occlusion, rng)
    max_score = rng.uniform(0.9, 1)
    min_logit = rng.uniform(-3, 0.5)  # the detector's own threshold
    faintness = _draw_faintness(truth, rng) if rng.random() < 0.3 else 1
    true_positives = _Candidates(
        boxes=boxes + error_scale * _draw_box_errors(truth, rng),
        scores=max_score * faintness * expit(logits),
        valid=truth.present & (logits > min_logit) & ~_draw_misses(truth, rng),
    )

    duplicate_logits = _draw_duplicate_logits(truth, logits, occlusion.fraction, rng)
    duplicates = _Candidates(
        boxes=boxes + rng.uniform(0.1, 0.25) * _draw_box_errors(truth, rng),
        scores=expit(duplicate_logits),
        valid=truth.present & (duplicate_logits > min_logit),
    )
    static = _static_false_positives(truth, min_logit, rng)
    transient = _transient_false_positives(truth, rng)
    detections = _merge(true_positives, duplicates, static, transient).top_k(2 * truth.object_count + 8)
    return _fast_nms(detections, iou_threshold=rng.uniform(0.45, 0.85))


def simulate_clean_detector(truth: GroundTruth, rng: np.random.Generator) -> ClipDetections:
    """Returns the ground truth's boxes with little or no noise and steady scores, and a few false positives."""
    max_occlusion = rng.choice([1, 0.7])
    detected = truth.present & (find_occlusions(truth).fraction <= max_occlusion)
    detected &= rng.random(detected.shape) >= rng.choice([0, 0, 0.02, 0.12])
    scores = (1 - 0.6 * rng.random() ** 2) * _draw_faintness(truth, rng)
    if rng.random() < 0.3:
        scores *= rng.uniform(0.6, 1, truth.object_count)
    scores = np.clip(scores + rng.choice([0, log_uniform(rng, 0.003, 0.06)]) * rng.normal(size=detected.shape), 0.05, 1)
    jitter = (
        rng.choice([0, log_uniform(rng, 0.004, 0.04)], p=[0.25, 0.75])
        * rng.normal(size=truth.boxes.shape)
        * side_lengths(truth.boxes)
    )
    true_positives = _Candidates(truth.boxes + jitter, scores, detected)
    return _merge(true_positives, _transient_false_positives(truth, rng))


def find_occlusions(truth: GroundTruth) -> Occlusion:
    """Works out the occlusions from the boxes, but takes the hidden fractions from the labels if they have any."""
    bottom = truth.boxes[..., 3]
    is_in_front = truth.present[:, None] & (bottom[:, None] > bottom[..., None])  # lower in the image is nearer
    coverage = pairwise_ioa(truth.boxes, truth.boxes) * is_in_front  # [T, G, G]
    occluder = np.take_along_axis(truth.boxes, coverage.argmax(axis=-1)[..., None], axis=1)
    occluder = np.where(coverage.any(axis=-1)[..., None], occluder, truth.boxes)
    has_visibility_labels = (truth.visibility < 1).any()
    visibility = truth.visibility if has_visibility_labels else (1 - coverage).prod(axis=-1)
    return Occlusion(1 - visibility, occluder)


def _draw_logits(truth: GroundTruth, occluded: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Returns [T, G], the logit of each object's score. It is lower for small objects and for occluded ones."""
    log_heights = np.log(side_lengths(truth.boxes)[..., 1])
    median_log_height = np.median(log_heights[truth.present] if truth.present.any() else log_heights)
    log_shortfall = np.minimum(log_heights - median_log_height, 0)

    noise = rng.uniform(0.3, 1.3) * smooth_noise(rng, truth.times, log_uniform(rng, 0.1, 2), truth.object_count)
    frame_noise = rng.uniform(0.1, 0.7) * rng.normal(size=truth.present.shape)
    object_bias = rng.uniform(0, 1) * rng.normal(size=truth.object_count)
    noise += frame_noise + object_bias

    base_logit = rng.uniform(1.5, 5)
    size_term = rng.uniform(0, 3) * log_shortfall
    occlusion_penalty = log_uniform(rng, 2.5, 12) * occluded ** rng.uniform(1.3, 4)
    return base_logit + size_term + noise - occlusion_penalty


def _draw_misses(truth: GroundTruth, rng: np.random.Generator) -> np.ndarray:
    """Returns [T, G], the runs of frames in which blur, glare or a pose hides an object from the detector."""
    miss_rate = log_uniform(rng, 0.02, 0.3) * (rng.random() < _UNEXPLAINED_MISSES_PROB)
    noise = smooth_noise(rng, truth.times, log_uniform(rng, 0.03, 0.6), truth.object_count)
    return noise < ndtri(miss_rate)


def _draw_faintness(truth: GroundTruth, rng: np.random.Generator) -> np.ndarray:
    """Returns [G], the factor on each object's scores. It is below 1 for one that is unusual, or badly lit."""
    is_faint = rng.random(truth.object_count) < rng.choice(_FAINT_FRACTIONS)
    return np.where(is_faint, rng.uniform(0.35, 0.9, truth.object_count), 1)


def _draw_duplicate_logits(
    truth: GroundTruth, logits: np.ndarray, occluded: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Returns [T, G], the logit of a second box on each object. It is highest where the object is half occluded."""
    base_logit = rng.uniform(-7, -3)
    noise = 1.5 * smooth_noise(rng, truth.times, log_uniform(rng, 0.05, 0.5), truth.object_count)
    duplicate_logits = base_logit + noise + 6 * occluded * (1 - occluded) + occluded
    return np.minimum(duplicate_logits, logits + 0.3)


def _draw_error_scale(logits: np.ndarray, occluded: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Returns [T, G, 4], the scale of each edge's error. It grows with occlusion, and as the score falls."""
    horizontal_scale = log_uniform(rng, 0.012, 0.1)
    vertical_factor = rng.uniform(0.3, 1)
    edge_scales = horizontal_scale * np.tile([1, vertical_factor], 2)
    uncertainty = expit(1 - logits)
    growth = 1 + rng.uniform(0, 1.5) * occluded + rng.uniform(0.3, 2) * uncertainty
    return np.minimum(edge_scales * growth[..., None], _MAX_BOX_ERROR)


def _pull_towards_occluders(truth: GroundTruth, occlusion: Occlusion, rng: np.random.Generator) -> np.ndarray:
    """Returns the [T, G, 4] boxes, each moved part of the way to the box that hides it."""
    strength = rng.uniform(0, 0.5)
    noise = 0.3 * smooth_noise(rng, truth.times, 0.3, truth.object_count)
    pull = strength * np.clip(occlusion.fraction + noise, 0, 1) * occlusion.fraction
    max_offsets = _MAX_PULL * side_lengths(truth.boxes).astype(np.float64)
    offsets = np.clip(occlusion.occluder - truth.boxes, -max_offsets, max_offsets)
    return truth.boxes + pull[..., None] * offsets


def _draw_box_errors(truth: GroundTruth, rng: np.random.Generator) -> np.ndarray:
    """Returns [T, G, 4] heavy-tailed errors of about one box size, which partly persist from frame to frame."""
    shape = truth.object_count, 4
    white_weight = rng.uniform(0.2, 0.85)
    smooth_weight = (1 - white_weight**2) ** 0.5
    errors = smooth_weight * smooth_noise(rng, truth.times, log_uniform(rng, 0.08, 1), *shape)
    white_noise = white_weight * rng.standard_normal(errors.shape, np.float32)
    object_bias = 0.3 * rng.normal(size=shape)
    errors += white_noise + object_bias
    tail_weight = rng.uniform(0.2, 0.8)
    errors *= np.exp(tail_weight * (smooth_noise(rng, truth.times, 0.3, *shape) - 0.5))
    return np.clip(errors, -5, 5) * side_lengths(truth.boxes)


def _static_false_positives(truth: GroundTruth, min_logit: float, rng: np.random.Generator) -> _Candidates:
    """Returns boxes on things in the background, which are detected again and again with low scores."""
    objects_per_frame = truth.present.sum(axis=1).mean()
    count = rng.poisson(rng.uniform(0, 0.3) * objects_per_frame)
    base_logits = rng.uniform(-4, -1.5, count)
    slow_noise = smooth_noise(rng, truth.times, 0.5, count)
    frame_noise = 0.5 * rng.normal(size=(truth.frame_count, count))
    logits = base_logits + slow_noise + frame_noise
    boxes = _draw_background_boxes(truth, (1, count), rng)
    jitter = 0.05 * rng.normal(size=(*logits.shape, 4)) * side_lengths(boxes)
    return _Candidates(boxes + jitter, expit(logits), logits > min_logit)


def _transient_false_positives(truth: GroundTruth, rng: np.random.Generator) -> _Candidates:
    """Returns boxes that last for one frame, and may have any score."""
    shape = truth.frame_count, _FALSE_POSITIVES_PER_FRAME
    scores = expit(rng.uniform(-2, 1) + 1.5 * rng.normal(size=shape))
    boxes = _draw_background_boxes(truth, shape, rng)
    valid = rng.random(shape) < log_uniform(rng, 0.002, 0.2)
    return _Candidates(boxes, scores, valid)


def _draw_background_boxes(truth: GroundTruth, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Returns [*shape, 4] boxes of the objects' sizes, each some way to the side of where an object has been."""
    templates = truth.typical_boxes()
    boxes = templates[rng.integers(len(templates), size=shape)]
    shift = np.tile(rng.normal(size=(*shape, 2)) * [2.5, 0.5], 2)
    distortion = 0.15 * rng.normal(size=boxes.shape)
    return boxes + (shift + distortion) * side_lengths(boxes)


def _merge(*parts: _Candidates) -> ClipDetections:
    valid = np.concatenate([part.valid for part in parts], axis=1)
    return ClipDetections(
        boxes=np.concatenate([part.boxes for part in parts], axis=1).astype(np.float32),
        scores=np.concatenate([part.scores for part in parts], axis=1).astype(np.float32),
        valid=valid,
        features=np.zeros((*valid.shape, 0), np.float32),
    )


def _fast_nms(detections: ClipDetections, iou_threshold: float) -> ClipDetections:
    """Runs NMS on all frames at once. The detections must be sorted by falling score.

    Unlike in the greedy `memot_jax.core.geometry.nms`, a box that is suppressed still suppresses others.
    """
    overlaps = pairwise_iou(detections.boxes, detections.boxes) > iou_threshold
    overlaps_better_box = np.tril(overlaps, -1) & detections.valid[:, None]
    return dataclasses.replace(detections, valid=detections.valid & ~overlaps_better_box.any(axis=-1))
