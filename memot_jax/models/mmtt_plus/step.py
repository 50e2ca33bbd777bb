"""One frame of MMTT+, from boxes to ids. The package's docstring walks through it."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp

from memot_jax.models.detections import PaddedDetections, majority_class
from memot_jax.models.layers import l2_normalize
from memot_jax.models.memory import Memory, where_slots
from memot_jax.models.mmtt_plus import rules
from memot_jax.models.mmtt_plus.appearance import Distances
from memot_jax.models.mmtt_plus.features import Overlaps, build_graph, overlap_features
from memot_jax.models.mmtt_plus.graph import Graph, offsets_to_boxes, signed_log
from memot_jax.models.mmtt_plus.network import Network
from memot_jax.models.mmtt_plus.scene import SCORE_WEIGHT_FLOOR, MatchStats, RejectedLinkStats, TrackStats
from memot_jax.models.mmtt_plus.state import Observation, TrackState, last_boxes, shift_tracks
from memot_jax.models.protocol import Outputs, Params
from memot_jax.ops.assignment import match_greedily
from memot_jax.ops.boxes import apply_offsets, iou, to_corners

if TYPE_CHECKING:
    from collections.abc import Mapping

    from jaxtyping import Array, Bool, Float, Int

    from memot_jax.models.mmtt_plus.config import MMTTPlusConfig
    from memot_jax.models.mmtt_plus.decoder import LinkScores
    from memot_jax.models.mmtt_plus.heads import TrackPredictions

_TENTATIVE_END_THRESHOLD = 0.15  # a tentative track has no id to lose, so it ends far sooner than `end_threshold` says
_OVERLAP_WEIGHT_LIMIT = 1.05  # less its overlap, a track's weight in the camera's shift; it stays above 0
_STILL_CAMERA_WEIGHT = 0.1  # the weight of a prior that the camera has not moved


class StepTrace(NamedTuple):
    """What a step saw and decided. Training turns it into an example."""

    graph: Graph
    last_boxes: Float[Array, "N 4"]  # the boxes that the graph's offsets start from
    link_logits: Float[Array, "N K"]
    choice: Int[Array, " N"]  # which of its K links each track took, or -1
    born: Bool[Array, " N"]  # the slots in which a track started


class _FrameInputs(NamedTuple):
    """A step's inputs, prepared for the network."""

    detections: PaddedDetections  # with scores in [0, 1] and L2-normalized features
    overlaps: Overlaps
    elapsed: Float[Array, ""]  # the seconds since the previous frame, as the model counts them
    is_first: Bool[Array, ""]

    def observations(self, rows: Array | slice, match_probs: Array, gap: Array) -> Observation:
        """Returns these rows of the detections in the form that tracks store."""
        return Observation.create(
            box=self.detections.boxes[rows],
            class_id=self.detections.classes[rows],
            score=self.detections.scores[rows],
            match_prob=match_probs,
            overlap=self.overlaps.weighted_iou[rows],
            gap=gap,
        )


class _Matches(NamedTuple):
    """The result of the matching, for each track."""

    matched: Bool[Array, " N"]
    choice: Int[Array, " N"]  # which of its K links it took, or -1
    rows: Int[Array, " N"]  # that link's detection, or -1
    probs: Float[Array, " N"]  # that link's probability, or 0


def track_frame(
    config: MMTTPlusConfig, params: Params, memory: Memory, inputs: Mapping[str, Array]
) -> tuple[Memory, Outputs, StepTrace]:
    """Tracks one frame.

    Args:
        config: the model's settings.
        params: the network's parameters.
        memory: the state after the previous frame.
        inputs: what `PaddedDetections.from_inputs` reads, and `elapsed`, the seconds since the previous frame.
            `camera_shift` is optional: the (x, y) by which the background has moved since then.

    Returns:
        The new memory, the frame's tracks, and a trace for training.
    """
    if "camera_shift" in inputs:
        memory = shift_tracks(memory, jnp.asarray(inputs["camera_shift"], jnp.float32))
    memory, frame = _read_frame(memory, inputs)
    memory = memory.end(memory.track_state.lost_seconds + frame.elapsed > config.max_lost_seconds)
    previous_boxes = last_boxes(memory)
    graph, similarity, distances = build_graph(
        memory, frame.detections, frame.overlaps, frame.elapsed, config.candidates
    )

    network = Network(config).bind({"params": params})
    scores = network.score_links(graph)
    is_isolated = rules.isolated_detections(frame.detections, frame.overlaps)
    matches = _match(config, graph, scores, rules.plain_continuations(memory, graph, is_isolated))
    predictions = network.predict_tracks(graph, scores, matches.choice)
    birth_probs = jnp.maximum(jax.nn.sigmoid(scores.birth_logits), rules.MIN_ISOLATED_BIRTH_PROB * is_isolated)

    memory = _update_scene(memory, frame, graph, matches, scores.tracks.forecast, similarity)
    if distances is not None:
        memory = _update_scene_appearance(memory, frame, graph, matches, distances)
    memory = _update_tracks(config, memory, frame, matches, predictions)
    memory, birth_rows = _start_tracks(config, memory, frame, matches, birth_probs)

    # A slot in which a track was just born reports its detection, since `predictions` are about its former track.
    born = birth_rows >= 0
    rows = jnp.where(born, birth_rows, matches.rows)
    boxes = where_slots(born, frame.detections.boxes[birth_rows], apply_offsets(previous_boxes, predictions.offsets))
    quality = jnp.where(born, birth_probs[birth_rows], jax.nn.sigmoid(predictions.quality_logits))
    is_steady = matches.matched & is_isolated[rows] & rules.steady_tracks(memory)
    quality = jnp.maximum(quality, rules.MIN_STEADY_PROB * is_steady)
    survival_probs = jnp.maximum(jax.nn.sigmoid(predictions.survival_logits), rules.MIN_STEADY_PROB * is_steady)

    # Waiting for a second detection keeps one-frame false positives from getting an id.
    confirms_at_birth = (config.min_hits <= 1) | (frame.is_first & (config.min_hits <= 2))
    likely_real = matches.matched & (survival_probs >= config.naming_threshold)
    can_confirm = jnp.where(born, confirms_at_birth, likely_real & (memory.track_state.hits >= config.min_hits))
    can_confirm &= frame.detections.scores[rows] >= config.naming_score

    was_just_seen = memory.track_state.lost_seconds <= config.max_predicted_seconds
    is_in_view = memory.alive & (was_just_seen | rules.occluded_tracks(memory, boxes, frame.detections))
    visible = is_in_view & (memory.confirmed | can_confirm) & (quality >= config.report_threshold)
    memory = memory.confirm(visible)

    outputs = Outputs(
        visible=visible,
        ids=memory.ids,
        boxes=to_corners(boxes),
        scores=quality,
        classes=memory.track_state.class_id,
        rows=rows,
    )
    return memory, outputs, StepTrace(graph, previous_boxes, scores.link_logits, matches.choice, born)


def _read_frame(memory: Memory, inputs: Mapping[str, Array]) -> tuple[Memory, _FrameInputs]:
    """Normalizes a step's inputs, and adds the detections to the scene's statistics."""
    detections = PaddedDetections.from_inputs(inputs, feature_size=memory.track_state.appearance.shape[1])
    detections = detections.without_class_duplicates()
    scene, elapsed = memory.scene.advance_clock(jnp.asarray(inputs["elapsed"], jnp.float32))
    scene, scores = scene.add_detections(detections, elapsed)
    detections = dataclasses.replace(detections, scores=scores, features=l2_normalize(detections.features))
    frame = _FrameInputs(detections, overlap_features(detections), elapsed, is_first=~scene.started)
    return dataclasses.replace(memory, scene=scene), frame


def _match(config: MMTTPlusConfig, graph: Graph, scores: LinkScores, is_plain: Bool[Array, "N K"]) -> _Matches:
    """Matches greedily. The links have already competed, so their probabilities are nearly exclusive.

    A link in `is_plain` is taken however improbable the network finds it, unless a better one takes either end.
    """
    probs = jax.nn.sigmoid(scores.link_logits)
    probs += config.steadiness * (jax.nn.sigmoid(scores.continuation_logits) - probs)
    probs = jnp.maximum(probs, config.link_threshold * is_plain)
    allowed = graph.paired & (probs >= config.link_threshold)
    if config.min_iou:
        forecast = offsets_to_boxes(scores.tracks.forecast)
        allowed &= iou(forecast[:, None], offsets_to_boxes(graph.offsets)) >= config.min_iou
    choice = match_greedily(probs * allowed, graph.nearest, len(graph.valid))
    matched = choice >= 0
    slots = jnp.arange(len(choice))
    return _Matches(
        matched=matched,
        choice=choice,
        rows=jnp.where(matched, graph.nearest[slots, choice], -1),
        probs=probs[slots, choice] * matched,
    )


def _update_scene(
    memory: Memory,
    frame: _FrameInputs,
    graph: Graph,
    matches: _Matches,
    forecast: Float[Array, "N 4"],
    similarity: Float[Array, "N K"],
) -> Memory:
    """Adds what this frame's matches tell about the camera and the detector to the scene's statistics."""
    scene = memory.scene
    slots = jnp.arange(memory.capacity)
    match_offsets = graph.offsets[slots, matches.choice]
    match_similarity = similarity[slots, matches.choice]
    match_scores = frame.detections.scores[matches.rows]
    was_tracked = graph.alive & (memory.track_state.lost_seconds == 0) & memory.confirmed

    # The camera's shift is a weighted mean of the shifts of reliable tracks. Short boxes count more: they are far away,
    # so more of their motion is the camera's.
    sizes = last_boxes(memory)[:, 2:]
    shifts = match_offsets[:, :2]
    weights = (
        matches.probs
        * was_tracked
        * (match_scores + SCORE_WEIGHT_FLOOR)
        * (_OVERLAP_WEIGHT_LIMIT - memory.states.overlap[:, 0])
        * jnp.exp(-graph.log_size[:, 1])
    )
    camera_shift = (weights[:, None] * shifts * sizes).sum(axis=0) / (weights.sum() + _STILL_CAMERA_WEIGHT)
    camera_shift *= jnp.count_nonzero(weights) > 1  # the motion of a lone object is its own

    forecast_errors = signed_log(100 * jnp.abs(match_offsets - forecast))
    match_stats = MatchStats(match_scores, match_scores**2, match_similarity, match_similarity**2, *forecast_errors.T)
    rejected = graph.paired & ~graph.chosen_links(matches.choice) & matches.matched[:, None]
    track_stats = TrackStats(
        matched_again=matches.matched,
        camera_motion=signed_log(50 * jnp.abs(camera_shift / sizes).sum(axis=1)),
        own_motion=signed_log(50 * jnp.abs(shifts - camera_shift / sizes).sum(axis=1)) * matches.matched,
    )
    scene = dataclasses.replace(
        scene,
        started=jnp.array(True),
        camera=scene.camera + camera_shift,
        matches=scene.matches.add(match_stats, matches.probs, frame.elapsed),
        rejected_links=scene.rejected_links.add(RejectedLinkStats(similarity), rejected, frame.elapsed),
        tracks=scene.tracks.add(track_stats, was_tracked, frame.elapsed),
    )
    return dataclasses.replace(memory, scene=scene)


def _update_scene_appearance(
    memory: Memory, frame: _FrameInputs, graph: Graph, matches: _Matches, distances: Distances
) -> Memory:
    """Adds the re-ID distances of the confirmed, matched tracks to the scene's statistics."""
    track_weights = matches.probs * memory.confirmed
    detection_weights = jnp.zeros(len(graph.valid)).at[matches.rows].max(track_weights)
    chosen = graph.chosen_links(matches.choice)
    match_weights = track_weights[:, None] * chosen
    other_weights = track_weights[:, None] * ~chosen * detection_weights[graph.nearest]
    appearance = memory.scene.appearance.add(distances, match_weights, other_weights, frame.elapsed)
    return dataclasses.replace(memory, scene=dataclasses.replace(memory.scene, appearance=appearance))


def _update_tracks(
    config: MMTTPlusConfig, memory: Memory, frame: _FrameInputs, matches: _Matches, predictions: TrackPredictions
) -> Memory:
    """Stores each matched track's detection, and ends the unmatched tracks that are unlikely to return."""
    tracks = memory.track_state
    gap = tracks.lost_seconds + frame.elapsed
    observations = frame.observations(matches.rows, matches.probs, gap)
    if_matched = tracks.add(observations, frame.detections.features[matches.rows], memory.scene.camera)
    if_lost = dataclasses.replace(tracks, lost_seconds=gap)
    tracks = where_slots(matches.matched, if_matched, if_lost)

    confirmed_end_threshold = config.end_threshold * (gap > config.min_lost_seconds)
    end_threshold = jnp.where(memory.confirmed, confirmed_end_threshold, _TENTATIVE_END_THRESHOLD)
    ended = (jax.nn.sigmoid(predictions.survival_logits) < end_threshold) & ~matches.matched
    memory = memory.push(observations, matches.matched, skip_unseen=True).end(ended)

    class_ids = majority_class(memory.states.class_id, memory.seen, tracks.class_id)
    return dataclasses.replace(memory, track_state=dataclasses.replace(tracks, class_id=class_ids))


def _start_tracks(
    config: MMTTPlusConfig, memory: Memory, frame: _FrameInputs, matches: _Matches, birth_probs: Float[Array, " D"]
) -> tuple[Memory, Int[Array, " N"]]:
    """Starts tentative tracks on unmatched detections. Also returns the detection that each slot took, or -1."""
    detections = frame.detections
    wanted = detections.unmatched(matches.rows) & (birth_probs >= config.birth_threshold)
    # While all of them fit, they go in the order of their rows, so that rounding cannot change which gets which id.
    all_fit = wanted.sum() <= (~memory.alive).sum()
    rank = jnp.where(all_fit, -jnp.arange(len(wanted)), birth_probs)
    first = frame.observations(slice(None), birth_probs, gap=jnp.zeros_like(birth_probs))
    track_state = TrackState.start(first, detections.features, memory.scene.camera)
    return memory.start_tracks(wanted, rank, first, track_state, absence=memory.track_state.lost_seconds)
