"""The 2x2 cells that a bilinear sample reads, and how much of each.

A stencil always lies within its map, so that its corners are at fixed steps from its first cell. A sample near an edge
gets the nearest one that does, with no share for a corner that is too far from it.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax.numpy as jnp
import numpy as np

if TYPE_CHECKING:
    from jaxtyping import Array, Float, Int

Shapes = tuple[tuple[int, int], ...]


def layout(shapes: Shapes, points: int) -> Int[np.ndarray, "3 L*P"]:
    """For each sample of a head: its map's height, width and first cell."""
    heights, widths = np.array(shapes).T
    starts = np.cumsum(heights * widths) - heights * widths
    return np.repeat(np.array([heights, widths, starts], np.int32), points, axis=1)


def corner_steps(height: np.ndarray | int, width: np.ndarray | int) -> list[np.ndarray]:
    """From a stencil's first cell to each corner. A map that is one cell wide or high has that cell twice."""
    right, down = np.int32(width > 1), np.int32(width * (height > 1))
    return [np.asarray(step) for step in (0 * right, right, down, down + right)]


def stencil(
    x: Array, y: Array, weight: Array, height: np.ndarray, width: np.ndarray, start: np.ndarray
) -> tuple[Array, tuple[Array, Array], tuple[Array, Array]]:
    """Each sample's first cell, the shares of its two columns, and the weighted shares of its two rows."""
    (column, *across), (row, top, bottom) = _along(x, width), _along(y, height)
    return start + row * width + column, (across[0], across[1]), (top * weight, bottom * weight)


def stencils(
    shapes: Shapes, locations: Float[Array, "B Q H L P 2"], weights: Float[Array, "B Q H L P"]
) -> tuple[Int[Array, "B Q H L*P"], tuple[Float[Array, "B Q H L*P"], ...]]:
    """Every sample's first cell, and the factor of each of its four corners."""
    x, y, weights = (a.reshape(*a.shape[:3], -1) for a in (locations[..., 0], locations[..., 1], weights))
    cells, across, down = stencil(x, y, weights, *layout(shapes, locations.shape[4]))
    return cells, tuple(row * column for row in down for column in across)


def _along(position: Array, size: np.ndarray) -> tuple[Array, Array, Array]:
    pixel = position * size.astype(np.float32) - 0.5
    before = jnp.floor(pixel)
    # Not `clip`, which keeps a NaN: nothing checks the bounds of the reads.
    first = jnp.where(before > 0, jnp.minimum(before, np.maximum(size - 2, 0).astype(np.float32)), 0)
    beyond, fraction = before - first, pixel - before
    shares = [jnp.where(beyond == i, 1 - fraction, jnp.where(beyond == i - 1, fraction, 0)) for i in range(2)]
    return first.astype(jnp.int32), shares[0], shares[1] * (size > 1)
