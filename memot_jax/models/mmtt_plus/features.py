"""Builds a frame's `Graph`: it picks each track's candidate detections, and computes the network's input features.

Lengths are in units of a box's own width and height, and times are in seconds. So the image's size, origin and aspect
ratio cannot matter. The bare factors on the features bring each to a size of about 1.

Trained parameters depend on the order and the scale of the features, so a change to either means training again.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from memot_jax.models.detections import class_gate
from memot_jax.models.layers import l2_normalize
from memot_jax.models.mmtt_plus import appearance, linear_fits
from memot_jax.models.mmtt_plus.graph import MAX_FEATURE, Graph, clipped_offsets, signed_log
from memot_jax.models.mmtt_plus.state import (
    BOX_CHANNELS,
    CAMERA_CHANNELS,
    RELIABILITY_CHANNELS,
    SCORE_CHANNEL,
    last_boxes,
    log_size_boxes,
)
from memot_jax.ops.boxes import apply_offsets, area, intersection, iou

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float, Int

    from memot_jax.models.detections import PaddedDetections
    from memot_jax.models.memory import Memory
    from memot_jax.models.mmtt_plus.scene import SceneStatistics

_MAX_EXTRAPOLATION_SECONDS = 0.5  # a velocity says little about where a lost object is after longer than this
_CLASS_CHANGE_FRAMES = 2.5  # a track that has been missed in fewer frames may come back with another class
# Past these, a track is simply well established.
_MAX_AGE_SECONDS = 8
_MAX_HITS = 100
_TOP_AND_BOTTOM = np.array([-0.5, 0.5], np.float32)  # where those edges of a box are, in heights from its centre

# The choice of candidates. Objects move sideways more than up and down, and change in width more than in height.
_Y_WEIGHT = 3
_WIDTH_WEIGHT = 0.5
_HEIGHT_WEIGHT = 4
_MIN_DISTANCE = 0.1  # so that among detections that are all close, the score decides
_UNEXPLAINED_DISTANCE = 4  # a detection that is this far from every track gets the highest priority
_PRIORITY_SCORE_FLOOR = 0.2  # so that a close detection is a candidate even with a score of 0
_FAR = 1e3  # the distance and the gap of a free slot


class Overlaps(NamedTuple):
    """How each detection overlaps the others, from 0 to 1. `overlap_features` describes the columns."""

    columns: Float[Array, "D 5"]  # in one array, for which XLA needs fewer kernels than for five

    @property
    def weighted_iou(self) -> Float[Array, " D"]:
        """The largest IoU with another detection, times that one's score relative to the frame's best."""
        return self.columns[:, 0]


class _Motion(NamedTuple):
    """What each of a track's S linear fits says about its box, as offsets."""

    mean: Float[Array, "N S 4"]
    velocity: Float[Array, "N S 4"]  # per second
    smoothed: Float[Array, "N S 4"]  # the line's value at the last observation
    extrapolation: Float[Array, "N S 4"]  # its change from then until this frame


def build_graph(
    memory: Memory, detections: PaddedDetections, overlaps: Overlaps, elapsed: Float[Array, ""], candidates: int
) -> tuple[Graph, Float[Array, "N K"], appearance.Distances | None]:
    """Builds the graph of one frame.

    Args:
        memory: the tracks before this frame. Its `scene` already includes this frame's detections.
        detections: with scores in [0, 1] and L2-normalized features.
        overlaps: the result of `overlap_features`.
        elapsed: the seconds since the previous frame.
        candidates: K, the number of links for each track. It is reduced to D if that is smaller.

    Returns:
        The graph; each link's re-ID cosine similarity; and its distances, or None if there are no re-ID features.
    """
    tracks = memory.track_state
    scene = memory.scene
    alive = memory.alive
    last = last_boxes(memory)
    gap = tracks.lost_seconds + elapsed
    motion = _fitted_motion(memory, last, gap)

    predicted = _constant_velocity_boxes(last, motion, gap)
    nearest = _nearest_detections(predicted, gap, alive, detections, candidates)
    candidate_boxes = detections.boxes[nearest]
    link_offsets = clipped_offsets(last[:, None], candidate_boxes)
    was_just_seen = tracks.lost_seconds < _CLASS_CHANGE_FRAMES * elapsed
    recent_iou = iou(predicted[:, None], candidate_boxes) * was_just_seen[:, None]
    class_allows = class_gate(memory.states.class_id, memory.seen, detections.classes[nearest], recent_iou)
    paired = alive[:, None] & detections.valid[nearest] & class_allows
    similarity = (l2_normalize(tracks.appearance)[:, None] * detections.features[nearest]).sum(axis=-1)
    link_features = _link_features(memory, motion, link_offsets, detections.scores[nearest], similarity)

    distances = None
    appearance_features = None
    if tracks.past_appearance is not None:
        is_rival = alive & memory.confirmed
        distances = appearance.compare(
            tracks.appearance, tracks.past_appearance, is_rival, detections.features, nearest
        )
        distances = distances._replace(is_known=distances.is_known & paired)
        appearance_features = appearance.link_features(distances, tracks.past_appearance, scene.appearance)

    frame_features = jnp.concatenate([scene.features(), _log_seconds(elapsed)[None]])
    graph = Graph(
        alive=alive,
        frame=jnp.zeros(memory.capacity, jnp.int32),
        log_size=scene.relative_log_size(last),
        displacements=_join(alive, _displacements(memory, last, motion, gap, elapsed)),
        track_features=_join(alive, _track_features(memory, last, predicted, gap, frame_features)),
        paired=paired,
        nearest=nearest,
        offsets=jnp.where(paired[..., None], link_offsets, 0),
        link_features=jnp.where(paired[..., None], link_features, 0),
        valid=detections.valid,
        detection_features=_join(detections.valid, _detection_features(scene, detections, overlaps, frame_features)),
        appearance_features=appearance_features,
    )
    return graph, similarity, distances


def overlap_features(detections: PaddedDetections) -> Overlaps:
    """Measures how each detection overlaps the others. The scores must be in [0, 1]."""
    boxes = detections.boxes
    scores = detections.scores
    areas = area(boxes)
    bottoms = boxes[:, 1] + boxes[:, 3] / 2
    index = jnp.arange(len(scores))

    # These are [other, own], since a reduction over the first axis vectorizes better.
    is_other = detections.valid[:, None] & (index[:, None] != index)
    intersections = intersection(boxes[:, None], boxes) * is_other
    ious = intersections / (areas[:, None] + areas - intersections)
    other_scores = scores[:, None]
    is_stronger = detections.is_stronger()
    is_nearer = bottoms[:, None] > bottoms  # to the camera

    weighted_iou = (ious * other_scores).max(axis=0) / (scores.max() + 1e-6)
    iou_with_stronger = (ious * is_stronger).max(axis=0)  # what NMS would threshold
    # The fraction of a box that is under another, or of another that is under it.
    covered_by_stronger = (intersections * is_stronger).max(axis=0) / areas
    covered_by_nearer = (intersections * other_scores * is_nearer).max(axis=0) / areas
    covering = (intersections * (other_scores / areas[:, None])).max(axis=0)
    columns = jnp.stack([weighted_iou, iou_with_stronger, covered_by_stronger, covered_by_nearer, covering], axis=1)
    return Overlaps(jnp.clip(columns, 0, 1))


def displacement_axes(history: int) -> np.ndarray:
    """Returns the coordinate, from 0 to 3, of each column of `Graph.displacements`, for T = `history`."""
    fits = len(linear_fits.TIME_SCALES)
    box_displacements = 3 * fits + history - 1
    camera_displacements = fits + 1
    return np.concatenate([np.tile(np.arange(4), box_displacements), np.tile(np.arange(2), camera_displacements)])


def _fitted_motion(memory: Memory, last: Float[Array, "N 4"], gap: Float[Array, " N"]) -> _Motion:
    fits = memory.track_state.fits
    mean = (fits.mean[..., BOX_CHANNELS] - log_size_boxes(last)[:, None]) / _offset_units(last)
    velocity = fits.slope[..., BOX_CHANNELS] / _offset_units(last)
    return _Motion(
        mean=mean,
        velocity=velocity,
        smoothed=mean + velocity * fits.lag[..., None],
        extrapolation=velocity * gap[:, None, None],
    )


def _constant_velocity_boxes(last: Float[Array, "N 4"], motion: _Motion, gap: Array) -> Float[Array, "N 4"]:
    """Returns each last box moved at its recent velocity, with its size kept. The network forecasts a better one."""
    shift = motion.velocity[:, linear_fits.MEDIUM] * jnp.minimum(gap, _MAX_EXTRAPOLATION_SECONDS)[:, None]
    return apply_offsets(last, shift.at[:, 2:].set(0))


def _nearest_detections(
    predicted: Float[Array, "N 4"], gap: Array, alive: Array, detections: PaddedDetections, count: int
) -> Int[Array, "N K"]:
    """Returns each track's `count` likeliest detections, by distance and score.

    A detection that no recently seen track explains gets priority, so that a lost track in a crowd still reaches it.
    """
    track_x, track_y, track_width, track_height = predicted.T[..., None]
    x, y, width, height = detections.boxes.T
    distance = (
        (track_x - x) ** 2 / (track_width * width)
        + _Y_WEIGHT * (track_y - y) ** 2 / (track_height * height)
        + _WIDTH_WEIGHT * (track_width - width) ** 2 / (track_width * width)
        + _HEIGHT_WEIGHT * (track_height - height) ** 2 / (track_height * height)
        + _MIN_DISTANCE
    )
    staleness = gap - gap.min(where=alive, initial=_FAR)
    distance_to_any_track = jnp.where(alive[:, None], distance + staleness[:, None], _FAR).min(axis=0)
    unexplained = jnp.sqrt(jnp.minimum(distance_to_any_track, _UNEXPLAINED_DISTANCE))
    priority = unexplained * (detections.scores + _PRIORITY_SCORE_FLOOR) * detections.valid
    _, nearest = jax.lax.top_k(priority / distance, min(count, len(priority)))
    return nearest


def _displacements(memory: Memory, last: Array, motion: _Motion, gap: Array, elapsed: Array) -> list[Array]:
    """Returns the offsets that the Track Encoder blends into a forecast. `displacement_axes` follows their order."""
    tracks = memory.track_state
    fits = tracks.fits
    units = _offset_units(last)
    earlier_boxes = log_size_boxes(memory.states.box[:, 1:])
    earlier_offsets = (earlier_boxes - log_size_boxes(last)[:, None]) / units * memory.seen[:, 1:, None]

    # The camera's position is known up to the previous frame. It is compared with where each fit expects it then, and
    # with where it was at the track's last observation.
    seconds_to_previous_frame = fits.lag[..., None] + gap[:, None, None] - elapsed
    expected_camera = fits.mean[..., CAMERA_CHANNELS] + fits.slope[..., CAMERA_CHANNELS] * seconds_to_previous_frame
    camera_references = jnp.concatenate([expected_camera, tracks.camera[:, None]], axis=1)
    camera_offsets = (memory.scene.camera - camera_references) / units[..., :2]
    return [motion.mean, motion.smoothed, motion.extrapolation, earlier_offsets, camera_offsets]


def _track_features(memory: Memory, last: Array, predicted: Array, gap: Array, frame_features: Array) -> list[Array]:
    """Returns how steady, reliable and old each track is, and where it is in the image."""
    tracks = memory.track_state
    fits = tracks.fits
    age = jnp.minimum(tracks.age_seconds, _MAX_AGE_SECONDS)
    return [
        signed_log(100 * fits.residual_std[..., BOX_CHANNELS] / _offset_units(last)),
        fits.mean[..., RELIABILITY_CHANNELS],
        _log_seconds(fits.lag),
        memory.states.reliability,
        _log_seconds(memory.states.gap),
        jnp.stack([_log_seconds(gap), _log_seconds(tracks.lost_seconds), _log_seconds(age)], axis=1),
        jnp.log(jnp.clip(tracks.hits, 1, _MAX_HITS)) / 2,
        _position_features(memory.scene, predicted),
        jnp.broadcast_to(frame_features, (memory.capacity, len(frame_features))),
    ]


def _link_features(
    memory: Memory, motion: _Motion, link_offsets: Float[Array, "N K 4"], scores: Array, similarity: Array
) -> Float[Array, "N K _"]:
    """Returns how each candidate differs from its track's unoccluded past: in its box, its score and its appearance."""
    references = [
        (motion.smoothed + motion.extrapolation)[:, linear_fits.WEIGHTED_FAST],
        motion.mean[:, linear_fits.WEIGHTED_MEDIUM],
        motion.mean[:, linear_fits.WEIGHTED_SLOW],
    ]
    features = []
    for reference in references:
        difference = link_offsets - reference[:, None]
        # The heights of the head and the feet tell people apart better than the centre's does.
        top_and_bottom = difference[..., 1:2] + difference[..., 3:] * _TOP_AND_BOTTOM
        features.append(signed_log(10 * jnp.concatenate([difference, top_and_bottom], axis=-1)))

    score_change = scores - memory.track_state.fits.mean[:, linear_fits.MEDIUM, SCORE_CHANNEL, None]
    similarities = memory.scene.standardized_similarity(similarity)
    features.append(signed_log(jnp.stack([10 * score_change, *similarities], axis=-1)))
    return jnp.concatenate(features, axis=-1)


def _detection_features(
    scene: SceneStatistics, detections: PaddedDetections, overlaps: Overlaps, frame_features: Array
) -> list[Array]:
    """Returns how confident and how occluded each detection is, and where it is in the image."""
    scores = detections.scores
    logits = jnp.log((scores + 1e-3) / (1.001 - scores))  # finite at 0 and 1
    return [
        jnp.stack([scores, logits / 4, *map(signed_log, scene.standardized_scores(scores))], axis=1),
        overlaps.columns,
        _position_features(scene, detections.boxes),
        jnp.broadcast_to(frame_features, (len(scores), len(frame_features))),
    ]


def _position_features(scene: SceneStatistics, boxes: Float[Array, "B 4"]) -> Float[Array, "B 6"]:
    return jnp.concatenate([scene.edge_distances(boxes), scene.relative_log_size(boxes)], axis=1)


def _offset_units(boxes: Float[Array, "N 4"]) -> Float[Array, "N 1 4"]:
    """Returns (w, h, 1, 1). A difference of `log_size_boxes`, divided by it, is an offset."""
    sizes = boxes[:, 2:]
    return jnp.concatenate([sizes, jnp.ones_like(sizes)], axis=1)[:, None]


def _log_seconds(seconds: Array) -> Array:
    """Puts a duration on a log scale that is about 0 at a tenth of a second, and finite at 0."""
    return jnp.log(10 * seconds + 0.1) / 2


def _join(mask: Bool[Array, " B"], features: list[Array]) -> Float[Array, "B _"]:
    """Flattens arrays of [B, ...] into one clipped row each. The rows outside `mask` are zero."""
    rows = jnp.concatenate([feature.reshape(len(mask), -1) for feature in features], axis=1)
    return jnp.where(mask[:, None], jnp.clip(rows, -MAX_FEATURE, MAX_FEATURE), 0)
