"""Simulated re-ID features.

Each clip draws its own kind, from ones that tell every object apart to ones that tell nothing, so that a model learns
how far to trust those that it is given. Sizes are relative to the typical difference between two objects.
"""

import numpy as np

from data_pipelines.boxes.noise import log_uniform, smooth_noise
from data_pipelines.boxes.simulation import find_occlusions
from data_pipelines.boxes.types import ClipDetections, GroundTruth
from memot_jax.core.geometry import pairwise_ioa, pairwise_iou, side_lengths

_LOOK_ALIKES_PROB = 0.25  # as insects are, or dancers in one costume
_TEAMS_PROB = 0.2
_PURE_NOISE_PROB = 0.04
_LIGHTING_PROB = 0.3


def simulate_features(
    truth: GroundTruth, detections: ClipDetections, feature_size: int, rng: np.random.Generator
) -> np.ndarray:
    """Returns [T, D, F] re-ID features. Each mixes the looks of the objects in its box with the background's."""
    if rng.random() < _PURE_NOISE_PROB or not detections.valid.size * feature_size:
        return rng.standard_normal((*detections.valid.shape, feature_size), np.float32)
    looks = _draw_looks(truth, feature_size, rng)
    shares = _object_shares(truth, detections, rng)
    background = _draw_background(truth, detections, feature_size, rng)
    features = shares @ looks + (1 - shares.sum(axis=-1, keepdims=True)) * background
    if rng.random() < _LIGHTING_PROB:
        features += rng.uniform(0, 0.6) * smooth_noise(rng, truth.times, log_uniform(rng, 0.3, 10), 1, feature_size)

    noise_scales = log_uniform(rng, 0.02, 0.5) * rng.lognormal(0, rng.uniform(0, 0.5), (*detections.valid.shape, 1))
    features += noise_scales * rng.standard_normal(features.shape, np.float32)
    # Where a few directions hold most of the variance, as in colour histograms, some objects look alike by chance.
    features *= np.arange(1, feature_size + 1) ** -rng.uniform(0, 1)
    common_offset = max(rng.uniform(-1, 4), 0) * features.std() * rng.normal(size=feature_size)
    return (features + common_offset).astype(np.float32)


def _draw_looks(truth: GroundTruth, feature_size: int, rng: np.random.Generator) -> np.ndarray:
    """Returns [T, G, F], how each object looks. It changes quickly with its pose, and slowly as it turns or moves."""
    shape = truth.object_count, feature_size
    distinctness = rng.lognormal(0, rng.uniform(0, 0.5), (truth.object_count, 1))
    looks = distinctness * rng.normal(size=shape)
    if rng.random() < _LOOK_ALIKES_PROB:
        looks = rng.normal(size=feature_size) + rng.choice([0, rng.uniform(0, 0.2)]) * looks
    elif rng.random() < _TEAMS_PROB:
        uniforms = rng.normal(size=(rng.integers(2, 5), feature_size))
        looks = rng.choice(uniforms, truth.object_count) + rng.uniform(0, 0.4) * looks

    pose = rng.uniform(0.1, 0.7) * smooth_noise(rng, truth.times, log_uniform(rng, 0.08, 1), *shape)
    view = rng.uniform(0.5, 1.2) * smooth_noise(rng, truth.times, log_uniform(rng, 1.5, 10), *shape)
    restlessness = 2 * rng.beta(1.3, 2.5) * rng.lognormal(0, rng.uniform(0, 0.6), (truth.object_count, 1))
    return looks + restlessness * (pose + view)


def _object_shares(truth: GroundTruth, detections: ClipDetections, rng: np.random.Generator) -> np.ndarray:
    """Returns [T, D, G], how much each object adds to each detection's feature. The background makes up the rest."""
    visibility = truth.present * (1.05 - find_occlusions(truth).fraction)  # even a hidden object has a little weight
    ious = pairwise_iou(detections.boxes, truth.boxes)
    # A trained network attends to the object that the box fits, where a histogram counts whatever is in the box.
    focus = ious ** rng.uniform(0.2, 4)
    weights = pairwise_ioa(detections.boxes, truth.boxes) * visibility[:, None] * focus
    return weights / (weights.sum(axis=-1, keepdims=True) + log_uniform(rng, 0.005, 0.4))


def _draw_background(
    truth: GroundTruth, detections: ClipDetections, feature_size: int, rng: np.random.Generator
) -> np.ndarray:
    """Returns [T, D, F], how the background looks behind each detection. It varies smoothly across the image."""
    centres = (detections.boxes[..., :2] + detections.boxes[..., 2:]) / 2
    wavelength = log_uniform(rng, 0.3, 4) * np.median(side_lengths(truth.typical_boxes()))
    frequencies = rng.normal(size=(2, feature_size)) / wavelength
    return np.sqrt(2) * np.cos(centres @ frequencies + rng.uniform(0, 2 * np.pi, feature_size))
