"""MMTT's Track Encoder, Detection Encoder and Memory Decoder (sections 2.1 to 2.3)."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from flax import struct

from memot_jax.models.layers import Dense, TransformerLayer, ZeroDense
from memot_jax.ops.boxes import apply_offsets

if TYPE_CHECKING:
    from jaxtyping import Array, Float, Int

    from memot_jax.models.detections import PaddedDetections
    from memot_jax.models.memory import Memory
    from memot_jax.models.mmtt.config import MMTTConfig


@struct.dataclass
class StoredDetection:
    """A detection in a track's memory: the paper's [F, B], and its class."""

    features: Float[Array, "*B F"]
    box: Float[Array, "*B 4"]  # (cx, cy, w, h), in the detector's units
    class_id: Int[Array, "*B"]


class TrackForecasts(NamedTuple):
    """The network's outputs for each track."""

    boxes: Float[Array, "N 4"]  # (cx, cy, w, h) in this frame, in the detector's units
    end_logits: Float[Array, " N"]  # that the track has ended


class Network(nn.Module):
    """Predicts each track's box in this frame, and whether the track has ended."""

    config: MMTTConfig

    @nn.compact
    def __call__(self, memory: Memory, detections: PaddedDetections, image_size: Float[Array, " 2"]) -> TrackForecasts:
        """Runs the network. `image_size` is the (width, height) that boxes are normalized by."""
        config = self.config
        projection = Dense(config.dim, name="projection")

        def project(features: Array, boxes: Array) -> Array:
            return projection(jnp.concatenate([features, boxes / jnp.tile(image_size, 2)], axis=-1))

        def transformer_layer(name: str) -> TransformerLayer:
            return TransformerLayer(config.heads, config.hidden, name=name)

        track_tokens = project(memory.states.features, memory.states.box)
        detection_tokens = project(detections.features, detections.boxes)
        track_tokens += self.param("time_embedding", nn.initializers.normal(0.1), (config.track_length, config.dim))
        for index in range(config.layers):
            track_tokens = transformer_layer(f"track_encoder{index}")(track_tokens, memory.seen)
            detection_tokens = transformer_layer(f"detection_encoder{index}")(detection_tokens, detections.valid)

        # A track's query is the token of its latest detection.
        queries = track_tokens[jnp.arange(memory.capacity), memory.seen.argmax(axis=1)]
        for index in range(config.layers):
            decoder_layer = transformer_layer(f"memory_decoder{index}")
            queries = decoder_layer(queries, memory.alive, memory=detection_tokens, memory_mask=detections.valid)

        last_boxes = jnp.where(memory.alive[:, None], memory.latest().box, 1)
        return TrackForecasts(
            boxes=apply_offsets(last_boxes, ZeroDense(4, name="box_head")(queries)),
            end_logits=Dense(1, name="end_head")(queries)[:, 0],
        )
