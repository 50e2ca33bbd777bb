"""DETR (Carion et al., 2020) with a ResNet-50, at its published sizes."""

from __future__ import annotations

from typing import TYPE_CHECKING

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from memot_jax.models.layers import BoxHead, Dense, LayerNorm, TransformerLayer, sine_encoding
from memot_jax.models.resnet import Conv, ResNet50, normalise

if TYPE_CHECKING:
    from jaxtyping import Array, Float, UInt8

DIM, HIDDEN, HEADS, LAYERS, QUERIES = 256, 2048, 8, 6, 100
GRID = (24, 42)  # the encoder's map for a 16:9 picture. Others are stretched to it, so that all have one shape


@struct.dataclass
class Proposals:
    """What each query found."""

    logits: Float[Array, "Q C+1"]  # the last is "no object"
    boxes: Float[Array, "Q 4"]  # (cx, cy, w, h) in shares of the picture
    embeddings: Float[Array, "Q D"]
    encoded: Float[Array, "24 42 D"]  # the picture, as the queries read it


class Detr(nn.Module):
    """The detector, on one picture of any size."""

    classes: int

    @nn.compact
    def __call__(self, image: UInt8[Array, "H W 3"]) -> Proposals:
        features = Conv(DIM, name="projection")(ResNet50(name="backbone")(normalise(image))[-1])
        shape = features.shape[:2]
        position = sine_encoding(jnp.asarray((np.indices(shape).reshape(2, -1).T + 1) / shape), DIM)
        memory = features.reshape(-1, DIM)
        for layer in range(LAYERS):
            memory = TransformerLayer(HEADS, HIDDEN, name=f"encoder{layer}")(memory, position=position)

        queries = self.param("queries", nn.initializers.normal(1.0), (QUERIES, DIM))
        x = jnp.zeros_like(queries)
        for layer in range(LAYERS):
            decode = TransformerLayer(HEADS, HIDDEN, name=f"decoder{layer}")
            x = decode(x, position=queries, memory=memory, memory_position=position)
        x = LayerNorm(name="norm")(x)
        logits, boxes = Dense(self.classes + 1, name="class_head")(x), nn.sigmoid(BoxHead(name="box_head")(x))
        return Proposals(logits, boxes, x, jax.image.resize(memory.reshape(*shape, DIM), (*GRID, DIM), "linear"))
