"""Synthetic motion: objects that do not move as people do, new crossings of real trajectories, and a moving camera."""

import dataclasses
from typing import NamedTuple

import numpy as np

from data_pipelines.boxes.noise import log_uniform, smooth_noise
from data_pipelines.boxes.types import GroundTruth

_MAX_STEP = 1.2  # limits the typical speed, in object sizes a frame; above 1, successive boxes do not overlap
_TWO_WAY_TRAFFIC_PROB = 0.4  # that all objects travel along one line, as on a road
_SWERVE_PROB = 0.4  # that the objects of a clip change course
_SHORT_LIFE_PROB = 0.2  # that an object may appear in the middle of the image, and likewise that it may vanish there
_PERTURB_PROB = 0.6  # that `perturb_trajectories` changes an object


class CameraMotion(NamedTuple):
    """A zoom and a pan for each frame."""

    scale: np.ndarray  # [T, 1, 1]
    shift: np.ndarray  # [T, 1, 4]

    def apply(self, boxes: np.ndarray) -> np.ndarray:
        """Returns [T, K, 4] boxes as this camera sees them."""
        return boxes * self.scale + self.shift


def synthetic_trajectories(length: int, rng: np.random.Generator) -> GroundTruth:
    """Draws a clip of `length` frames, whose objects stand, drift, drive or fly through the unit square."""
    fps = rng.choice([log_uniform(rng, 3, 70), 30])
    times = np.arange(length) / fps
    frame_seconds = times[1] if length > 1 else 1
    count = int(log_uniform(rng, 1, 24))

    typical_size = log_uniform(rng, 0.015, 0.2)
    size_factors = np.exp(rng.uniform(0, 0.5) * rng.normal(size=(count, 1)))
    aspect_factors = np.exp(rng.uniform(0, 0.3) * rng.normal(size=(count, 2)))
    sizes = typical_size * size_factors * aspect_factors
    speed = min(log_uniform(rng, 0.2, 40), _MAX_STEP / frame_seconds) * sizes.mean()
    velocities = _draw_velocities(times, count, speed, rng)

    # Each object passes through a random point of the square in a random frame, its anchor.
    anchors = rng.integers(length, size=count)
    paths = np.cumsum(velocities * frame_seconds, axis=0)
    centres = paths - paths[anchors, np.arange(count)] + rng.random((count, 2))
    growth_rates = rng.normal(size=count) * rng.choice([0, 0, 0.05, 0.3])
    log_growth = growth_rates * (times[:, None] - times[anchors])
    half_sizes = sizes / 2 * np.exp(np.clip(log_growth, -1, 1))[..., None]
    boxes = np.concatenate([centres - half_sizes, centres + half_sizes], axis=-1).astype(np.float32)

    present = _draw_presence(centres, anchors, rng)
    return GroundTruth(boxes, present, np.ones(present.shape), times)


def perturb_trajectories(truth: GroundTruth, rng: np.random.Generator) -> GroundTruth:
    """Mirrors, shifts and reverses some objects' trajectories, so that they cross others in new ways.

    The labelled visibility no longer applies, so it is reset to 1.
    """
    boxes = truth.boxes.copy()
    present = truth.present.copy()
    chosen = present.any(axis=0) & (rng.random(truth.object_count) < _PERTURB_PROB)
    for index in np.flatnonzero(chosen):
        x1, y1, x2, y2 = truth.boxes[:, index].T
        is_present = truth.present[:, index]
        left = x1[is_present].mean()
        right = x2[is_present].mean()
        if rng.random() < 0.5:
            x1, x2 = left + right - x2, left + right - x1
        shift = rng.normal() * (right - left)
        direction = rng.choice([1, -1])
        boxes[:, index] = np.stack([x1 + shift, y1, x2 + shift, y2], axis=1)[::direction]
        present[:, index] = is_present[::direction]
    return dataclasses.replace(truth, boxes=boxes, present=present, visibility=np.ones(present.shape))


def draw_camera_motion(truth: GroundTruth, rng: np.random.Generator) -> CameraMotion:
    """Draws a pan, a shake and a zoom, in proportion to the height of the clip's objects."""
    boxes = truth.typical_boxes()
    object_height = np.median(boxes[:, 3] - boxes[:, 1])
    centre = (boxes[:, :2] + boxes[:, 2:]).mean(axis=0) / 2

    rates = smooth_noise(rng, truth.times, log_uniform(rng, 0.3, 4), 3)  # of the pan in x and y, and of the zoom
    if rng.random() < 0.5:
        rates *= np.abs(rates)  # a camera that mostly rests, and then moves quickly
    frame_seconds = np.diff(truth.times, prepend=0)[:, None]
    pan_drift, zoom_drift = np.split(np.cumsum(rates * frame_seconds, axis=0), [2], axis=1)

    shake_size = log_uniform(rng, 0.003, 0.08)
    shake = shake_size * smooth_noise(rng, truth.times, log_uniform(rng, 0.1, 0.6), 2)
    pan_speed = log_uniform(rng, 0.05, 1.5)
    vertical_factor = rng.uniform(0, 0.3)
    pan = object_height * (pan_speed * pan_drift * [1, vertical_factor] + shake)
    zoom = np.exp(np.clip(log_uniform(rng, 0.003, 0.1) * zoom_drift, -1, 1))
    shift = pan + centre * (1 - zoom)
    return CameraMotion(scale=zoom[:, None], shift=np.tile(shift, 2)[:, None])


def _draw_velocities(times: np.ndarray, count: int, speed: float, rng: np.random.Generator) -> np.ndarray:
    """Returns [T, G, 2] velocities of about this `speed`, which are mostly horizontal. Some objects stand still."""
    if rng.random() < _TWO_WAY_TRAFFIC_PROB:
        headings = rng.normal(size=2) * rng.choice([-1, 1], (count, 1))
    else:
        headings = rng.normal(size=(count, 2))
    headings = headings + rng.uniform(0, 0.3) * rng.normal(size=(count, 2))
    vertical_factor = max(rng.uniform(-0.3, 0.7), 0)
    steady = speed * headings * [0.7, vertical_factor]

    swerve_speed = speed * rng.uniform(0, 0.7) * (rng.random() < _SWERVE_PROB)
    swerve = swerve_speed * smooth_noise(rng, times, log_uniform(rng, 0.5, 5), count, 2)
    draws = rng.random((count, 1))
    standing_fraction = rng.choice([0, 0.2, 0.9], p=[0.5, 0.35, 0.15])
    return (steady + swerve) * (draws > standing_fraction)


def _draw_presence(centres: np.ndarray, anchors: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Returns [T, G], whether each object exists and is in the field of view. It exists in its anchor frame."""
    length, count, _ = centres.shape
    is_short = rng.random((2, count)) < _SHORT_LIFE_PROB
    frames_before, frames_after = np.where(is_short, rng.integers(2, length + 2, (2, count)), length)
    frames_since_anchor = np.arange(length)[:, None] - anchors
    exists = (frames_since_anchor > -frames_before) & (frames_since_anchor < frames_after)
    view_radius = rng.choice([0.5, 2, np.inf], p=[0.25, 0.25, 0.5])
    in_view = (np.abs(centres - 0.5) < view_radius).all(axis=-1)
    return exists & in_view
