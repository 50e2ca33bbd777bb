"""MMTT's Track Encoder, Detection Encoder and Memory Decoder (sections 2.1 to 2.3)."""

from __future__ import annotations

from typing import TYPE_CHECKING

import flax.linen as nn
import jax.numpy as jnp
from flax import struct

from memot_jax.models.layers import Dense, TransformerLayer, ZeroDense
from memot_jax.ops.boxes import apply_offsets

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float, Int

    from memot_jax.models.detections import Detections
    from memot_jax.models.memory import Memory
    from memot_jax.models.mmtt.config import MMTTConfig


@struct.dataclass
class Sighting:
    """[F, B] in the paper, and the detection's class."""

    features: Float[Array, "*B F"]
    box: Float[Array, "*B 4"]  # (cx, cy, w, h), in the detector's units
    kind: Int[Array, "*B"]

    @classmethod
    def of(cls, found: Detections) -> Sighting:
        """A row for each detection."""
        return cls(found.features, found.boxes, found.classes)


class Network(nn.Module):
    """Each track's box in this frame, and the logit of its having ended."""

    config: MMTTConfig

    @nn.compact
    def __call__(
        self, memory: Memory, found: Sighting, valid: Bool[Array, " D"], picture: Float[Array, " 2"]
    ) -> tuple[Float[Array, "N 4"], Float[Array, " N"]]:
        """`picture` is the (width, height) that boxes are divided by."""
        c = self.config
        projection = Dense(c.dim, name="projection")
        tracks, detections = (
            projection(jnp.concatenate([x.features, x.box / jnp.tile(picture, 2)], axis=-1))
            for x in (memory.states, found)
        )
        tracks += self.param("time_embedding", nn.initializers.normal(0.1), (c.track_length, c.dim))
        for layer in range(c.layers):
            tracks = TransformerLayer(c.heads, c.hidden, name=f"track_encoder{layer}")(tracks, memory.seen)
            detections = TransformerLayer(c.heads, c.hidden, name=f"detection_encoder{layer}")(detections, valid)

        x = tracks[jnp.arange(memory.capacity), memory.seen.argmax(axis=1)]
        for layer in range(c.layers):
            decode = TransformerLayer(c.heads, c.hidden, name=f"memory_decoder{layer}")
            x = decode(x, memory.alive, memory=detections, memory_mask=valid)
        last = jnp.where(memory.alive[:, None], memory.latest().box, 1)
        return apply_offsets(last, ZeroDense(4, name="box_head")(x)), Dense(1, name="end_head")(x)[:, 0]
