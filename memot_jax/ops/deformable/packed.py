"""Deformable attention on packed rows: each holds a stencil's four corners, so that a sample is one 128-wide read.

That suits a TPU's vector registers, and is the narrowest row that the GPU kernel can load.
"""

from __future__ import annotations

import dataclasses
import functools
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp

from memot_jax.ops.deformable.stencil import Shapes, corner_steps, layout, stencils

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from jaxtyping import Array, Float, Int

_CORNER_WIDTH = 32  # a head's channels are padded to a multiple of this


@dataclasses.dataclass(frozen=True)
class Packed:
    """A form of deformable attention, given two operations on the G = B * H tables [G, S, 4W] and `cells` [G, Q, K].

    Both give float32.
    """

    # (tables, cells, factors [G, Q, K, 4]): each corner's weighted sum over a query's samples, [G, Q, 4W]
    sums: Callable[[Array, Array, Array], Array]
    # (tables, cells, vectors [G, Q, 4W]): the dot product of each sampled corner with its query's, [G, Q, K, 4]
    dots: Callable[[Array, Array, Array], Array]

    def forward(self, shapes: Shapes, value: Array, locations: Array, weights: Array) -> Float[Array, "B Q H D"]:
        """The weighted sums."""
        cells, factors = stencils(shapes, locations, weights)
        sums = self.sums(_pack(shapes, value), _by_head(cells), _by_head(jnp.stack(factors, axis=-1)))
        out = functools.reduce(jnp.add, jnp.split(sums, 4, axis=-1))[..., : value.shape[-1]]
        return _by_query(out, len(value)).astype(value.dtype)

    def backward(
        self, shapes: Shapes, value: Array, cells: Int[Array, "B Q H K"], factors: Sequence[Array], grad: Array
    ) -> tuple[Array, tuple[Array, ...]]:
        """The gradients of the value, and of each corner's factors."""
        tables, unpack = jax.vjp(functools.partial(_pack, shapes), value.astype(jnp.float32))
        cells, vectors = _by_head(cells), jnp.tile(_widened(_by_head(grad)), 4)
        dots = self.dots(tables.astype(value.dtype), cells, vectors)

        def scatter(cells: Array, factors: Array, vectors: Array) -> Array:
            updates = jnp.repeat(factors, vectors.shape[-1] // 4, axis=-1) * vectors[:, None]
            return (
                jnp.zeros(tables.shape[1:], tables.dtype)
                .at[cells]
                .add(updates.astype(tables.dtype), mode="promise_in_bounds")
            )

        (d_value,) = unpack(_each_head(scatter)(cells, _by_head(jnp.stack(factors, axis=-1)), vectors))
        return d_value.astype(value.dtype), jnp.unstack(_by_query(dots, len(value)), axis=-1)


def _pack(shapes: Shapes, value: Float[Array, "B S H D"]) -> Float[Array, "G S 4W"]:
    """Rows for the last column and the last line of a map wrap round. No stencil starts there."""
    maps = jnp.split(_widened(_by_head(value)), layout(shapes, 1)[2, 1:], axis=1)
    rows = [
        jnp.concatenate([jnp.roll(cells, -int(step), axis=1) for step in corner_steps(*shape)], axis=-1)
        for cells, shape in zip(maps, shapes, strict=True)
    ]
    return jnp.concatenate(rows, axis=1)


def _widened(x: Float[Array, "G N D"]) -> Float[Array, "G N W"]:
    return jnp.pad(x, [(0, 0), (0, 0), (0, -x.shape[-1] % _CORNER_WIDTH)])


def _by_head(x: Array) -> Array:
    """[B, N, H, ...] as [G, N, ...]."""
    return jax.lax.collapse(x.swapaxes(1, 2), 0, 2)


def _by_query(x: Array, batch: int) -> Array:
    """The inverse of `_by_head`."""
    return x.reshape(batch, -1, *x.shape[1:]).swapaxes(1, 2)


def _each_head(function: Callable[..., Array]) -> Callable[..., Array]:
    """One head at a time, as all of an encoder layer's samples would take 1.5 GB."""
    return lambda *args: jax.lax.map(lambda one: function(*one), args)


def _sums(table: Array, cells: Array, factors: Array) -> Array:
    rows = table.at[cells].get(mode="promise_in_bounds")
    return (rows * jnp.repeat(factors, table.shape[-1] // 4, axis=-1)).sum(axis=1)


def _dots(table: Array, cells: Array, vectors: Array) -> Array:
    products = table.at[cells].get(mode="promise_in_bounds") * vectors[:, None].astype(jnp.float32)
    return products.reshape(*cells.shape, 4, -1).sum(axis=-1)


GATHERS = Packed(_each_head(_sums), _each_head(_dots))
