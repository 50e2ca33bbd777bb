"""Deformable attention for XLA on a CPU or GPU: gathers that fuse into their sums, so that no sample is stored."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.xla_metadata import set_xla_metadata

from memot_jax.ops.deformable.stencil import Shapes, corner_steps, layout, stencil

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from jaxtyping import Array, Float, Int

_CHUNK = 1 << 17  # numbers that the CPU scatters at a time: few enough to stay in cache


def forward(
    shapes: Shapes,
    value: Float[Array, "B S H D"],
    locations: Float[Array, "B Q H L P 2"],
    weights: Float[Array, "B Q H L P"],
) -> Float[Array, "B Q H D"]:
    """The weighted sums."""
    origins, maps = _origins(value, weights.shape[1]), layout(shapes, weights.shape[4])
    heads = value.shape[2]

    def sums(table: Array, origins: Array, locations: Array, weights: Array) -> Array:
        """A term for each of a head's samples, stencil and all. XLA makes one loop of the lot."""
        total = jnp.zeros((len(origins), table.shape[1]))
        for k, (height, width, start) in enumerate(maps.T):
            x, y = locations[:, 2 * k], locations[:, 2 * k + 1]
            cell, across, down = stencil(x, y, weights[:, k], height, width, start)
            a, b, c, d = (_take(table, origins + (cell + step) * heads) for step in corner_steps(height, width))
            left, right, top, bottom = (share[:, None] for share in (*across, *down))
            total += (a * left + b * right) * top + (c * left + d * right) * bottom
        return total.astype(table.dtype)

    flat = (x.reshape(len(origins), -1) for x in (locations, weights))
    return _apart(sums, value.reshape(-1, value.shape[3]), origins, *flat).reshape(*weights.shape[:3], -1)


def backward(
    shapes: Shapes,
    value: Float[Array, "B S H D"],
    cells: Int[Array, "B Q H K"],
    factors: Sequence[Float[Array, "B Q H K"]],
    grad: Float[Array, "B Q H D"],
) -> tuple[Array, tuple[Array, ...]]:
    """The gradients of the value, and of each corner's factors."""
    (_, queries, heads, samples), table = cells.shape, value.reshape(-1, value.shape[-1])
    steps = [heads * step for step in corner_steps(*layout(shapes, samples // len(shapes))[:2])]
    rows = _origins(value, queries)[:, None] + heads * cells.reshape(-1, samples)
    grad = grad.reshape(len(rows), -1).astype(jnp.float32)

    def dots(table: Array, rows: Array, grad: Array) -> tuple[Array, ...]:
        """One reduction for all four corners. The CPU would hand a plain one to a library, and store its operand."""
        products = tuple(_take(table, rows + step).astype(grad.dtype) * grad[:, None] for step in steps)
        return tuple(jax.lax.reduce(products, (np.float32(0),) * 4, functools.partial(jax.tree.map, jnp.add), (2,)))

    def scatter(total: Array, part: Any) -> tuple[Array, None]:
        rows, factors, grad = part
        for step, factor in zip(steps, factors, strict=True):
            updates = factor[..., None] * grad[:, None]
            total = total.at[rows + step].add(updates, mode="promise_in_bounds", wrap_negative_indices=False)
        return total, None

    def in_chunks(zeros: Array, whole: Any) -> Array:
        count = -(-rows.size * table.shape[1] // _CHUNK)

        def cut(x: Array) -> Array:
            return jnp.pad(x, [(0, -len(x) % count), (0, 0)]).reshape(count, -1, x.shape[1])

        return jax.lax.scan(scatter, zeros, jax.tree.map(cut, whole))[0]

    d_table = jax.lax.platform_dependent(
        jnp.zeros(table.shape, grad.dtype),
        (rows, [factor.reshape(rows.shape) for factor in factors], grad),
        cpu=in_chunks,
        default=lambda *args: scatter(*args)[0],
    )
    d_factors = tuple(dot.reshape(cells.shape) for dot in _apart(dots, table, rows, grad))
    return d_table.astype(value.dtype).reshape(value.shape), d_factors


def _apart(function: Callable[..., Any], *arrays: Array) -> Any:
    """Call a function so that nothing around it is fused into it on a CPU.

    With a reshape fused in, the loop over a head's channels works out the stencils anew for each: four times as slow.
    """
    return jax.lax.platform_dependent(
        *arrays, cpu=lambda *args: set_xla_metadata(jax.jit(function)(*args), inlineable="false"), default=function
    )


def _origins(value: Float[Array, "B S H D"], queries: int) -> Int[Array, " B*Q*H"]:
    """For each output, the row of its first cell, with the value's first three axes as one."""
    batch, cells, heads, _ = value.shape
    output = jnp.arange(batch * queries * heads)
    return jax.lax.div(output, queries * heads) * cells * heads + jax.lax.rem(output, heads)


def _take(table: Array, rows: Array) -> Array:
    return table.at[rows].get(mode="promise_in_bounds", wrap_negative_indices=False)
