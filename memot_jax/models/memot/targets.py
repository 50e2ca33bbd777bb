"""Target assignment: which labelled object each entry answers for (section 3.5, figure 4)."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
from flax import struct

from memot_jax.models.memot.costs import box_cost, focal_loss
from memot_jax.ops import assign
from memot_jax.ops.boxes import iou

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float, Int

    from memot_jax.models.memot.config import LossConfig

NOTHING = -1  # the row of an entry with no object; the identity of a padding row, or of a false track
_ON_AN_OBJECT = 0.4  # IoU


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


def found(rows: Int[Array, "*B E"], boxes: Float[Array, "*B E 4"], labels: Labels, least_iou: float) -> Array:
    """`rows`, but NOTHING for an entry whose box overlaps its object by less than `least_iou`."""
    return jnp.where(iou(boxes, labels.boxes[rows]) < least_iou, NOTHING, rows)


def continuations(rows: Int[Array, " N"], proposals: Float[Array, "Q 4"], labels: Labels) -> Bool[Array, "N Q+1"]:
    """What each track may point at: the proposals that lie on its object more than on any other, or else "none"."""
    overlaps = jnp.where(labels.valid, iou(proposals[:, None], labels.boxes), 0)
    on = (rows[:, None] == overlaps.argmax(axis=1)) & (overlaps.max(axis=1) >= _ON_AN_OBJECT)
    return jnp.concatenate([on, ~on.any(axis=1, keepdims=True)], axis=1)


def _first(pairs: Bool[Array, "E M"]) -> Int[Array, " E"]:
    return jnp.where(pairs.any(axis=-1), pairs.argmax(axis=-1), NOTHING)
