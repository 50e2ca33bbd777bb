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


def from_corners(corners: Float[Array, "*B 4"]) -> Float[Array, "*B 4"]:
    """The inverse of `to_corners`."""
    low, high = corners[..., :2], corners[..., 2:]
    return jnp.concatenate([(low + high) / 2, high - low], axis=-1)


def iou(a: Float[Array, "*B 4"], b: Float[Array, "*B 4"]) -> Float[Array, "*B"]:
    """Intersection over union."""
    shared, union, _ = _areas(a, b)
    return shared / union


def generalized_iou(a: Float[Array, "*B 4"], b: Float[Array, "*B 4"]) -> Float[Array, "*B"]:
    """IoU less the empty share of the enclosing box (Rezatofighi et al., 2019)."""
    shared, union, hull = _areas(a, b)
    return shared / union - (hull - union) / hull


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


def area(boxes: Float[Array, "*B 4"]) -> Float[Array, "*B"]:
    """Width times height."""
    return boxes[..., 2] * boxes[..., 3]


def intersection(a: Float[Array, "*B 4"], b: Float[Array, "*B 4"]) -> Float[Array, "*B"]:
    """The area that two boxes share."""
    width, height = (jnp.maximum(_along(axis, a, b)[0], 0) for axis in (0, 1))
    return width * height


def _along(axis: int, a: Array, b: Array) -> tuple[Array, Array]:
    """The shared length (negative across a gap) and the enclosing one. A short last axis would not vectorise."""
    p, q = a[..., axis + 2], b[..., axis + 2]
    apart = jnp.abs(a[..., axis] - b[..., axis])
    return jnp.minimum((p + q) / 2 - apart, jnp.minimum(p, q)), jnp.maximum((p + q) / 2 + apart, jnp.maximum(p, q))


def _areas(a: Array, b: Array) -> tuple[Array, Array, Array]:
    """Of the intersection, the union and the enclosing box."""
    shared, hull = intersection(a, b), _along(0, a, b)[1] * _along(1, a, b)[1]
    return shared, jnp.maximum(area(a) + area(b) - shared, _SMALLEST_AREA), jnp.maximum(hull, _SMALLEST_AREA)
