"""The network's input, a bipartite graph of tracks and detections, and the operations that its users have in common."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
from flax import struct

from memot_jax.ops.boxes import apply_offsets, offsets

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float, Int

MAX_FEATURE = 50.0  # features and offsets are clipped to this size; 50 box widths away is as good as any farther


@struct.dataclass
class Graph:
    """The tracks, detections and candidate links of one frame or, in training, of many frames side by side.

    `features.build_graph` makes it. The features and offsets are zero where the mask of their group is False.
    """

    alive: Bool[Array, " N"]
    frame: Int[Array, " N"]  # which of the frames each track is in; below N
    log_size: Float[Array, "N 2"]  # the log width and height of its last box, relative to the typical detection's
    displacements: Float[Array, "N M"]  # the offsets that its past suggests, each along one of the four coordinates
    track_features: Float[Array, "N _"]

    paired: Bool[Array, "N K"]  # whether each link joins a live track to a valid detection of a compatible class
    nearest: Int[Array, "N K"]  # the link's detection
    offsets: Float[Array, "N K 4"]  # that detection's box, as an offset
    link_features: Float[Array, "N K _"]

    valid: Bool[Array, " D"]
    detection_features: Float[Array, "D _"]

    appearance_features: Float[Array, "N K _"] | None = None  # of each link; None where there are no re-ID features

    def chosen_links(self, choice: Int[Array, " N"]) -> Bool[Array, "N K"]:
        """Returns a one-hot mask of the link that each track took. A `choice` of -1 gives a row of False."""
        return choice[:, None] == jnp.arange(self.nearest.shape[1])


def signed_log(x: Array) -> Array:
    """Returns sign(x) log(1 + |x|) / 2, which is linear near 0 and logarithmic beyond 1.

    Features go through it as `signed_log(gain * x)`. The gain sets the resolution: the linear part ends at 1 / gain.
    """
    return jnp.sign(x) * jnp.log(1 + jnp.abs(x)) / 2


def clipped_offsets(reference: Float[Array, "*B 4"], boxes: Float[Array, "*B 4"]) -> Float[Array, "*B 4"]:
    """Returns the offsets of `boxes` from `reference`, clipped to `MAX_FEATURE`."""
    return jnp.clip(offsets(reference, boxes), -MAX_FEATURE, MAX_FEATURE)


def offsets_to_boxes(box_offsets: Float[Array, "*B 4"]) -> Float[Array, "*B 4"]:
    """Converts offsets to boxes, in coordinates in which the track's last box is a unit square around the origin."""
    return apply_offsets(jnp.array([0.0, 0.0, 1.0, 1.0]), box_offsets)


@jax.custom_vjp
def sum_over_links(values: Float[Array, "N K C"]) -> Float[Array, "N C"]:
    """Returns `values.sum(axis=1)`. On a CPU, XLA's own reduction over a short middle axis is many times slower."""
    return functools.reduce(jnp.add, jnp.unstack(values, axis=1))


sum_over_links.defvjp(
    fwd=lambda values: (sum_over_links(values), values),
    bwd=lambda values, gradient: (jnp.broadcast_to(gradient[:, None], values.shape),),
)
