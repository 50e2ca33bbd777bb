"""MMTT's loss (equations 6 and 7), with Track Dropping."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import optax

from memot_jax.models.detections import Detections
from memot_jax.models.memory import Memory
from memot_jax.models.mmtt.network import Network, Sighting
from memot_jax.ops.boxes import from_corners, generalized_iou

if TYPE_CHECKING:
    from collections.abc import Mapping

    from jaxtyping import Array

    from memot_jax.models.mmtt.config import MMTTConfig
    from memot_jax.models.protocol import Params


def remembered(config: MMTTConfig, clip: Mapping[str, Array], key: Array) -> Memory:
    """A slot for each object, holding its detections in the frames before the clip's last."""
    past = {name: clip[name][-2::-1][: config.track_length] for name in ("boxes", "features", "identities")}
    own = past["identities"] == jnp.arange(clip["present"].shape[1])[:, None, None]  # [G, T, D]
    seen = own.any(axis=-1) & (jax.random.uniform(key, own.shape[:2]) >= config.drop_rate)
    seen = seen & seen[:, : config.keep + 1].any(axis=1, keepdims=True)
    cells = jnp.arange(seen.shape[1]), own.argmax(axis=-1)
    features, boxes = (past[name][cells] * seen[..., None] for name in ("features", "boxes"))
    states = Sighting(features, from_corners(boxes), jnp.zeros(seen.shape, jnp.int32))

    memory = Memory.empty(len(seen), config.track_length, None, None)
    missing = config.track_length - seen.shape[1]
    states, seen = jax.tree.map(lambda x: jnp.pad(x, [(0, 0), (0, missing)] + [(0, 0)] * (x.ndim - 2)), (states, seen))
    return dataclasses.replace(memory, states=states, seen=seen)


def clip_loss(
    config: MMTTConfig, params: Params, clip: Mapping[str, Array], key: Array
) -> tuple[Array, dict[str, Array]]:
    """The mean over the tracks, in the clip's last frame."""
    memory = remembered(config, clip, key)
    found = Detections.of({name: clip[name][-1] for name in ("boxes", "features")}, config.feature_size)
    picture = jnp.maximum(jnp.abs(clip["boxes"][..., 2:]).max(axis=(0, 1)), 1e-9)
    boxes, ended = Network(config).bind({"params": params})(memory, Sighting.of(found), found.valid, picture)

    present = clip["present"][-1]
    truth = jnp.where(present[:, None], from_corners(clip["truth"][-1]), 1)
    by_track = {
        "l1": jnp.abs((boxes - truth) / jnp.tile(picture, 2)).sum(axis=1) * present,
        "iou": (1 - generalized_iou(boxes, truth)) * present,
        "class": optax.sigmoid_binary_cross_entropy(ended, ~present),
    }
    parts = {name: loss.sum(where=memory.alive) / jnp.maximum(memory.alive.sum(), 1) for name, loss in by_track.items()}
    total = config.l1_weight * parts["l1"] + config.iou_weight * parts["iou"] + config.class_weight * parts["class"]
    return total, parts
