"""Multi-scale deformable attention (Zhu et al., 2021), as a weighted sum of table rows."""

from __future__ import annotations

import functools
import itertools
import operator
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence

    from jaxtyping import Array, Float, Int

# Numbers that the CPU's backward pass gathers at a time: few enough to stay in cache.
_CHUNK = 1 << 18


def deformable_attention(
    value: Float[Array, "B S H D"],
    shapes: Sequence[tuple[int, int]],
    locations: Float[Array, "B Q H L P 2"],
    weights: Float[Array, "B Q H L P"],
) -> Float[Array, "B Q H*D"]:
    """For each query and head, the weighted sum of bilinear samples from L feature maps.

    Args:
        value: the maps, each flattened row by row, one after another.
        shapes: the (height, width) of each map; static.
        locations: (x, y), with 0 and 1 at a map's outer edges. Beyond them a map reads as zero.
        weights: one for each sample.
    """
    batch, cells, heads, depth = value.shape
    if cells != sum(h * w for h, w in shapes) or len(shapes) != locations.shape[3]:
        raise ValueError(f"shapes {tuple(shapes)} do not describe {cells} cells in {locations.shape[3]} levels")
    queries, points = locations.shape[1], locations.shape[4]
    outputs = batch * queries * heads
    x, y = (locations[..., axis].astype(jnp.float32).reshape(outputs, -1) for axis in range(2))
    output = jnp.arange(outputs)[:, None]
    first_row = output // (queries * heads) * cells * heads + output % heads
    rows, factors = [], []
    for cell, share in _bilinear_corners(np.repeat(np.array(shapes, np.int32), points, axis=0), points, x, y):
        rows.append(first_row + cell * heads)
        factors.append(share * weights.reshape(outputs, -1))
    summed = _sum_rows(value.reshape(-1, depth), jnp.concatenate(rows, axis=1), jnp.concatenate(factors, axis=1))
    return summed.reshape(batch, queries, heads * depth)


def _bilinear_corners(
    shapes: Int[np.ndarray, "L*P 2"], points: int, x: Float[Array, "N L*P"], y: Float[Array, "N L*P"]
) -> Iterator[tuple[Int[Array, "N L*P"], Float[Array, "N L*P"]]]:
    """The four cells around each location, and each one's share; a cell off the map has none."""
    height, width = shapes.T
    area = (height * width)[::points]
    start = np.repeat(np.cumsum(area) - area, points).astype(np.int32)

    def along(position: Array, size: np.ndarray) -> Iterator[tuple[Array, Array]]:
        pixel = position * size - 0.5
        before = jnp.floor(pixel)
        for index, share in (before, 1 - (pixel - before)), (before + 1, pixel - before):
            inside = (index >= 0) & (index < size)
            yield jnp.where(inside, index, 0).astype(jnp.int32), jnp.where(inside, share, 0)

    for (row, share_y), (column, share_x) in itertools.product(along(y, height), along(x, width)):
        yield start + row * width + column, share_x * share_y


def _take(table: Array, rows: Array) -> Array:
    return table.at[rows].get(mode="promise_in_bounds", wrap_negative_indices=False)


def _flat_under_vmap(function: Callable[..., Any]) -> Callable[..., Any]:
    """Make `vmap` of f(table, rows, ...) one call on a longer table: XLA does not fuse batched gathers."""
    wrapped = jax.custom_batching.custom_vmap(function)

    @wrapped.def_vmap
    def rule(size: int, batched: Sequence[bool], *args: Array) -> tuple[Any, Any]:
        table, rows, *others = (
            x if has_axis else jnp.broadcast_to(x, (size, *x.shape)) for x, has_axis in zip(args, batched, strict=True)
        )
        rows += table.shape[1] * jnp.arange(size)[:, None, None]
        result = wrapped(*(x.reshape(-1, x.shape[-1]) for x in (table, rows, *others)))
        return jax.tree.map(lambda x: x.reshape(size, -1, x.shape[-1]), result), jax.tree.map(lambda _: True, result)

    return wrapped


@_flat_under_vmap
def _forward(table: Float[Array, "R D"], rows: Int[Array, "N K"], factors: Float[Array, "N K"]) -> Float[Array, "N D"]:
    """out[n] = sum over k of factors[n, k] * table[rows[n, k]].

    Written as K gathers, which XLA fuses into one loop that never stores the [N, K, D] samples.
    Autodiff would turn that form into K scatters, each with its own copy of the table.
    """
    terms = (_take(table, rows[:, k]) * factors[:, k, None] for k in range(rows.shape[1]))
    return functools.reduce(operator.add, terms).astype(table.dtype)


@_flat_under_vmap
def _backward(table: Array, rows: Array, factors: Array, grad: Float[Array, "N D"]) -> tuple[Array, Array]:
    """The gradients of the table and of the factors."""
    count = len(rows)

    def accumulate(d_table: Array, part: Sequence[Array]) -> tuple[Array, Array]:
        rows, factors, grad = part
        d_table = d_table.at[rows].add(
            factors[..., None] * grad[:, None], mode="promise_in_bounds", wrap_negative_indices=False
        )
        return d_table, jnp.einsum("nkd,nd->nk", _take(table, rows), grad, precision="highest")

    def at_once(*whole: Array) -> tuple[Array, Array]:
        return accumulate(jnp.zeros(table.shape, jnp.float32), whole)

    def in_chunks(*whole: Array) -> tuple[Array, Array]:
        most = max(1, _CHUNK // (rows.shape[1] * table.shape[1]))
        chunks = -(-count // most)
        size = -(-count // chunks)
        parts = [jnp.pad(x, ((0, chunks * size - count), (0, 0))).reshape(chunks, size, -1) for x in whole]
        d_table, d_factors = jax.lax.scan(accumulate, jnp.zeros(table.shape, jnp.float32), parts)
        return d_table, d_factors.reshape(chunks * size, -1)[:count]

    d_table, d_factors = jax.lax.platform_dependent(
        rows, factors, grad.astype(jnp.float32), cpu=in_chunks, default=at_once
    )
    return d_table.astype(table.dtype), d_factors


@jax.custom_vjp
def _sum_rows(table: Array, rows: Array, factors: Array) -> Array:
    return _forward(table, rows, factors)


def _pull_back(saved: tuple[Array, Array, Array], grad: Array) -> tuple[Array, None, Array]:
    d_table, d_factors = _backward(*saved, grad)
    return d_table, None, d_factors


_sum_rows.defvjp(lambda *args: (_forward(*args), args), _pull_back)
