"""Target assignment: which labelled object each entry answers for (section 3.5, figure 4)."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
from flax import struct

from memot_jax.models.memot.costs import box_cost, focal_loss
from memot_jax.ops import assign

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float, Int

    from memot_jax.models.memot.config import LossConfig

NOTHING = -1  # the row of an entry with no object; the identity of a padding row, or of a false track


@struct.dataclass
class Labels:
    """One frame's visible objects, padded to M rows."""

    boxes: Float[Array, "M 4"]  # (cx, cy, w, h) in shares of the picture
    ids: Int[Array, " M"]  # the same all through a clip; NOTHING in a padding row
    classes: Int[Array, " M"]

    @property
    def valid(self) -> Bool[Array, " M"]:
        """The rows that hold an object."""
        return self.ids != NOTHING


def match_proposals(
    logits: Float[Array, "Q C"], boxes: Float[Array, "Q 4"], labels: Labels, config: LossConfig
) -> Int[Array, " Q"]:
    """Each proposal's label row, by bipartite matching against all objects, new or already tracked."""
    logits, boxes = jax.lax.stop_gradient((logits, boxes))
    logit = logits.T[labels.classes]
    gain = focal_loss(logit, True, config.focal_alpha) - focal_loss(logit, False, config.focal_alpha)
    cost = config.class_weight * gain + box_cost(labels.boxes[:, None], boxes[None], config)
    return _first(assign(cost, labels.valid) == jnp.arange(len(boxes))[:, None])


def match_tracks(objects: Int[Array, " N"], labels: Labels) -> Int[Array, " N"]:
    """Each slot's label row, given the identity that it follows; NOTHING while that object is hidden."""
    return _first((objects[:, None] == labels.ids) & labels.valid)


def is_new(objects: Int[Array, " N"], labels: Labels) -> Bool[Array, " M"]:
    """The target of uniqueness: the objects that hold no slot. A dropped track's object is new again."""
    return labels.valid & ~(labels.ids[:, None] == objects).any(axis=-1)


def _first(pairs: Bool[Array, "E M"]) -> Int[Array, " E"]:
    return jnp.where(pairs.any(axis=-1), pairs.argmax(axis=-1), NOTHING)
