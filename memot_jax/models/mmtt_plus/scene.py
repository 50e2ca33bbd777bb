"""Running statistics of one video: the extent of its image, the motion of its camera, and how its detector behaves.

The network sees boxes and scores relative to these. That is how one model serves any resolution and any detector.
"""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from flax import struct

from memot_jax.models.mmtt_plus.appearance import SceneAppearance
from memot_jax.models.mmtt_plus.running_mean import RunningMean, std
from memot_jax.models.mmtt_plus.scores import ScoreScale
from memot_jax.ops.boxes import to_corners

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float

    from memot_jax.models.detections import PaddedDetections

SCORE_WEIGHT_FLOOR = 0.05  # added to a score that is used as a weight, so that a detection of score 0 still counts

# The time between frames is clipped to this range, for the sake of repeated timestamps and long pauses.
_MIN_ELAPSED_SECONDS = 1e-3
_MAX_ELAPSED_SECONDS = 60.0
_EDGE_SECONDS = 30.0  # the time constant with which the edges shrink, so that one stray box does not fix them for good
_OUTWARD = np.array([-1, -1, 1, 1], np.float32)  # the signs that make each of (x1, y1, x2, y2) grow outwards
_MAX_LOG_SIZE_RATIO = 3  # a box that is over 20 times the typical size is treated as that large
# Floors on standard deviations, for a detector whose scores or features never vary.
_MIN_SCORE_STD = 0.01
_MIN_SIMILARITY_STD = 1e-3


class DetectionStats(NamedTuple):
    """What is averaged over all detections, weighted by their scores."""

    score: Array
    score_squared: Array
    log_width: Array
    log_height: Array


class MatchStats(NamedTuple):
    """What is averaged over the matched links, weighted by their probabilities."""

    score: Array  # of the detection
    score_squared: Array
    similarity: Array  # the cosine similarity of the track's and the detection's re-ID features
    similarity_squared: Array
    # The absolute error of the track's forecast in each of the four offsets, on a log scale.
    x_error: Array
    y_error: Array
    width_error: Array
    height_error: Array


class RejectedLinkStats(NamedTuple):
    """What is averaged over the other links of the matched tracks."""

    similarity: Array


class TrackStats(NamedTuple):
    """What is averaged over the confirmed tracks that were matched in the previous frame."""

    matched_again: Array
    camera_motion: Array  # the size of the camera's shift, in box sizes and on a log scale
    own_motion: Array  # the same for the rest of the track's shift


@struct.dataclass
class SceneStatistics:
    """MMTT+'s `Memory.scene`. Nothing in it reaches the network in the boxes' own units."""

    started: Bool[Array, ""]  # whether a frame has been tracked
    interval: Float[Array, ""]  # the seconds between the last two frames
    score_scale: ScoreScale
    edges: Float[Array, " 4"]  # (x1, y1, x2, y2) of the area in which boxes appear; it stands in for the image
    camera: Float[Array, " 2"]  # the camera's position, measured as the total shift that the objects had in common
    detections: RunningMean[DetectionStats]
    matches: RunningMean[MatchStats]
    rejected_links: RunningMean[RejectedLinkStats]
    tracks: RunningMean[TrackStats]
    appearance: SceneAppearance | None  # None where there are no re-ID features

    @classmethod
    def empty(cls, has_features: bool) -> SceneStatistics:
        """Returns the statistics before the first frame."""
        return cls(
            started=jnp.array(False),
            interval=jnp.zeros(()),
            score_scale=ScoreScale.empty(),
            edges=jnp.zeros(4),
            camera=jnp.zeros(2),
            detections=RunningMean.empty(DetectionStats),
            matches=RunningMean.empty(MatchStats),
            rejected_links=RunningMean.empty(RejectedLinkStats),
            tracks=RunningMean.empty(TrackStats),
            appearance=SceneAppearance.empty() if has_features else None,
        )

    def advance_clock(self, elapsed: Float[Array, ""]) -> tuple[SceneStatistics, Float[Array, ""]]:
        """Records the seconds since the previous frame, and returns them as the model counts them.

        Frames that are regularly more than a second apart, as in a time-lapse, count as one second apart. A single
        long pause counts in full.
        """
        speed_up = jnp.maximum(jnp.minimum(elapsed, self.interval), 1)
        counted = jnp.clip(elapsed / speed_up, _MIN_ELAPSED_SECONDS, _MAX_ELAPSED_SECONDS)
        return dataclasses.replace(self, interval=elapsed), counted

    def add_detections(
        self, detections: PaddedDetections, elapsed: Float[Array, ""]
    ) -> tuple[SceneStatistics, Float[Array, " D"]]:
        """Returns the statistics with one frame's detections added, and their scores rescaled to [0, 1]."""
        score_scale = self.score_scale.add(detections.scores, detections.valid)
        scores = jnp.where(detections.valid, score_scale.normalize(detections.scores), 0)

        log_width, log_height = jnp.log(detections.boxes[:, 2:]).T
        samples = DetectionStats(scores, scores**2, log_width, log_height)
        scene = dataclasses.replace(
            self,
            score_scale=score_scale,
            edges=self._updated_edges(detections, elapsed),
            detections=self.detections.add(samples, detections.valid * (scores + SCORE_WEIGHT_FLOOR), elapsed),
        )
        return scene, scores

    def edge_distances(self, boxes: Float[Array, "B 4"]) -> Float[Array, "B 4"]:
        """Returns each box's distance from the left, top, right and bottom edges, in box sizes from -1 to 2."""
        return jnp.clip(_OUTWARD * (self.edges - to_corners(boxes)) / jnp.tile(boxes[:, 2:], 2), -1, 2)

    def relative_log_size(self, boxes: Float[Array, "B 4"]) -> Float[Array, "B 2"]:
        """Returns the log ratio of each box's width and height to those of the typical detection."""
        typical = self.detections.mean
        log_ratio = jnp.log(boxes[:, 2:]) - jnp.stack([typical.log_width, typical.log_height])
        return jnp.clip(log_ratio, -_MAX_LOG_SIZE_RATIO, _MAX_LOG_SIZE_RATIO)

    def standardized_scores(self, scores: Float[Array, " D"]) -> list[Float[Array, " D"]]:
        """Returns the z-scores of `scores` among all detections, and among the matched ones."""

        def standardize(running: RunningMean[Any]) -> Array:
            stats = running.mean
            spread = std(stats.score, stats.score_squared) + _MIN_SCORE_STD
            return (scores - stats.score) / spread * running.has_samples

        return [standardize(self.detections), standardize(self.matches)]

    def standardized_similarity(self, similarity: Array) -> tuple[Array, Array]:
        """Compares re-ID cosine similarities with this video's, so that features of any quality can be used.

        Returns:
            The z-score among matched links; and the position on a scale that runs from 0 at the rejected links' mean
            to 1 at the matched links'. Both are 0 where there are no features, or no statistics yet.
        """
        matches = self.matches.mean
        rejected_mean = self.rejected_links.mean.similarity
        spread = std(matches.similarity, matches.similarity_squared) + _MIN_SIMILARITY_STD
        is_known = (similarity != 0) * (matches.similarity != 0)
        z_score = is_known * (similarity - matches.similarity) / spread
        margin = jnp.maximum(matches.similarity - rejected_mean, spread)
        position = is_known * (rejected_mean != 0) * (similarity - rejected_mean) / margin
        return z_score, position

    def features(self) -> Float[Array, " 12"]:
        """Returns the description of the video that the network gets with every track and every detection."""
        detections = self.detections.mean
        matches = self.matches.mean
        tracks = self.tracks.mean
        # How well the re-ID features tell objects apart.
        separation, _ = self.standardized_similarity(self.rejected_links.mean.similarity)
        return jnp.stack(
            [
                detections.score,
                4 * std(detections.score, detections.score_squared),
                matches.score,
                4 * std(matches.score, matches.score_squared),
                jnp.log1p(jnp.abs(separation)),
                tracks.matched_again,
                matches.x_error,
                matches.y_error,
                matches.width_error,
                matches.height_error,
                tracks.camera_motion,
                tracks.own_motion,
            ]
        )

    def _updated_edges(self, detections: PaddedDetections, elapsed: Array) -> Float[Array, " 4"]:
        """Returns the edges after this frame. They grow at once to hold every detection, and shrink slowly."""
        outward_corners = _OUTWARD * to_corners(detections.boxes)
        extent = jnp.where(detections.valid[:, None], outward_corners, -jnp.inf).max(axis=0)
        previous = jnp.where(self.detections.has_samples, _OUTWARD * self.edges, extent)
        shrunk = previous + (extent - previous) * jnp.minimum(elapsed / _EDGE_SECONDS, 1)
        return jnp.where(detections.valid.any(), _OUTWARD * jnp.maximum(extent, shrunk), self.edges)
