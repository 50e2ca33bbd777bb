"""Box geometry. Boxes are (cx, cy, w, h) unless they are called corners, and their leading axes broadcast."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import jax.numpy as jnp

if TYPE_CHECKING:
    from jaxtyping import Array, Float

_MIN_AREA = 1e-12  # avoids dividing by zero for empty boxes
_MAX_LOG_SCALE = 4  # `apply_offsets` scales a side by at most e^4, about 55, so that `exp` cannot overflow
_X_AXIS = 0
_Y_AXIS = 1


def to_corners(boxes: Float[Array, "*B 4"]) -> Float[Array, "*B 4"]:
    """Converts (cx, cy, w, h) to (x1, y1, x2, y2)."""
    centre = boxes[..., :2]
    half_size = boxes[..., 2:] / 2
    return jnp.concatenate([centre - half_size, centre + half_size], axis=-1)


def from_corners(corners: Float[Array, "*B 4"]) -> Float[Array, "*B 4"]:
    """Converts (x1, y1, x2, y2) to (cx, cy, w, h)."""
    top_left = corners[..., :2]
    bottom_right = corners[..., 2:]
    return jnp.concatenate([(top_left + bottom_right) / 2, bottom_right - top_left], axis=-1)


def iou(a: Float[Array, "*B 4"], b: Float[Array, "*B 4"]) -> Float[Array, "*B"]:
    """Returns the intersection over union of each pair of boxes."""
    areas = _pair_areas(a, b)
    return areas.intersection / areas.union


def generalized_iou(a: Float[Array, "*B 4"], b: Float[Array, "*B 4"]) -> Float[Array, "*B"]:
    """Returns the IoU minus the fraction of the enclosing box that neither box covers (Rezatofighi et al., 2019)."""
    areas = _pair_areas(a, b)
    return areas.intersection / areas.union - (areas.enclosing - areas.union) / areas.enclosing


def offsets(reference: Float[Array, "*B 4"], boxes: Float[Array, "*B 4"]) -> Float[Array, "*B 4"]:
    """Encodes boxes relative to reference boxes, as R-CNN's box regression does.

    Returns:
        (dx, dy, dw, dh): the shift of the centre in units of the reference's size, then the log ratios of the sizes.
    """
    reference_size = reference[..., 2:]
    shift = (boxes[..., :2] - reference[..., :2]) / reference_size
    log_scale = jnp.log(boxes[..., 2:]) - jnp.log(reference_size)
    return jnp.concatenate([shift, log_scale], axis=-1)


def apply_offsets(reference: Float[Array, "*B 4"], by: Float[Array, "*B 4"]) -> Float[Array, "*B 4"]:
    """Moves and scales reference boxes, which inverts `offsets`.

    Unlike DETR's sigmoid, this can put a box's centre outside the image.

    Args:
        reference: the boxes to start from.
        by: (dx, dy, dw, dh), as `offsets` returns them.
    """
    reference_size = reference[..., 2:]
    scale = jnp.exp(jnp.clip(by[..., 2:], -_MAX_LOG_SCALE, _MAX_LOG_SCALE))
    centre = reference[..., :2] + by[..., :2] * reference_size
    return jnp.concatenate([centre, reference_size * scale], axis=-1)


def area(boxes: Float[Array, "*B 4"]) -> Float[Array, "*B"]:
    """Returns the area of each box."""
    width, height = boxes[..., 2], boxes[..., 3]
    return width * height


def intersection(a: Float[Array, "*B 4"], b: Float[Array, "*B 4"]) -> Float[Array, "*B"]:
    """Returns the area of the intersection of each pair of boxes."""
    width = jnp.maximum(_pair_lengths(a, b, _X_AXIS).overlap, 0)
    height = jnp.maximum(_pair_lengths(a, b, _Y_AXIS).overlap, 0)
    return width * height


class _PairLengths(NamedTuple):
    overlap: Array  # negative if there is a gap between the boxes
    enclosing: Array


class _PairAreas(NamedTuple):
    intersection: Array
    union: Array
    enclosing: Array  # of the smallest box that contains both


def _pair_lengths(a: Array, b: Array, axis: int) -> _PairLengths:
    """Measures pairs of boxes along x or y. The two are done apart because an axis of length 2 does not vectorize."""
    size_a = a[..., axis + 2]
    size_b = b[..., axis + 2]
    centre_distance = jnp.abs(a[..., axis] - b[..., axis])
    # The second argument of each is the case in which one interval contains the other.
    overlap = jnp.minimum((size_a + size_b) / 2 - centre_distance, jnp.minimum(size_a, size_b))
    enclosing = jnp.maximum((size_a + size_b) / 2 + centre_distance, jnp.maximum(size_a, size_b))
    return _PairLengths(overlap, enclosing)


def _pair_areas(a: Array, b: Array) -> _PairAreas:
    overlap = intersection(a, b)
    enclosing = _pair_lengths(a, b, _X_AXIS).enclosing * _pair_lengths(a, b, _Y_AXIS).enclosing
    union = area(a) + area(b) - overlap
    return _PairAreas(overlap, jnp.maximum(union, _MIN_AREA), jnp.maximum(enclosing, _MIN_AREA))
