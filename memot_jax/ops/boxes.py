"""Box geometry. A box is (cx, cy, w, h) unless a name says corners; leading axes broadcast."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax.numpy as jnp

if TYPE_CHECKING:
    from jaxtyping import Array, Float

_SMALLEST_AREA = 1e-12


def to_corners(boxes: Float[Array, "*B 4"]) -> Float[Array, "*B 4"]:
    """(cx, cy, w, h) as (x1, y1, x2, y2)."""
    centre, half = boxes[..., :2], boxes[..., 2:] / 2
    return jnp.concatenate([centre - half, centre + half], axis=-1)


def iou(a: Float[Array, "*B 4"], b: Float[Array, "*B 4"]) -> Float[Array, "*B"]:
    """Intersection over union."""
    intersection, union, _ = _areas(a, b)
    return intersection / union


def generalized_iou(a: Float[Array, "*B 4"], b: Float[Array, "*B 4"]) -> Float[Array, "*B"]:
    """IoU less the empty share of the enclosing box (Rezatofighi et al., 2019)."""
    intersection, union, hull = _areas(a, b)
    return intersection / union - (hull - union) / hull


def offsets(reference: Float[Array, "*B 4"], boxes: Float[Array, "*B 4"]) -> Float[Array, "*B 4"]:
    """Where `boxes` lie from `reference`: the shift in units of its size, then log size ratios."""
    size = reference[..., 2:]
    shift = (boxes[..., :2] - reference[..., :2]) / size
    return jnp.concatenate([shift, jnp.log(boxes[..., 2:]) - jnp.log(size)], axis=-1)


def apply_offsets(reference: Float[Array, "*B 4"], by: Float[Array, "*B 4"]) -> Float[Array, "*B 4"]:
    """The inverse of `offsets`. Unlike a sigmoid, it can put a box's centre outside the image."""
    size = reference[..., 2:]
    growth = jnp.exp(jnp.clip(by[..., 2:], -4, 4))
    return jnp.concatenate([reference[..., :2] + by[..., :2] * size, size * growth], axis=-1)


def _areas(a: Array, b: Array) -> tuple[Array, Array, Array]:
    """Of the intersection, the union and the enclosing box."""
    p, q = to_corners(a), to_corners(b)
    inner = jnp.maximum(jnp.minimum(p[..., 2:], q[..., 2:]) - jnp.maximum(p[..., :2], q[..., :2]), 0)
    outer = jnp.maximum(p[..., 2:], q[..., 2:]) - jnp.minimum(p[..., :2], q[..., :2])
    intersection = inner[..., 0] * inner[..., 1]
    union = a[..., 2] * a[..., 3] + b[..., 2] * b[..., 3] - intersection
    hull = outer[..., 0] * outer[..., 1]
    return intersection, jnp.maximum(union, _SMALLEST_AREA), jnp.maximum(hull, _SMALLEST_AREA)
