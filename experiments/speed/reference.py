"""A reference for deformable attention, from JAX's own interpolation and autodiff in float64, and edge-case inputs."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.ndimage import map_coordinates

from memot_jax.ops import deformable_attention
from memot_jax.ops.deformable import Implementation
from memot_jax.ops.deformable.bilinear import Shapes
from memot_jax.ops.deformable.trial import AttentionInputs, largest_error, output_and_gradients
from memot_jax.ops.products import Precision

# The levels' (height, width). They are powers of two, so that a float32 location can be exactly a pixel's centre.
SHAPES = ((4, 8), (2, 1))
TOLERANCES = {"float32": 1e-5, "bfloat16": 1e-2}  # as fractions of an array's largest value


def edge_case_inputs(batch: int, queries: int, heads: int, depth: int, points: int) -> AttentionInputs:
    """Returns random float32 inputs. The queries take turns at four ways of placing their samples."""
    rng = np.random.default_rng(0)
    shape = (batch, queries, heads, len(SHAPES), points, 2)
    level_sizes = np.array(SHAPES)[:, None, ::-1]  # [levels, 1, 2] as (width, height)
    anywhere = rng.uniform(-0.3, 1.3, shape)
    far_outside = rng.choice([-1e6, -2, 0.5, 3, 1e6], shape)
    on_pixel_centres = (rng.integers(-2, level_sizes + 2, shape) + 0.5) / level_sizes
    in_one_cell = rng.uniform(0.32, 0.37, shape)
    placements = [anywhere, far_outside, on_pixel_centres, in_one_cell]
    placement_of_query = np.arange(queries).reshape(-1, 1, 1, 1, 1) % len(placements)

    cells = sum(height * width for height, width in SHAPES)
    return AttentionInputs(
        value=rng.normal(size=(batch, cells, heads, depth)).astype(np.float32),
        locations=np.choose(placement_of_query, placements).astype(np.float32),
        weights=rng.random(shape[:-1]).astype(np.float32),
        output_gradient=rng.normal(size=(batch, queries, heads * depth)).astype(np.float32),
    )


def error(implementation: Implementation, precision: Precision, inputs: AttentionInputs) -> float:
    """Returns the largest error in the output and the three gradients, each relative to its own largest value."""
    inputs = inputs.at_precision(precision)
    attend = functools.partial(deformable_attention, implementation=implementation)
    actual = jax.device_get(output_and_gradients(attend, SHAPES, inputs))
    with jax.enable_x64(), jax.default_device(jax.devices("cpu")[0]):
        inputs_float64 = AttentionInputs(*(array.astype(np.float64) for array in inputs))
        expected = jax.device_get(output_and_gradients(_reference_attention, SHAPES, inputs_float64))
    return largest_error(actual, expected)


def _reference_attention(value: jax.Array, shapes: Shapes, locations: jax.Array, weights: jax.Array) -> jax.Array:
    over_depth = jax.vmap(functools.partial(_attend_one_channel, shapes), in_axes=(1, None, None), out_axes=1)
    over_heads = jax.vmap(over_depth, in_axes=1, out_axes=1)
    output = jax.vmap(over_heads)(value, locations, weights)
    batch, queries, _, _ = output.shape
    return output.reshape(batch, queries, -1)


def _attend_one_channel(shapes: Shapes, cells: jax.Array, locations: jax.Array, weights: jax.Array) -> jax.Array:
    """Returns [queries] from cells [cells], locations [queries, levels, points, 2] and their weights."""
    samples = []
    start = 0
    for level, (height, width) in enumerate(shapes):
        feature_map = cells[start : start + height * width].reshape(height, width)
        start += height * width
        x = locations[:, level, :, 0] * width - 0.5
        y = locations[:, level, :, 1] * height - 0.5
        samples.append(map_coordinates(feature_map, [y, x], order=1))
    return (jnp.stack(samples, axis=1) * weights).sum(axis=(1, 2))
