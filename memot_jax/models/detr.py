"""DETR (Carion et al., 2020) with a ResNet-50 backbone, at its published sizes."""

from __future__ import annotations

from typing import TYPE_CHECKING

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from memot_jax.models.layers import BoxHead, Dense, LayerNorm, TransformerLayer, sine_encoding
from memot_jax.models.resnet import Conv, ResNet50, normalize_image

if TYPE_CHECKING:
    from jaxtyping import Array, Float, UInt8

DIM = 256
NUM_LAYERS = 6  # in the encoder, and in the decoder
NUM_QUERIES = 100
# The (height, width) of the encoder's map for a 16:9 image. Other maps are resized to it, so that all have one shape.
ENCODED_SHAPE = (24, 42)
_FEED_FORWARD_DIM = 2048
_NUM_HEADS = 8


@struct.dataclass
class Proposals:
    """DETR's outputs for one image."""

    logits: Float[Array, "Q C+1"]  # the last class is "no object"
    boxes: Float[Array, "Q 4"]  # normalized (cx, cy, w, h)
    embeddings: Float[Array, "Q D"]  # the decoder's output
    encoded: Float[Array, "24 42 D"]  # the encoder's output, resized to `ENCODED_SHAPE`


class Detr(nn.Module):
    """The detector, which runs on one image of any size."""

    classes: int  # not counting "no object"

    @nn.compact
    def __call__(self, image: UInt8[Array, "H W 3"]) -> Proposals:
        feature_maps = ResNet50(name="backbone")(normalize_image(image))
        features = Conv(DIM, name="projection")(feature_maps[-1])
        map_shape = features.shape[:2]
        pixel_indices = np.indices(map_shape).reshape(2, -1).T
        position = sine_encoding(jnp.asarray((pixel_indices + 1) / map_shape), DIM)  # DETR counts pixels from 1
        encoded = features.reshape(-1, DIM)
        for layer in range(NUM_LAYERS):
            encoder_layer = TransformerLayer(_NUM_HEADS, _FEED_FORWARD_DIM, name=f"encoder{layer}")
            encoded = encoder_layer(encoded, position=position)

        queries = self.param("queries", nn.initializers.normal(1.0), (NUM_QUERIES, DIM))
        embeddings = jnp.zeros_like(queries)
        for layer in range(NUM_LAYERS):
            decoder_layer = TransformerLayer(_NUM_HEADS, _FEED_FORWARD_DIM, name=f"decoder{layer}")
            embeddings = decoder_layer(embeddings, position=queries, memory=encoded, memory_position=position)
        embeddings = LayerNorm(name="norm")(embeddings)

        return Proposals(
            logits=Dense(self.classes + 1, name="class_head")(embeddings),
            boxes=nn.sigmoid(BoxHead(name="box_head")(embeddings)),
            embeddings=embeddings,
            encoded=jax.image.resize(encoded.reshape(*map_shape, DIM), (*ENCODED_SHAPE, DIM), "linear"),
        )
