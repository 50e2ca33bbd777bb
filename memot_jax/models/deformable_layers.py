"""Transformer layers that read a feature pyramid through deformable attention (Zhu et al., 2021)."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from flax import struct

from memot_jax.models.layers import Attention, Dense, FeedForward, LayerNorm, ZeroDense
from memot_jax.ops.deformable import Implementation, deformable_attention

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float


@struct.dataclass
class Pyramid:
    """One frame's L feature maps, flattened and concatenated into S pixels."""

    features: Float[Array, "S D"]
    valid: Bool[Array, " S"]  # False where the canvas is padding
    valid_ratios: Float[Array, "L 2"]  # the fraction of each map's (width, height) that the image covers
    shapes: tuple[tuple[int, int], ...] = struct.field(pytree_node=False)  # each map's (height, width)
    implementation: Implementation = struct.field(pytree_node=False, default="auto")  # of the attention that reads it


class DeformableAttention(nn.Module):
    """Attention in which each head samples a few points on every level, at learned offsets from a reference."""

    heads: int
    points: int

    @nn.compact
    def __call__(
        self, query: Float[Array, "Q D"], reference: Float[Array, "Q 2_or_4"], pyramid: Pyramid
    ) -> Float[Array, "Q D"]:
        """Samples the pyramid for each query.

        Args:
            query: the embeddings that the offsets and the attention weights are predicted from.
            reference: a normalized point (x, y) or box (cx, cy, w, h) for each query. Offsets from a point are in each
                map's pixels, and offsets from a box are proportional to its size.
            pyramid: the feature maps to sample.
        """
        num_queries, dim = query.shape
        num_levels = len(pyramid.shapes)
        samples_shape = (num_queries, self.heads, num_levels, self.points)
        samples_per_query = self.heads * num_levels * self.points
        value = jnp.where(pyramid.valid[:, None], Dense(dim, name="value")(pyramid.features), 0)

        offsets_init = nn.initializers.constant(self._initial_offsets(num_levels))
        offsets = ZeroDense(2 * samples_per_query, bias_init=offsets_init, name="offsets")(query)
        offsets = offsets.reshape(*samples_shape, 2)
        logits = ZeroDense(samples_per_query, name="weights")(query)
        weights = nn.softmax(logits.reshape(num_queries, self.heads, -1))

        reference = reference[:, None, None, None]
        valid_ratios = pyramid.valid_ratios[:, None]
        if reference.shape[-1] == 2:
            map_sizes = np.array(pyramid.shapes, np.float32)[:, None, ::-1]  # (width, height)
            locations = reference * valid_ratios + offsets / map_sizes
        else:
            centre, size = reference[..., :2], reference[..., 2:]
            locations = (centre + offsets * size / (2 * self.points)) * valid_ratios

        sampled = deformable_attention(
            value.reshape(1, -1, self.heads, dim // self.heads),
            pyramid.shapes,
            locations[None],
            weights.reshape(1, *samples_shape),
            implementation=pyramid.implementation,
        )
        return Dense(dim, name="out")(sampled[0])

    def _initial_offsets(self, num_levels: int) -> Array:
        """Returns Deformable DETR's initial offsets: each head has its own direction, with points one step apart."""
        angles = 2 * np.pi * np.arange(self.heads) / self.heads
        directions = np.stack([np.cos(angles), np.sin(angles)], axis=-1)
        directions /= np.abs(directions).max(axis=-1, keepdims=True)
        steps = np.tile(np.arange(1, self.points + 1), num_levels)
        return jnp.asarray((directions[:, None] * steps[:, None]).ravel(), jnp.float32)


class EncoderLayer(nn.Module):
    """Deformable DETR's encoder layer, in which every pixel of the pyramid attends to its surroundings."""

    heads: int
    points: int
    hidden: int

    @nn.compact
    def __call__(self, pyramid: Pyramid, position: Float[Array, "S D"], centres: Float[Array, "S 2"]) -> Pyramid:
        """Updates the pyramid's features, given each pixel's position embedding and its normalized (x, y) centre."""
        x = pyramid.features
        x += DeformableAttention(self.heads, self.points, name="sampling")(x + position, centres, pyramid)
        x = LayerNorm(name="sampling_norm")(x)
        x = FeedForward(self.hidden, name="feed_forward")(x)
        return dataclasses.replace(pyramid, features=x)


class DecoderLayer(nn.Module):
    """Deformable DETR's decoder layer, in which the queries attend to each other and then to the image."""

    heads: int
    points: int
    hidden: int

    @nn.compact
    def __call__(
        self,
        x: Float[Array, "Q D"],
        position: Float[Array, "Q D"],
        reference: Float[Array, "Q 2_or_4"],
        pyramid: Pyramid,
        mask: Bool[Array, " Q"] | None = None,
        relations: Float[Array, "Q Q R"] | None = None,
    ) -> Float[Array, "Q D"]:
        """Updates the queries.

        Args:
            x: the queries' embeddings.
            position: their position embeddings.
            reference: the point or box around which each samples the image; see `DeformableAttention`.
            pyramid: the encoded image.
            mask: False for padding queries, which the others do not attend to.
            relations: features of each pair of queries, for the self-attention; see `Attention`.
        """
        x += Attention(self.heads, name="attention")(x + position, x + position, x, mask, relations)
        x = LayerNorm(name="attention_norm")(x)
        x += DeformableAttention(self.heads, self.points, name="sampling")(x + position, reference, pyramid)
        x = LayerNorm(name="sampling_norm")(x)
        return FeedForward(self.hidden, name="feed_forward")(x)
