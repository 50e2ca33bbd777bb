"""A clip's objects and detections as padded arrays, with boxes as corners."""

import dataclasses

import numpy as np
from scipy.optimize import linear_sum_assignment

from memot_jax.core.geometry import has_area, pairwise_iou

MOST_OBJECTS = 128  # identities in a clip
_SAME_OBJECT_IOU, _STICKINESS = 0.3, 0.8


@dataclasses.dataclass(frozen=True)
class Stage:
    """Where G objects truly are in T frames."""

    boxes: np.ndarray  # [T, G, 4]; a unit box where absent
    present: np.ndarray  # [T, G]
    visibility: np.ndarray  # [T, G], as labelled; 1 where the labels do not say
    times: np.ndarray  # [T], seconds


@dataclasses.dataclass(frozen=True)
class Sightings:
    """What a detector reports in T frames."""

    boxes: np.ndarray  # [T, D, 4]
    scores: np.ndarray  # [T, D]
    valid: np.ndarray  # [T, D]
    features: np.ndarray  # [T, D, F]; F may be 0

    def best(self, count: int) -> "Sightings":
        """Each frame's valid rows, surest first, `count` at most; and no more padding than that needs."""
        valid = self.valid & has_area(self.boxes)
        width = int(np.clip(valid.sum(axis=1).max(), 1, count))
        rows = np.arange(len(valid))[:, None], np.argsort(np.where(valid, -self.scores, np.inf), axis=1)[:, :width]
        return Sightings(self.boxes[rows], self.scores[rows], valid[rows], self.features[rows])


def identify(stage: Stage, sightings: Sightings) -> np.ndarray:
    """[T, D]: the object behind each detection, one each, or -1.

    Of two that fit alike, the surer wins, and so does the one that carries on from the object's last. Otherwise the
    answer would flicker wherever two objects, or two boxes on one object, overlap.
    """
    iou = pairwise_iou(sightings.boxes, stage.boxes) * sightings.valid[..., None] * stage.present[:, None]
    scores = sightings.scores[sightings.valid]
    sure = (sightings.scores - scores.min(initial=0)) / (scores.max(initial=1) - scores.min(initial=0))
    fit = np.where(iou >= _SAME_OBJECT_IOU, iou * (0.6 + 0.4 * sure[..., None]), 0) ** 2
    onward = pairwise_iou(sightings.boxes, np.roll(sightings.boxes, 1, axis=0)) ** 2
    identities, before = np.full(sightings.valid.shape, -1, np.int32), np.zeros(fit.shape[1:], np.float32)
    for frame, weights in enumerate(fit):
        weights = weights * (1 + _STICKINESS * onward[frame] @ before)
        rows, objects = linear_sum_assignment(weights, maximize=True)
        identities[frame, rows] = np.where(weights[rows, objects] > 0, objects, -1)
        before = identities[frame, :, None] == np.arange(fit.shape[2])
    return identities


def wander(rng: np.random.Generator, times: np.ndarray, seconds: float, *shape: int) -> np.ndarray:
    """[T, *shape] of unit normal noise that takes about `seconds` to forget itself."""
    noise = rng.standard_normal((len(times), *shape), np.float32)
    for frame, kept in enumerate(np.exp(-np.abs(np.diff(times)) / seconds).tolist(), 1):
        noise[frame] = kept * noise[frame - 1] + (1 - kept**2) ** 0.5 * noise[frame]
    return noise


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    """A number whose order of magnitude is uniform."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))
