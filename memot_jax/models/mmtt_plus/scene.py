"""What MMTT+ learns of a video as it goes: its edges, its camera, and the habits of its detector."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING

import jax.numpy as jnp
import numpy as np
from flax import struct

from memot_jax.ops.boxes import to_corners

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float

    from memot_jax.models.detections import Detections

_ELAPSED = (1e-3, 60.0)  # seconds; repeated timestamps and long pauses are brought within these
_AVERAGE_SECONDS = 4.0
_EDGE_SECONDS = 30.0  # so that one wild box does not set the edges for good
_OUTWARD = np.array([-1, -1, 1, 1], np.float32)


@struct.dataclass
class Average:
    """A running mean that forgets."""

    sums: Float[Array, " C+1"]  # the first is the weight

    def add(self, columns: list[Array], weights: Array, elapsed: Array) -> Average:
        """With this frame's rows."""
        rows = jnp.stack([jnp.ones_like(weights, float), *columns], axis=-1) * weights[..., None]
        fade = jnp.exp(-jnp.minimum(elapsed, 1) / _AVERAGE_SECONDS * (weights.sum() > 0))
        return Average(fade * self.sums + rows.reshape(-1, len(self.sums)).sum(axis=0))

    @property
    def mean(self) -> Float[Array, " C"]:
        """Zero before the first row."""
        return self.sums[1:] / (self.sums[0] + 1e-9)


@struct.dataclass
class Scene:
    """Nothing here reaches the network in the boxes' own units."""

    started: Bool[Array, ""]  # whether a frame has been tracked
    interval: Float[Array, ""]  # seconds between the last two frames
    score_range: Float[Array, " 2"]  # 0 and 1, unless the detector has gone beyond
    edges: Float[Array, " 4"]  # the corners of the area in which boxes have been seen
    camera: Float[Array, " 2"]  # how far the objects have moved together
    detections: Average  # score, its square, log width, log height
    links: Average  # score, its square, likeness, its square, and the size of each of the four residuals
    strangers: Average  # the likeness of pairs that were not linked
    tracks: Average  # of those seen in the frame before: found again; the common step; the step less the common one

    @classmethod
    def empty(cls) -> Scene:
        """Before the first frame."""
        averages = (Average(jnp.zeros(columns + 1)) for columns in (4, 8, 1, 3))
        return cls(jnp.array(False), jnp.zeros(()), jnp.array([0.0, 1.0]), jnp.zeros(4), jnp.zeros(2), *averages)

    def tick(self, elapsed: Array) -> tuple[Scene, Array]:
        """Note the time since the last frame, and return it as the model counts it: a time-lapse runs at 1 fps."""
        counted = elapsed / jnp.maximum(jnp.minimum(elapsed, self.interval), 1)
        return dataclasses.replace(self, interval=elapsed), jnp.clip(counted, *_ELAPSED)

    def meet(self, found: Detections, elapsed: Array) -> tuple[Scene, Float[Array, " D"]]:
        """Take in a frame's detections. Also returns their scores, brought into 0..1."""
        low, high = jnp.minimum(self.score_range[0], found.scores.min()), found.scores.max(initial=self.score_range[1])
        scores = jnp.where(found.valid, (found.scores - low) / (high - low), 0)

        reach = jnp.where(found.valid[:, None], _OUTWARD * to_corners(found.boxes), -jnp.inf).max(axis=0)
        known = jnp.where(self.detections.sums[0] > 0, _OUTWARD * self.edges, reach)
        relaxed = known + (reach - known) * jnp.minimum(elapsed / _EDGE_SECONDS, 1)
        edges = jnp.where(found.valid.any(), _OUTWARD * jnp.maximum(reach, relaxed), self.edges)

        columns = [scores, scores**2, *jnp.log(found.boxes[:, 2:]).T]
        detections = self.detections.add(columns, found.valid * (scores + 0.05), elapsed)
        return dataclasses.replace(self, score_range=jnp.stack([low, high]), edges=edges, detections=detections), scores

    def placement(self, boxes: Float[Array, "B 4"]) -> Float[Array, "B 6"]:
        """How far each box is from each edge, in units of its size; and its log size against the usual."""
        room = _OUTWARD * (self.edges - to_corners(boxes)) / jnp.tile(boxes[:, 2:], 2)
        return jnp.concatenate([jnp.clip(room, -1, 2), jnp.clip(jnp.log(boxes[:, 2:]) - self.log_size, -3, 3)], axis=1)

    @property
    def log_size(self) -> Float[Array, " 2"]:
        """The usual log width and log height."""
        return self.detections.mean[2:]

    def standing(self, scores: Float[Array, " D"]) -> list[Array]:
        """Scores against those of all detections, and of the linked ones, in standard deviations."""
        return [
            (scores - mean) / _deviation(mean, square, 0.01) * (average.sums[0] > 0)
            for average in (self.detections, self.links)
            for mean, square in [average.mean[:2]]
        ]

    def recognition(self, likeness: Array) -> list[Array]:
        """A likeness of features against that of linked pairs, and against that of strangers."""
        mean, square = self.links.mean[2:4]
        spread, stranger = _deviation(mean, square, 1e-3), self.strangers.mean[0]
        known = likeness != 0
        return [
            known * (mean != 0) * (likeness - mean) / spread,
            known * (mean != 0) * (stranger != 0) * (likeness - stranger) / jnp.maximum(mean - stranger, spread),
        ]

    def summary(self) -> Float[Array, " 12"]:
        """The detector's habits and the camera's, as the network's inputs."""
        found, links, tracks = self.detections.mean, self.links.mean, self.tracks.mean
        distinctness = self.recognition(self.strangers.mean[0])[0]
        scores = [found[0], 4 * _deviation(found[0], found[1]), links[0], 4 * _deviation(links[0], links[1])]
        scalars = jnp.stack([*scores, jnp.log1p(jnp.abs(distinctness)), tracks[0]])
        return jnp.concatenate([scalars, links[4:], tracks[1:]])


def _deviation(mean: Array, square: Array, floor: float = 0) -> Array:
    return jnp.sqrt(jnp.maximum(square - mean**2, 0)) + floor
