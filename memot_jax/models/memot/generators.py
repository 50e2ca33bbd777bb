"""Hypothesis generation by name: the paper's Deformable DETR, or an adapter on a DETR that does not train."""

from __future__ import annotations

from typing import TYPE_CHECKING

import flax.linen as nn
import jax
import jax.numpy as jnp

from memot_jax.models import detr
from memot_jax.models.deformable_detr import DeformableDetr, DetectorConfig, Hypotheses
from memot_jax.models.deformable_layers import Pyramid
from memot_jax.models.layers import BoxHead, Dense, LayerNorm, ZeroDense
from memot_jax.ops.boxes import apply_offsets

if TYPE_CHECKING:
    from collections.abc import Mapping

    from jaxtyping import Array

    from memot_jax.models.memot.config import MeMOTConfig


class DetrAdapter(nn.Module):
    """Narrows DETR's outputs to the model's width, and corrects its scores and boxes. It starts by keeping them."""

    config: DetectorConfig
    classes: int

    @nn.compact
    def __call__(self, proposals: Array, chances: Array, embeddings: Array, encoded: Array) -> Hypotheses:
        c = self.config
        # Whole channels, and the same ones all through a clip, so that frames can still be compared.
        drop = nn.Dropout(c.dropout, broadcast_dims=(0,), deterministic=not self.has_rng("dropout"))

        def narrowed(x: Array, name: str) -> Array:
            rows = nn.standardize(x.reshape(-1, detr.DIM).astype(jnp.float32))
            return Dense(c.dim, name=name)(drop(rows))

        logits = jax.scipy.special.logit(jnp.clip(chances, 1e-4, 1 - 1e-4)) / 4  # DETR is far too sure
        boxes = proposals.at[:, 2:].max(1e-3)
        facts = Dense(c.dim, name="facts")(logits.max(axis=1, keepdims=True), jnp.log(boxes[:, 2:]) + 2)
        x = LayerNorm(name="norm")(narrowed(embeddings, "embedding") + facts)
        features = LayerNorm(name="projection_norm")(narrowed(encoded, "projection"))
        pyramid = Pyramid(features, jnp.ones(len(features), bool), jnp.ones((1, 2)), (detr.GRID,), c.attention)
        logits += ZeroDense(self.classes, name="class_head")(x)
        return Hypotheses(x, logits[None], apply_offsets(boxes, BoxHead(name="box_head")(x))[None], pyramid)


GENERATORS = {"deformable_detr": DeformableDetr, "frozen_detr": DetrAdapter}


def frame_shapes(config: MeMOTConfig) -> dict[str, jax.ShapeDtypeStruct]:
    """What the generator takes of a frame."""
    if config.generator == "deformable_detr":
        image = jax.ShapeDtypeStruct((*config.image_size, 3), jnp.uint8)
        return {"image": image, "size": jax.ShapeDtypeStruct((2,), jnp.int32)}
    return {
        "proposals": jax.ShapeDtypeStruct((detr.QUERIES, 4), jnp.float32),
        "chances": jax.ShapeDtypeStruct((detr.QUERIES, len(config.classes)), jnp.float32),
        "embeddings": jax.ShapeDtypeStruct((detr.QUERIES, detr.DIM), jnp.float16),
        "encoded": jax.ShapeDtypeStruct((*detr.GRID, detr.DIM), jnp.float16),
    }


def frames_of(config: MeMOTConfig, clip: Mapping[str, Array]) -> dict[str, Array]:
    """The same for each frame of a clip. A clip of pictures has one size."""
    if config.generator == "deformable_detr":
        return {"image": clip["images"], "size": jnp.broadcast_to(clip["size"], (len(clip["images"]), 2))}
    return {name: clip[name] for name in frame_shapes(config)}
