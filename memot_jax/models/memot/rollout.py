"""The training rollout, which tracks a clip frame by frame and computes each frame's losses.

The labels decide which proposals are born and, by default, which tracks are seen. As in MOTR, tracks are also dropped
and false ones inserted at random, so that the model learns to recover from its own mistakes. Tracks may also be made to
miss their objects for a while, so that it learns to find them again.
"""

from __future__ import annotations

import dataclasses
import functools
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
from flax import struct
from jax.ad_checkpoint import checkpoint_name

from memot_jax.models.deformable_detr import Hypotheses
from memot_jax.models.memot import loss, targets
from memot_jax.models.memot.generators import clip_inputs
from memot_jax.models.memot.lifecycle import empty_memory, suppress_duplicates, update_memory
from memot_jax.models.memot.network import DecodedFrame, Network
from memot_jax.models.memot.targets import NO_OBJECT, Labels
from memot_jax.ops.boxes import apply_offsets

if TYPE_CHECKING:
    from collections.abc import Mapping

    from jaxtyping import Array, Bool, Float, Int

    from memot_jax.models.memory import Memory
    from memot_jax.models.memot.config import LossConfig, MeMOTConfig
    from memot_jax.models.protocol import Params

# False tracks last two frames on average. Left to expire, they would crowd hidden objects out of the memory.
_FALSE_TRACK_DROP_RATE = 0.5
_MISS_PERSISTENCE = 0.75  # with a `miss_rate`, the probability that an unseen track stays so; a miss lasts 4 frames
_OLD_TRACK_FRAMES = 15  # a track of this age has filled most of the paper's long-term memory
_MATCHES = "matches"  # the name under which Hungarian matching's results are kept for the backward pass


class Positives(NamedTuple):
    """The numbers of tracks that are trained to find their objects in a frame."""

    total: Int[Array, ""]
    reappearances: Int[Array, ""]  # of those, the ones that were not seen in the frame before
    old_tracks: Int[Array, ""]  # the ones whose oldest state is `_OLD_TRACK_FRAMES` frames old, or more


@struct.dataclass
class FrameRecord:
    """One frame's losses and decisions."""

    tracking_terms: dict[str, Array]  # the terms of equation 2, and any others
    detection_loss: Float[Array, ""]  # equation 3
    present: Bool[Array, " E"]  # the proposals that were born, and the tracks that were seen
    object_ids: Int[Array, " N"]  # the ground-truth id that each slot follows after the frame
    positives: Positives


class _RolloutState(NamedTuple):
    memory: Memory
    object_ids: Int[Array, " N"]  # the ground-truth id that each slot follows; NO_OBJECT if it is free or false


class _DetectedFrame(NamedTuple):
    hypotheses: Hypotheses
    detection_loss: Float[Array, ""]
    elapsed: Float[Array, ""] | None


class _Assignment(NamedTuple):
    """The row of the frame's labels that each query is matched to, or NO_OBJECT."""

    proposal_matches: Int[Array, "layers Q"]
    track_matches: Int[Array, " N"]
    is_new: Bool[Array, " M"]  # the objects that no track follows


def roll_out(config: MeMOTConfig, params: Params, clip: Mapping[str, Array], key: Array) -> tuple[Memory, FrameRecord]:
    """Tracks a labelled clip from an empty memory. The arguments are those of `MeMOT.loss`.

    Returns:
        The memory after the last frame, and the frames' records, stacked along a first axis.
    """
    frames = clip_inputs(config, clip)
    clip_labels = Labels(clip["boxes"], clip["ids"], clip["classes"])
    frame_keys = jax.random.split(key, len(clip_labels.ids))
    start = _RolloutState(empty_memory(config, config.capacity), jnp.full(config.capacity, NO_OBJECT))
    detect = functools.partial(_detect_frame, config, params, key)  # all frames get the same dropout mask
    track = functools.partial(_track_frame, config, params)

    def detect_and_track(state: _RolloutState, inputs: tuple) -> tuple[_RolloutState, FrameRecord]:
        frame, labels, frame_key = inputs
        return track(state, detect(frame, labels), labels, frame_key)

    if config.rematerialize:
        # The matches are small and slow to compute, so they are the one thing that is not computed again.
        keep_matches = jax.checkpoint_policies.save_only_these_names(_MATCHES)
        step = jax.checkpoint(detect_and_track, prevent_cse=False, policy=keep_matches)
        end, records = jax.lax.scan(step, start, (frames, clip_labels, frame_keys))
    else:
        # Everything is kept for the backward pass anyway, so the detector runs on all frames at once.
        detected = jax.vmap(detect)(frames, clip_labels)
        scanned = (detected, clip_labels, frame_keys)
        end, records = jax.lax.scan(lambda state, inputs: track(state, *inputs), start, scanned)
    return end.memory, records


def _detect_frame(
    config: MeMOTConfig, params: Params, dropout_key: Array, frame: Mapping[str, Array], labels: Labels
) -> _DetectedFrame:
    """Generates one frame's proposals, and computes their detection loss."""
    hypotheses = Network(config).apply({"params": params}, frame, method="detect", rngs={"dropout": dropout_key})
    assert isinstance(hypotheses, Hypotheses)
    matches = _match_each_layer(hypotheses.logits, hypotheses.boxes, labels, config.loss)
    detection_loss = loss.detection_loss(hypotheses, matches, labels, config.loss)
    return _DetectedFrame(hypotheses, detection_loss, frame.get("elapsed"))


def _track_frame(
    config: MeMOTConfig, params: Params, state: _RolloutState, detected: _DetectedFrame, labels: Labels, key: Array
) -> tuple[_RolloutState, FrameRecord]:
    """Decodes one frame, computes its tracking loss, and updates the memory."""
    drop_key, box_noise_key, false_track_key = jax.random.split(key, 3)
    state = _drop_tracks(state, config.loss, drop_key)
    noisy_memory = _add_box_noise(state.memory, config.loss.box_noise, box_noise_key)
    decoded, self_attention = _decode(config, params, detected, noisy_memory)

    assignment = _assign_targets(decoded, state.object_ids, labels, config.loss)
    terms = _tracking_terms(config, decoded, assignment, state.memory.alive, labels)
    correct_links = targets.correct_links(assignment.track_matches, detected.hypotheses.boxes[-1], labels)
    terms |= _association_terms(config.loss, decoded, self_attention, correct_links, state.memory.alive)
    positives = _count_positives(state.memory, assignment.track_matches)
    state, present = _update_tracks(config, state, decoded, assignment, labels, false_track_key)
    return state, FrameRecord(terms, detected.detection_loss, present, state.object_ids, positives)


def _decode(
    config: MeMOTConfig, params: Params, detected: _DetectedFrame, memory: Memory
) -> tuple[DecodedFrame, Float[Array, "layers heads E E"]]:
    """Runs the memory encoder and decoder. It also returns the weights of the decoder's self-attention."""
    inputs = detected.hypotheses, memory, detected.elapsed
    decoded, variables = Network(config).apply({"params": params}, *inputs, method="decode", mutable="intermediates")
    layers = variables["intermediates"]["memory_decoder"]
    weights = [layers[f"layer{layer}"]["attention"]["weights"][0] for layer in range(config.memory_decoder_layers)]
    return decoded, jnp.stack(weights)


def _count_positives(memory: Memory, track_matches: Int[Array, " N"]) -> Positives:
    is_positive = track_matches != NO_OBJECT
    was_unseen = ~memory.seen[:, 0]
    is_old = memory.seen[:, _OLD_TRACK_FRAMES - 1 :].any(axis=1)
    return Positives(is_positive.sum(), (is_positive & was_unseen).sum(), (is_positive & is_old).sum())


def _drop_tracks(state: _RolloutState, config: LossConfig, key: Array) -> _RolloutState:
    """Ends tracks at random, and false tracks at a rate of their own."""
    memory, object_ids = state
    # When scores decide what is seen, a false track that the model still reports is left for the model to end.
    still_reported = config.own_sightings & memory.seen[:, 0]
    drop_as_false = (object_ids == NO_OBJECT) & ~still_reported
    drop_rate = jnp.where(drop_as_false, _FALSE_TRACK_DROP_RATE, config.drop_rate)
    memory = memory.end(jax.random.uniform(key, object_ids.shape) < drop_rate)
    return _RolloutState(memory, jnp.where(memory.alive, object_ids, NO_OBJECT))


def _add_box_noise(memory: Memory, std: float, key: Array) -> Memory:
    """Jitters the tracks' reference boxes. On little data, a track can otherwise learn to stay put, and then drift."""
    boxes = memory.track_state.box
    noisy_boxes = apply_offsets(boxes, std * jax.random.normal(key, boxes.shape))
    return dataclasses.replace(memory, track_state=dataclasses.replace(memory.track_state, box=noisy_boxes))


def _match_each_layer(logits: Array, boxes: Array, labels: Labels, config: LossConfig) -> Int[Array, "layers Q"]:
    """Matches each decoder layer's proposals to the objects, independently of the other layers."""
    matches = jax.vmap(functools.partial(targets.match_proposals, labels=labels, config=config))(logits, boxes)
    return checkpoint_name(matches, _MATCHES)


def _assign_targets(decoded: DecodedFrame, object_ids: Array, labels: Labels, config: LossConfig) -> _Assignment:
    """Matches the proposals to objects by Hungarian matching, and the tracks by their ids."""
    proposal_logits = decoded.predictions.objectness[:, : decoded.num_proposals]
    proposal_boxes = decoded.predictions.boxes[:, : decoded.num_proposals]
    return _Assignment(
        proposal_matches=_match_each_layer(proposal_logits, proposal_boxes, labels, config),
        track_matches=targets.match_tracks(object_ids, labels),
        is_new=targets.is_new(object_ids, labels),
    )


def _tracking_terms(
    config: MeMOTConfig, decoded: DecodedFrame, assignment: _Assignment, alive: Bool[Array, " N"], labels: Labels
) -> dict[str, Array]:
    """Returns the terms of equation 2."""
    proposal_matches, track_matches, is_new = assignment
    if config.confidence == "single":
        # Without a uniqueness score, a proposal on an object that is already tracked must be background.
        proposal_matches = jnp.where(is_new[proposal_matches], proposal_matches, NO_OBJECT)
    num_layers = len(proposal_matches)
    matches = jnp.concatenate([proposal_matches, jnp.tile(track_matches, (num_layers, 1))], axis=1)
    return loss.tracking_loss(decoded.predictions, matches, alive, is_new, labels, config.loss)


def _association_terms(
    config: LossConfig,
    decoded: DecodedFrame,
    self_attention: Float[Array, "layers heads E E"],
    correct_links: Bool[Array, "N Q+1"],
    alive: Bool[Array, " N"],
) -> dict[str, Array]:
    """Returns those of the losses on a track's choice of proposal that the config has. The paper has none."""
    terms = {}
    same_object = correct_links[:, : decoded.num_proposals]
    if decoded.predictions.links is not None:
        terms["link"] = config.link_weight * loss.link_loss(decoded.predictions.links, correct_links, alive)
    if config.reid_weight:
        proposals, _ = decoded.split(decoded.embeddings)
        terms["reid"] = config.reid_weight * loss.reid_loss(decoded.track_queries, proposals, same_object)
    if config.attention_weight:
        terms["attention"] = config.attention_weight * loss.attention_loss(self_attention, same_object)
    return terms


def _update_tracks(
    config: MeMOTConfig,
    state: _RolloutState,
    decoded: DecodedFrame,
    assignment: _Assignment,
    labels: Labels,
    key: Array,
) -> tuple[_RolloutState, Bool[Array, " E"]]:
    """Decides which proposals are born and which tracks are seen. Returns the new state, and those decisions."""
    memory, object_ids = state
    matches = jnp.concatenate([assignment.proposal_matches[-1], assignment.track_matches])
    matches = targets.drop_low_iou_matches(matches, decoded.predictions.boxes[-1], labels, config.loss.least_iou)
    proposal_matches, track_matches = decoded.split(matches)
    proposal_scores, track_scores = decoded.split(jax.lax.stop_gradient(decoded.scores))

    seen = track_scores >= config.track_threshold if config.loss.own_sightings else track_matches != NO_OBJECT
    if config.loss.miss_rate:
        key, miss_key = jax.random.split(key)
        seen &= ~_pick_misses(memory, config.loss.miss_rate, miss_key)
    is_matched = proposal_matches != NO_OBJECT
    true_births = is_matched & assignment.is_new[proposal_matches]
    spare_slots = (~memory.alive).sum() - true_births.sum()
    false_births = _pick_false_births(proposal_scores, is_matched, spare_slots, config.loss.false_track_rate, key)
    present = jnp.concatenate([true_births | false_births, seen])
    present = suppress_duplicates(memory, decoded, present, config.duplicate_iou)

    proposal_ids = jnp.where(true_births, labels.ids[proposal_matches], NO_OBJECT)
    query_ids = jnp.concatenate([proposal_ids, object_ids])
    memory, query_of_slot = update_memory(memory, decoded, present, proposal_scores)
    object_ids = jnp.where(memory.alive, query_ids[query_of_slot], NO_OBJECT)
    return _RolloutState(memory, object_ids), present


def _pick_misses(memory: Memory, rate: float, key: Array) -> Bool[Array, " N"]:
    """Picks the tracks that store nothing in this frame. One that would end without a new state is not picked."""
    probability = jnp.where(memory.seen[:, 0], rate, _MISS_PERSISTENCE)
    outlives_a_miss = memory.seen[:, :-1].any(axis=1)
    return jax.random.bernoulli(key, probability) & outlives_a_miss


def _pick_false_births(
    scores: Float[Array, " Q"], is_matched: Bool[Array, " Q"], limit: Array, rate: float, key: Array
) -> Bool[Array, " Q"]:
    """Picks the highest-scoring unmatched proposals: on average `rate` for each matched one, and at most `limit`."""
    num_drawn = (is_matched & jax.random.bernoulli(key, rate, is_matched.shape)).sum()
    rank = jnp.argsort(jnp.argsort(jnp.where(is_matched, jnp.inf, -scores)))
    return ~is_matched & (rank < jnp.minimum(num_drawn, limit))
