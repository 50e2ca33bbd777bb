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
    """One frame's feature maps, flattened and joined."""

    features: Float[Array, "S D"]
    valid: Bool[Array, " S"]  # False on the canvas's padding
    extent: Float[Array, "L 2"]  # the (x, y) share of each map that the picture covers
    shapes: tuple[tuple[int, int], ...] = struct.field(pytree_node=False)
    implementation: Implementation = struct.field(pytree_node=False, default="xla")  # of the attention that reads it


class DeformableAttention(nn.Module):
    """Each head samples a few learned points on every level, around the query's reference."""

    heads: int
    points: int

    @nn.compact
    def __call__(
        self, query: Float[Array, "Q D"], reference: Float[Array, "Q 2_or_4"], pyramid: Pyramid
    ) -> Float[Array, "Q D"]:
        """Offsets are in cells around a reference point, and in box sizes around a reference box."""
        (count, dim), levels = query.shape, len(pyramid.shapes)
        samples = self.heads * levels * self.points
        value = jnp.where(pyramid.valid[:, None], Dense(dim, name="value")(pyramid.features), 0)

        rays = nn.initializers.constant(self._rays(levels))
        offsets = ZeroDense(2 * samples, bias_init=rays, name="offsets")(query)
        offsets = offsets.reshape(count, self.heads, levels, self.points, 2)
        weights = nn.softmax(ZeroDense(samples, name="weights")(query).reshape(count, self.heads, -1))

        reference, extent = reference[:, None, None, None], pyramid.extent[:, None]
        if reference.shape[-1] == 2:
            locations = reference * extent + offsets / np.array(pyramid.shapes, np.float32)[:, None, ::-1]
        else:
            locations = (reference[..., :2] + offsets * reference[..., 2:] / (2 * self.points)) * extent

        sampled = deformable_attention(
            value.reshape(1, -1, self.heads, dim // self.heads),
            pyramid.shapes,
            locations[None],
            weights.reshape(1, count, self.heads, levels, self.points),
            implementation=pyramid.implementation,
        )
        return Dense(dim, name="out")(sampled[0])

    def _rays(self, levels: int) -> Array:
        """The first offsets: each head looks along its own direction, its points one step apart."""
        angle = 2 * np.pi * np.arange(self.heads) / self.heads
        direction = np.stack([np.cos(angle), np.sin(angle)], axis=-1)
        direction /= np.abs(direction).max(axis=-1, keepdims=True)
        steps = np.tile(np.arange(1, self.points + 1), levels)
        return jnp.asarray((direction[:, None] * steps[:, None]).ravel(), jnp.float32)


class EncoderLayer(nn.Module):
    """Every cell of the pyramid attends to its surroundings."""

    heads: int
    points: int
    hidden: int

    @nn.compact
    def __call__(self, pyramid: Pyramid, position: Float[Array, "S D"], centres: Float[Array, "S 2"]) -> Pyramid:
        x = pyramid.features
        x += DeformableAttention(self.heads, self.points, name="sampling")(x + position, centres, pyramid)
        x = LayerNorm(name="sampling_norm")(x)
        return dataclasses.replace(pyramid, features=FeedForward(self.hidden, name="feed_forward")(x))


class DecoderLayer(nn.Module):
    """Queries attend to each other, then to the image."""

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
        x += Attention(self.heads, name="attention")(x + position, x + position, x, mask, relations)
        x = LayerNorm(name="attention_norm")(x)
        x += DeformableAttention(self.heads, self.points, name="sampling")(x + position, reference, pyramid)
        x = LayerNorm(name="sampling_norm")(x)
        return FeedForward(self.hidden, name="feed_forward")(x)
