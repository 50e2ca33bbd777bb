"""Training on a clip: the tracker runs frame by frame, and the labels decide births and, by default, sightings."""

from __future__ import annotations

import dataclasses
import functools
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
from flax import struct

from memot_jax.models.deformable_detr import Hypotheses
from memot_jax.models.memot import loss, targets
from memot_jax.models.memot.generators import frames_of
from memot_jax.models.memot.network import Decoded, Network, distinct, empty_memory, remember
from memot_jax.models.memot.targets import NOTHING, Labels
from memot_jax.ops.boxes import apply_offsets

if TYPE_CHECKING:
    from collections.abc import Mapping

    from jaxtyping import Array, Bool, Float, Int

    from memot_jax.models.memory import Memory
    from memot_jax.models.memot.config import LossConfig, MeMOTConfig
    from memot_jax.models.protocol import Params

    Carry = tuple[Memory, Array]  # the memory, and the identity that each slot follows

# False tracks last two frames on average. Left to expire, they would crowd hidden objects out of the memory.
_FALSE_TRACK_DROP_RATE = 0.5


@struct.dataclass
class FrameRecord:
    """What one frame of a clip leaves behind."""

    tracking: dict[str, Array]  # the terms of equation 2
    detection: Float[Array, ""]  # equation 3
    present: Bool[Array, " E"]  # the proposals that were born, and the tracks that were seen
    objects: Int[Array, " N"]  # the identity that each slot follows afterwards


def roll_out(config: MeMOTConfig, params: Params, clip: Mapping[str, Array], key: Array) -> tuple[Memory, FrameRecord]:
    """The memory after a clip, and each frame's record, stacked."""
    frames, labels = frames_of(config, clip), Labels(clip["boxes"], clip["ids"], clip["classes"])
    keys = jax.random.split(key, len(labels.ids))
    start = empty_memory(config, config.capacity), jnp.full(config.capacity, NOTHING)

    def detect(frame: Mapping[str, Array], labels: Labels) -> tuple[Hypotheses, Array]:
        hypotheses = Network(config).apply({"params": params}, frame, method="detect", rngs={"dropout": key})
        assert isinstance(hypotheses, Hypotheses)
        rows = _match(hypotheses.logits, hypotheses.boxes, labels, config.loss)
        return hypotheses, loss.detection_loss(hypotheses, rows, labels, config.loss)

    def track(carry: Carry, inputs: tuple[tuple[Hypotheses, Array], Labels, Array]) -> tuple[Carry, FrameRecord]:
        return _track(config, params, *carry, *inputs[0], *inputs[1:])

    def detect_and_track(carry: Carry, inputs: tuple[Mapping[str, Array], Labels, Array]) -> tuple[Carry, FrameRecord]:
        frame, labels, key = inputs
        return track(carry, (detect(frame, labels), labels, key))

    if config.rematerialize:
        body = jax.checkpoint(detect_and_track, prevent_cse=False)
        (memory, _), records = jax.lax.scan(body, start, (frames, labels, keys))
    else:
        # Everything is kept for the backward pass anyway, so all frames are detected at once.
        (memory, _), records = jax.lax.scan(track, start, (jax.vmap(detect)(frames, labels), labels, keys))
    return memory, records


def _track(
    config: MeMOTConfig,
    params: Params,
    memory: Memory,
    objects: Int[Array, " N"],
    hypotheses: Hypotheses,
    detection: Array,
    labels: Labels,
    key: Array,
) -> tuple[Carry, FrameRecord]:
    """One frame: forget a few tracks, decode, take the loss, and remember who was born and seen."""
    drop_key, box_key, false_key = jax.random.split(key, 3)
    doomed = (objects == NOTHING) & ~(config.loss.own_sightings & memory.seen[:, 0])
    drop_rate = jnp.where(doomed, _FALSE_TRACK_DROP_RATE, config.loss.drop_rate)
    memory = memory.end(jax.random.uniform(drop_key, objects.shape) < drop_rate)
    objects = jnp.where(memory.alive, objects, NOTHING)

    shaken = _shake_boxes(memory, config.loss.box_noise, box_key)
    decoded = Network(config).apply({"params": params}, hypotheses, shaken, method="decode")
    assert isinstance(decoded, Decoded)
    q, predictions = decoded.proposals, decoded.predictions
    proposal_rows = _match(predictions.objectness[:, :q], predictions.boxes[:, :q], labels, config.loss)
    track_rows = targets.match_tracks(objects, labels)
    new = targets.is_new(objects, labels)
    # With one confidence, a proposal on a tracked object is background.
    taught = proposal_rows if config.confidence == "dual" else jnp.where(new[proposal_rows], proposal_rows, NOTHING)
    rows = jnp.concatenate([taught, jnp.tile(track_rows, (len(taught), 1))], axis=1)
    tracking = loss.tracking_loss(predictions, rows, memory.alive, new, labels, config.loss)
    if predictions.links is not None:
        right = targets.continuations(track_rows, hypotheses.boxes[-1], labels)
        tracking["link"] = config.loss.link_weight * loss.link_loss(predictions.links, right, memory.alive)

    last = jnp.concatenate([proposal_rows[-1], track_rows])
    row, track_rows = jnp.split(targets.found(last, predictions.boxes[-1], labels, config.loss.least_iou), [q])
    scores, track_scores = jnp.split(jax.lax.stop_gradient(decoded.scores), [q])
    seen = track_scores >= config.track_threshold if config.loss.own_sightings else track_rows != NOTHING
    born = (row != NOTHING) & new[row]
    room = (~memory.alive).sum() - born.sum()
    false = _false_tracks(scores, row, room, config.loss.false_track_rate, false_key)
    present = distinct(memory, decoded, jnp.concatenate([born | false, seen]), config.duplicate_iou)
    identities = jnp.concatenate([jnp.where(born, labels.ids[row], NOTHING), objects])
    memory, entry = remember(memory, decoded, present, scores)
    objects = jnp.where(memory.alive, identities[entry], NOTHING)
    return (memory, objects), FrameRecord(tracking, detection, present, objects)


def _match(logits: Array, boxes: Array, labels: Labels, config: LossConfig) -> Int[Array, "layers Q"]:
    """Each layer's proposals are matched on their own."""
    return jax.vmap(functools.partial(targets.match_proposals, labels=labels, config=config))(logits, boxes)


def _shake_boxes(memory: Memory, spread: float, key: Array) -> Memory:
    """Misplace the tracks' references. On little data, a track can otherwise learn to coast, and then drift."""
    box = apply_offsets(memory.track_state.box, spread * jax.random.normal(key, memory.track_state.box.shape))
    return dataclasses.replace(memory, track_state=dataclasses.replace(memory.track_state, box=box))


def _false_tracks(scores: Array, rows: Array, room: Array, rate: float, key: Array) -> Bool[Array, " Q"]:
    """The most confident unmatched proposals: `rate` of them for each matched one, as `room` allows."""
    matched = rows != NOTHING
    count = jnp.minimum((matched & jax.random.bernoulli(key, rate, rows.shape)).sum(), room)
    place = jnp.argsort(jnp.argsort(jnp.where(matched, jnp.inf, -scores)))
    return ~matched & (place < count)
