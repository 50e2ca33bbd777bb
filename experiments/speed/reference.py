"""Deformable attention in float64, by JAX's own interpolation and autodiff, and awkward inputs to compare on."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.ndimage import map_coordinates

from memot_jax.ops import deformable_attention
from memot_jax.ops.deformable import Implementation
from memot_jax.ops.products import Precision

# Sides that are powers of two, so that float32 can lie exactly on a pixel's centre.
SHAPES = ((4, 8), (2, 1))
TOLERANCES = {"float32": 1e-5, "bfloat16": 1e-2}  # as shares of an array's largest value


def awkward_inputs(batch: int, queries: int, heads: int, depth: int, points: int) -> list[np.ndarray]:
    """A value, locations, weights and a gradient. A quarter of the queries each sample in one of four ways."""
    rng, shape = np.random.default_rng(0), (batch, queries, heads, len(SHAPES), points, 2)
    sides = np.array(SHAPES)[:, None, ::-1]
    anywhere, far_outside = rng.uniform(-0.3, 1.3, shape), rng.choice([-1e6, -2, 0.5, 3, 1e6], shape)
    on_centres, on_one_cell = (rng.integers(-2, sides + 2, shape) + 0.5) / sides, rng.uniform(0.32, 0.37, shape)
    kind = np.arange(queries).reshape(-1, 1, 1, 1, 1) % 4
    locations = np.choose(kind, [anywhere, far_outside, on_centres, on_one_cell])
    value = rng.normal(size=(batch, sum(h * w for h, w in SHAPES), heads, depth))
    arrays = value, locations, rng.random(shape[:-1]), rng.normal(size=(batch, queries, heads * depth))
    return [x.astype(np.float32) for x in arrays]


def errors(implementation: Implementation, precision: Precision, inputs: list[np.ndarray]) -> list[float]:
    """Of the output and the three gradients, each as a share of the reference's largest value."""
    value, locations, weights, grad = inputs
    narrow = value.astype(precision), locations, weights, grad.astype(precision)

    def attend(value: jax.Array, *samples: jax.Array) -> jax.Array:
        return deformable_attention(value, SHAPES, *samples, implementation=implementation)

    got = jax.device_get(_with_gradients(attend, *narrow))
    with jax.enable_x64(), jax.default_device(jax.devices("cpu")[0]):
        wanted = jax.device_get(_with_gradients(_interpolated, *(x.astype(np.float64) for x in narrow)))
    return [float(np.abs(np.float64(a) - b).max() / np.abs(b).max()) for a, b in zip(got, wanted, strict=True)]


@functools.partial(jax.jit, static_argnums=0)
def _with_gradients(function: Any, *arrays: jax.Array) -> list[jax.Array]:
    out, pull_back = jax.vjp(function, *arrays[:3])
    return [out, *pull_back(arrays[3])]


def _interpolated(value: jax.Array, locations: jax.Array, weights: jax.Array) -> jax.Array:
    def channel(cells: jax.Array, locations: jax.Array, weights: jax.Array) -> jax.Array:
        maps = jnp.split(cells, np.cumsum([h * w for h, w in SHAPES])[:-1])
        samples = [
            map_coordinates(
                maps[i].reshape(h, w), [locations[:, i, :, 1] * h - 0.5, locations[:, i, :, 0] * w - 0.5], 1
            )
            for i, (h, w) in enumerate(SHAPES)
        ]
        return (jnp.stack(samples, axis=1) * weights).sum(axis=(1, 2))

    out = jax.vmap(jax.vmap(jax.vmap(channel, (1, None, None), 1), 1, 1))(value, locations, weights)
    return out.reshape(*out.shape[:2], -1)
