"""Bilinear sampling: the 2x2 pixels that a sample reads, and their weights.

The four corners are always ordered top left, top right, bottom left, bottom right. They always lie inside the feature
map, so they are at fixed offsets from the top-left one. A sample near or beyond an edge reads the nearest 2x2 block
inside the map, and a corner that is a pixel or more away from it has weight 0. That equals padding with zeros.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import jax.numpy as jnp
import numpy as np

if TYPE_CHECKING:
    from jaxtyping import Array, Float, Int

Shapes = tuple[tuple[int, int], ...]  # the (height, width) of each level
NUM_CORNERS = 4


class LevelLayout(NamedTuple):
    """The feature map that each of a head's K samples reads."""

    heights: Int[np.ndarray, " K"]
    widths: Int[np.ndarray, " K"]
    starts: Int[np.ndarray, " K"]  # the index of the map's first pixel among all S


class BilinearSample(NamedTuple):
    """The position of a sample's 2x2 block, and the weights of its columns and rows."""

    top_left: Array  # an index among all S pixels
    left_weight: Array
    right_weight: Array
    top_weight: Array  # the two row weights include the attention weight
    bottom_weight: Array


def level_layout(shapes: Shapes, num_points: int) -> LevelLayout:
    """Returns the layout for a head that takes `num_points` samples from each level."""
    heights, widths = np.array(shapes).T
    sizes = heights * widths
    starts = np.cumsum(sizes) - sizes
    return LevelLayout(*(np.repeat(field.astype(np.int32), num_points) for field in (heights, widths, starts)))


def corner_offsets(height: np.ndarray | int, width: np.ndarray | int) -> list[np.ndarray]:
    """Returns the index of each corner relative to the top-left one.

    In a map that is one pixel wide or high, both corners along that axis are the same pixel.
    """
    right = np.int32(width > 1)
    down = np.int32(width * (height > 1))
    return [np.asarray(offset) for offset in (np.zeros_like(right), right, down, down + right)]


def locate_sample(
    x: Array, y: Array, attention_weight: Array, height: np.ndarray, width: np.ndarray, start: np.ndarray
) -> BilinearSample:
    """Finds the 2x2 block and the interpolation weights of samples. All arguments broadcast.

    Args:
        x: the horizontal position, in normalized coordinates.
        y: the vertical position, in normalized coordinates.
        attention_weight: the factor by which the sample is scaled.
        height: the height of the sampled map, in pixels.
        width: its width.
        start: the index of its first pixel among all S.
    """
    column, left_weight, right_weight = _interpolate_axis(x, width)
    row, top_weight, bottom_weight = _interpolate_axis(y, height)
    return BilinearSample(
        top_left=start + row * width + column,
        left_weight=left_weight,
        right_weight=right_weight,
        top_weight=top_weight * attention_weight,
        bottom_weight=bottom_weight * attention_weight,
    )


def corner_weights_and_indices(
    shapes: Shapes, locations: Float[Array, "B Q H L P 2"], weights: Float[Array, "B Q H L P"]
) -> tuple[tuple[Float[Array, "B Q H K"], ...], Int[Array, "B Q H K"]]:
    """Locates every sample of every query.

    Returns:
        For each of the four corners, its bilinear weight times the attention weight; and the top-left corner's index.
    """
    batch_size, num_queries, num_heads, _, num_points = weights.shape
    flat_shape = (batch_size, num_queries, num_heads, -1)
    x, y = locations[..., 0], locations[..., 1]
    layout = level_layout(shapes, num_points)
    sample = locate_sample(x.reshape(flat_shape), y.reshape(flat_shape), weights.reshape(flat_shape), *layout)
    corner_weights = (
        sample.top_weight * sample.left_weight,
        sample.top_weight * sample.right_weight,
        sample.bottom_weight * sample.left_weight,
        sample.bottom_weight * sample.right_weight,
    )
    return corner_weights, sample.top_left


def _interpolate_axis(position: Array, size: np.ndarray) -> tuple[Array, Array, Array]:
    """Returns the first of the two pixels that a normalized position reads along one axis, and the weights of both."""
    pixel = position * size.astype(np.float32) - 0.5  # pixel i has its centre at (i + 0.5) / size
    floor = jnp.floor(pixel)
    last_start = np.maximum(size - 2, 0).astype(np.float32)
    # Unlike `clip`, this turns a NaN into 0. That matters because the gathers do not check their bounds.
    first = jnp.where(floor > 0, jnp.minimum(floor, last_start), 0)
    floor_offset = floor - first  # 0 unless the block was moved to fit inside the map
    fraction = pixel - floor

    def weight_at(offset: int) -> Array:
        """Pixel `floor` has weight 1 - fraction, the next one has `fraction`, and all others have 0."""
        return jnp.where(floor_offset == offset, 1 - fraction, jnp.where(floor_offset == offset - 1, fraction, 0))

    first_weight = weight_at(0)
    second_weight = weight_at(1)
    return first.astype(jnp.int32), first_weight, second_weight * (size > 1)
