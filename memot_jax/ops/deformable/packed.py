"""The backend that packs the four corners of each 2x2 block into one row, so that a sample is a single read.

A head's D channels are padded to W, a multiple of 32, so a row is a multiple of 128 wide. That suits a TPU's vector
registers, and is the narrowest row that the GPU kernel can load. Each of the G = B * H heads has its own table of rows.
"""

from __future__ import annotations

import dataclasses
import functools
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp

from memot_jax.ops.deformable.bilinear import (
    NUM_CORNERS,
    Shapes,
    corner_offsets,
    corner_weights_and_indices,
    level_layout,
)

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from jaxtyping import Array, Float, Int

_CHANNEL_MULTIPLE = 32  # four corners of this width fill a row of 128


@dataclasses.dataclass(frozen=True)
class PackedBackend:
    """Deformable attention in terms of two operations, which XLA or the Pallas kernels provide.

    Both take the packed `tables` [G, S, 4W] and the samples' `top_left` indices [G, Q, K], and return float32.

    Attributes:
        weighted_sums: also takes the corner weights [G, Q, K, 4]. It returns each corner's weighted sum over a query's
            samples, [G, Q, 4W].
        corner_dots: also takes the output's gradient, repeated for each corner, [G, Q, 4W]. It returns the dot product
            of each sampled corner with that gradient, [G, Q, K, 4].
    """

    weighted_sums: Callable[[Array, Array, Array], Array]
    corner_dots: Callable[[Array, Array, Array], Array]

    def forward(self, shapes: Shapes, value: Array, locations: Array, weights: Array) -> Float[Array, "B Q H D"]:
        """Returns each head's weighted sum of samples, as `fused.forward` does."""
        batch_size, _, _, head_dim = value.shape
        corner_weights, top_left = corner_weights_and_indices(shapes, locations, weights)
        tables = _pack_corners(shapes, value)
        sums = self.weighted_sums(tables, _fold_heads(top_left), _fold_heads(jnp.stack(corner_weights, axis=-1)))
        output = functools.reduce(jnp.add, jnp.split(sums, NUM_CORNERS, axis=-1))
        return _unfold_heads(output[..., :head_dim], batch_size).astype(value.dtype)

    def backward(
        self,
        shapes: Shapes,
        value: Array,
        top_left: Int[Array, "B Q H K"],
        corner_weights: Sequence[Array],
        grad: Array,
    ) -> tuple[Array, tuple[Array, ...]]:
        """Returns the gradients of `value` and of `corner_weights`, as `fused.backward` does."""
        batch_size = len(value)
        tables, pack_vjp = jax.vjp(functools.partial(_pack_corners, shapes), value.astype(jnp.float32))
        top_left = _fold_heads(top_left)
        tiled_grad = jnp.tile(_pad_channels(_fold_heads(grad)), NUM_CORNERS)
        dots = self.corner_dots(tables.astype(value.dtype), top_left, tiled_grad)

        def scatter(top_left: Array, corner_weights: Array, tiled_grad: Array) -> Array:
            """Returns the gradient of one head's table."""
            channel_weights = jnp.repeat(corner_weights, tiled_grad.shape[-1] // NUM_CORNERS, axis=-1)
            updates = channel_weights * tiled_grad[:, None]
            table_grad = jnp.zeros(tables.shape[1:], tables.dtype)
            return table_grad.at[top_left].add(updates.astype(tables.dtype), mode="promise_in_bounds")

        stacked_weights = _fold_heads(jnp.stack(corner_weights, axis=-1))
        tables_grad = _map_over_heads(scatter)(top_left, stacked_weights, tiled_grad)
        (value_grad,) = pack_vjp(tables_grad)
        return value_grad.astype(value.dtype), jnp.unstack(_unfold_heads(dots, batch_size), axis=-1)


def _pack_corners(shapes: Shapes, value: Float[Array, "B S H D"]) -> Float[Array, "G S 4W"]:
    """Gives each pixel a row that holds the 2x2 block whose top-left corner it is.

    The blocks of a map's last row and last column wrap around, but no sample starts there.
    """
    level_starts = level_layout(shapes, num_points=1).starts
    levels = jnp.split(_pad_channels(_fold_heads(value)), level_starts[1:], axis=1)
    packed_levels = []
    for level, (height, width) in zip(levels, shapes, strict=True):
        corners = [jnp.roll(level, -int(offset), axis=1) for offset in corner_offsets(height, width)]
        packed_levels.append(jnp.concatenate(corners, axis=-1))
    return jnp.concatenate(packed_levels, axis=1)


def _pad_channels(x: Float[Array, "G N D"]) -> Float[Array, "G N W"]:
    return jnp.pad(x, [(0, 0), (0, 0), (0, -x.shape[-1] % _CHANNEL_MULTIPLE)])


def _fold_heads(x: Array) -> Array:
    """Rearranges [B, N, H, ...] to [G, N, ...]."""
    return jax.lax.collapse(x.swapaxes(1, 2), 0, 2)


def _unfold_heads(x: Array, batch_size: int) -> Array:
    """Rearranges [G, N, ...] to [B, N, H, ...]."""
    return x.reshape(batch_size, -1, *x.shape[1:]).swapaxes(1, 2)


def _map_over_heads(function: Callable[..., Array]) -> Callable[..., Array]:
    """Makes `function` run on one head at a time. All samples of an encoder layer at once would take 1.5 GB."""

    def mapped(*arrays: Array) -> Array:
        return jax.lax.map(lambda head_arrays: function(*head_arrays), arrays)

    return mapped


def _head_weighted_sums(table: Array, top_left: Array, corner_weights: Array) -> Float[Array, "Q 4W"]:
    rows = table.at[top_left].get(mode="promise_in_bounds")
    channel_weights = jnp.repeat(corner_weights, table.shape[-1] // NUM_CORNERS, axis=-1)
    return (rows * channel_weights).sum(axis=1)


def _head_corner_dots(table: Array, top_left: Array, tiled_grad: Array) -> Float[Array, "Q K 4"]:
    rows = table.at[top_left].get(mode="promise_in_bounds")
    products = rows * tiled_grad[:, None].astype(jnp.float32)
    return products.reshape(*top_left.shape, NUM_CORNERS, -1).sum(axis=-1)


XLA_BACKEND = PackedBackend(_map_over_heads(_head_weighted_sums), _map_over_heads(_head_corner_dots))
