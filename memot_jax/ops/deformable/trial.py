"""A trial of deformable attention: random inputs like an encoder layer's, and the results that are compared."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from memot_jax.ops.deformable.bilinear import Shapes

# Deformable DETR's encoder.
_STRIDES = (8, 16, 32, 64)
_HEADS = 8
_HEAD_DIM = 32
_POINTS = 4
_OFFSET_STD = 3  # in pixels of the sampled map


class AttentionInputs(NamedTuple):
    """The arguments of deformable attention, and a gradient to pass back through it."""

    value: Any  # [B, S, H, D]
    locations: Any  # [B, Q, H, L, P, 2] as normalized (x, y)
    weights: Any  # [B, Q, H, L, P]
    output_gradient: Any  # [B, Q, H * D]

    def at_precision(self, precision: str) -> AttentionInputs:
        """Casts the value and the gradient. Locations and weights are always float32."""
        return self._replace(value=self.value.astype(precision), output_gradient=self.output_gradient.astype(precision))


def encoder_shapes(image_size: tuple[int, int]) -> Shapes:
    """Returns the (height, width) of each of the encoder's feature maps, for an image of that (height, width)."""
    height, width = image_size
    return tuple((math.ceil(height / stride), math.ceil(width / stride)) for stride in _STRIDES)


def encoder_inputs(shapes: Shapes) -> AttentionInputs:
    """Returns random float32 inputs in which each pixel is a query that samples a few pixels away."""
    rng = np.random.default_rng(0)
    centres = np.concatenate([_pixel_centres(height, width) for height, width in shapes])
    num_pixels = len(centres)
    samples_shape = (1, num_pixels, _HEADS, len(shapes), _POINTS)
    map_sizes = np.array(shapes)[:, None, ::-1]  # [L, 1, 2] as (width, height)
    offsets = rng.normal(0, _OFFSET_STD, (*samples_shape, 2)) / map_sizes
    return AttentionInputs(
        locations=(centres[:, None, None, None] + offsets).astype(np.float32),
        value=rng.normal(size=(1, num_pixels, _HEADS, _HEAD_DIM)).astype(np.float32),
        output_gradient=rng.normal(size=(1, num_pixels, _HEADS * _HEAD_DIM)).astype(np.float32),
        weights=(rng.random(samples_shape) / 8).astype(np.float32),  # A head's 16 weights sum to about 1.
    )


@functools.partial(jax.jit, static_argnums=(0, 1))
def output_and_gradients(attend: Callable[..., jax.Array], shapes: Shapes, inputs: AttentionInputs) -> list[jax.Array]:
    """Returns the output and the three gradients of `attend`, which takes the arguments of `deformable_attention`."""

    def attend_to_maps(value: jax.Array, locations: jax.Array, weights: jax.Array) -> jax.Array:
        return attend(value, shapes, locations, weights)

    output, backward = jax.vjp(attend_to_maps, inputs.value, inputs.locations, inputs.weights)
    return [output, *backward(inputs.output_gradient)]


def largest_error(actual: Sequence[Any], expected: Sequence[Any]) -> float:
    """Returns the largest error in any of the arrays, as a fraction of that array's largest value. NaN is kept."""
    errors = []
    for actual_array, expected_array in zip(actual, expected, strict=True):
        reference = np.asarray(expected_array).astype(np.float64)
        difference = np.asarray(actual_array).astype(np.float64) - reference
        errors.append(np.abs(difference).max() / np.abs(reference).max())
    return float(np.max(errors))


def _pixel_centres(height: int, width: int) -> np.ndarray:
    """Returns the normalized (x, y) of each pixel of a feature map, as [height * width, 2]."""
    y, x = np.indices((height, width)).reshape(2, -1)
    return np.stack([(x + 0.5) / width, (y + 0.5) / height], axis=1)
