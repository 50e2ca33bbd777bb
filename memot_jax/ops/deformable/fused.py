"""The XLA backend for CPUs and GPUs. Its gathers fuse into the sums that use them, so no sample is ever stored.

The value is read as a table of B * S * H rows of D channels. The next pixel of the same head is H rows further on.
"""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.xla_metadata import set_xla_metadata

from memot_jax.ops.deformable.bilinear import NUM_CORNERS, Shapes, corner_offsets, level_layout, locate_sample

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from jaxtyping import Array, Float, Int

_SCATTER_CHUNK_SIZE = 1 << 17  # the numbers that a CPU scatters at a time: few enough to stay in its cache


def forward(
    shapes: Shapes,
    value: Float[Array, "B S H D"],
    locations: Float[Array, "B Q H L P 2"],
    weights: Float[Array, "B Q H L P"],
) -> Float[Array, "B Q H D"]:
    """Returns each head's weighted sum of samples. The arguments are those of `deformable_attention`."""
    batch_size, num_queries, num_heads, _, num_points = weights.shape
    head_dim = value.shape[-1]
    base_rows = _base_rows(value, num_queries)
    num_outputs = len(base_rows)
    layout = level_layout(shapes, num_points)

    def weighted_sums(table: Array, base_rows: Array, locations: Array, weights: Array) -> Array:
        """Adds one term for each of the K samples. XLA fuses all of them, with their weights, into one loop."""
        total = jnp.zeros((num_outputs, head_dim))
        for index, (height, width, start) in enumerate(zip(*layout, strict=True)):
            x, y = locations[:, 2 * index], locations[:, 2 * index + 1]
            sample = locate_sample(x, y, weights[:, index], height, width, start)
            top_left, top_right, bottom_left, bottom_right = (
                _gather_rows(table, base_rows + (sample.top_left + offset) * num_heads)
                for offset in corner_offsets(height, width)
            )
            left_weight = sample.left_weight[:, None]
            right_weight = sample.right_weight[:, None]
            top_weight = sample.top_weight[:, None]
            bottom_weight = sample.bottom_weight[:, None]
            top = (top_left * left_weight + top_right * right_weight) * top_weight
            bottom = (bottom_left * left_weight + bottom_right * right_weight) * bottom_weight
            total += top + bottom
        return total.astype(table.dtype)

    table = value.reshape(-1, head_dim)
    flat_locations = locations.reshape(num_outputs, -1)
    flat_weights = weights.reshape(num_outputs, -1)
    output = _call_without_inlining(weighted_sums, table, base_rows, flat_locations, flat_weights)
    return output.reshape(batch_size, num_queries, num_heads, -1)


def backward(
    shapes: Shapes,
    value: Float[Array, "B S H D"],
    top_left: Int[Array, "B Q H K"],
    corner_weights: Sequence[Float[Array, "B Q H K"]],
    grad: Float[Array, "B Q H D"],
) -> tuple[Array, tuple[Array, ...]]:
    """Differentiates the output, which is the sum of corner weight times corner value over all samples and corners.

    Args:
        shapes: the (height, width) of each feature map.
        value: the flattened feature maps.
        top_left: the index of each sample's top-left corner.
        corner_weights: the weights of each of the four corners.
        grad: the gradient of the output.

    Returns:
        The gradients of `value` and of `corner_weights`.
    """
    _, num_queries, num_heads, num_samples = top_left.shape
    head_dim = value.shape[-1]
    table = value.reshape(-1, head_dim)
    layout = level_layout(shapes, num_points=num_samples // len(shapes))
    row_offsets = [num_heads * offset for offset in corner_offsets(layout.heights, layout.widths)]
    rows = _base_rows(value, num_queries)[:, None] + num_heads * top_left.reshape(-1, num_samples)
    grad = grad.reshape(len(rows), -1).astype(jnp.float32)

    def corner_dots(table: Array, rows: Array, grad: Array) -> tuple[Array, ...]:
        """Returns the corner weights' gradients: the dot product of each corner's value with the output's gradient."""
        products = tuple(
            _gather_rows(table, rows + offset).astype(grad.dtype) * grad[:, None] for offset in row_offsets
        )
        # One reduction covers all four corners. On a CPU, XLA would store a plain sum's operand and call a library.
        zeros = (np.float32(0),) * NUM_CORNERS
        add_each = functools.partial(jax.tree.map, jnp.add)
        return tuple(jax.lax.reduce(products, zeros, add_each, dimensions=(2,)))

    def scatter(table_grad: Array, samples: Any) -> Array:
        """Adds the output's gradient, times each corner's weight, to the row that the corner was read from."""
        rows, corner_weights, grad = samples
        for offset, corner_weight in zip(row_offsets, corner_weights, strict=True):
            updates = corner_weight[..., None] * grad[:, None]
            table_grad = table_grad.at[rows + offset].add(
                updates, mode="promise_in_bounds", wrap_negative_indices=False
            )
        return table_grad

    def scatter_in_chunks(table_grad: Array, samples: Any) -> Array:
        num_chunks = math.ceil(rows.size * head_dim / _SCATTER_CHUNK_SIZE)

        def split(x: Array) -> Array:
            padded = jnp.pad(x, [(0, -len(x) % num_chunks), (0, 0)])  # the padding has weight 0
            return padded.reshape(num_chunks, -1, x.shape[1])

        chunks = jax.tree.map(split, samples)
        table_grad, _ = jax.lax.scan(lambda total, chunk: (scatter(total, chunk), None), table_grad, chunks)
        return table_grad

    table_grad = jnp.zeros(table.shape, grad.dtype)
    samples = (rows, [weight.reshape(rows.shape) for weight in corner_weights], grad)
    table_grad = jax.lax.platform_dependent(table_grad, samples, cpu=scatter_in_chunks, default=scatter)
    dots = _call_without_inlining(corner_dots, table, rows, grad)
    corner_weights_grad = tuple(dot.reshape(top_left.shape) for dot in dots)
    return table_grad.astype(value.dtype).reshape(value.shape), corner_weights_grad


def _call_without_inlining(function: Callable[..., Any], *arrays: Array) -> Any:
    """Calls `function` so that, on a CPU, XLA fuses none of the surrounding operations into it.

    With a reshape fused in, the bilinear weights are recomputed for each channel, which is four times as slow.
    """

    def call_on_cpu(*args: Array) -> Any:
        return set_xla_metadata(jax.jit(function)(*args), inlineable="false")

    return jax.lax.platform_dependent(*arrays, cpu=call_on_cpu, default=function)


def _base_rows(value: Float[Array, "B S H D"], num_queries: int) -> Int[Array, " B*Q*H"]:
    """Returns, for each (image, query, head), the table row of the first pixel of that image and head."""
    batch_size, num_pixels, num_heads, _ = value.shape
    output_index = jnp.arange(batch_size * num_queries * num_heads)
    image_start = jax.lax.div(output_index, num_queries * num_heads) * num_pixels * num_heads
    head = jax.lax.rem(output_index, num_heads)
    return image_start + head


def _gather_rows(table: Array, rows: Array) -> Array:
    return table.at[rows].get(mode="promise_in_bounds", wrap_negative_indices=False)
