"""MMTT's loss (equations 6 and 7), with Track Dropping."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import optax

from memot_jax.models.detections import MIN_SIDE, PaddedDetections
from memot_jax.models.memory import Memory
from memot_jax.models.mmtt.network import Network, StoredDetection
from memot_jax.ops.boxes import from_corners, generalized_iou

if TYPE_CHECKING:
    from collections.abc import Mapping

    from jaxtyping import Array

    from memot_jax.models.mmtt.config import MMTTConfig
    from memot_jax.models.protocol import Params


def memory_from_labels(config: MMTTConfig, clip: Mapping[str, Array], key: Array) -> Memory:
    """Returns the memory that a perfect tracker would have before the clip's last frame, after Track Dropping.

    Slot g holds the detections of object g. The arguments are those of `clip_loss`.
    """
    # The frames before the last, newest first.
    past = {name: clip[name][-2::-1][: config.track_length] for name in ("boxes", "features", "identities")}
    objects = clip["present"].shape[1]
    frames = len(past["identities"])
    is_of_object = past["identities"] == jnp.arange(objects)[:, None, None]  # [G, frames, D]
    not_dropped = jax.random.uniform(key, (objects, frames)) >= config.drop_rate
    seen = is_of_object.any(axis=-1) & not_dropped
    # A track that had been lost for more than `keep` frames would have ended.
    seen = seen & seen[:, : config.keep + 1].any(axis=1, keepdims=True)

    def gather(name: str) -> Array:
        return past[name][jnp.arange(frames), is_of_object.argmax(axis=-1)] * seen[..., None]

    def pad_frames(history: Array) -> Array:
        return jnp.pad(history, [(0, 0), (0, config.track_length - frames)] + [(0, 0)] * (history.ndim - 2))

    states = StoredDetection(gather("features"), from_corners(gather("boxes")), jnp.zeros(seen.shape, jnp.int32))
    memory = Memory.empty(objects, config.track_length, state=None, track_state=None)
    return dataclasses.replace(memory, states=jax.tree.map(pad_frames, states), seen=pad_frames(seen))


def clip_loss(
    config: MMTTConfig, params: Params, clip: Mapping[str, Array], key: Array
) -> tuple[Array, dict[str, Array]]:
    """Returns the loss in a clip's last frame, as a mean over the tracks, and its unweighted terms by name.

    Args:
        config: the model's settings.
        params: the network's parameters.
        clip: arrays with time as their first axis. For D detections they are `boxes` [D, 4] as corners, `features`
            [D, F], and `identities` [D], which is each one's object or -1. For G objects they are `truth` [G, 4] as
            corners, and `present` [G].
        key: the random key for Track Dropping.
    """
    memory = memory_from_labels(config, clip, key)
    last_frame = {"boxes": clip["boxes"][-1], "features": clip["features"][-1]}
    detections = PaddedDetections.from_inputs(last_frame, config.feature_size)
    image_size = jnp.maximum(jnp.abs(clip["boxes"][..., 2:]).max(axis=(0, 1)), MIN_SIDE)
    boxes, end_logits = Network(config).bind({"params": params})(memory, detections, image_size)

    present = clip["present"][-1]
    true_boxes = jnp.where(present[:, None], from_corners(clip["truth"][-1]), 1)
    track_losses = {
        "l1": jnp.abs((boxes - true_boxes) / jnp.tile(image_size, 2)).sum(axis=1) * present,
        "iou": (1 - generalized_iou(boxes, true_boxes)) * present,
        "class": optax.sigmoid_binary_cross_entropy(end_logits, ~present),
    }
    track_count = jnp.maximum(memory.alive.sum(), 1)
    terms = {name: losses.sum(where=memory.alive) / track_count for name, losses in track_losses.items()}
    total = config.l1_weight * terms["l1"] + config.iou_weight * terms["iou"] + config.class_weight * terms["class"]
    return total, terms
