"""Target assignment: the ground-truth object that each query is trained to predict (section 3.5, figure 4).

A match is a row of the frame's `Labels`, or NO_OBJECT.
"""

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

NO_OBJECT = -1  # the match of an unmatched query, and the id of a padding row or of a false track
_MIN_LINK_IOU = 0.4  # a proposal with a lower IoU does not count as a detection of the object


@struct.dataclass
class Labels:
    """The ground truth of one frame: its visible objects, padded to M rows."""

    boxes: Float[Array, "M 4"]  # normalized (cx, cy, w, h)
    ids: Int[Array, " M"]  # an object keeps its id throughout a clip; NO_OBJECT in a padding row
    classes: Int[Array, " M"]  # indices into the model's classes

    @property
    def valid(self) -> Bool[Array, " M"]:
        """Whether each row holds an object."""
        return self.ids != NO_OBJECT


def match_proposals(
    logits: Float[Array, "Q C"], boxes: Float[Array, "Q 4"], labels: Labels, config: LossConfig
) -> Int[Array, " Q"]:
    """Returns each proposal's match, by Hungarian matching against all objects, whether new or already tracked."""
    logits, boxes = jax.lax.stop_gradient((logits, boxes))
    class_logits = logits.T[labels.classes]  # [M, Q]
    # As in Deformable DETR, the class cost is the change in focal loss when a negative becomes a positive.
    positive_loss = focal_loss(class_logits, True, config.focal_alpha)
    negative_loss = focal_loss(class_logits, False, config.focal_alpha)
    cost = config.class_weight * (positive_loss - negative_loss) + box_cost(labels.boxes[:, None], boxes[None], config)
    proposal_of_object = assign(cost, labels.valid)
    return _matches_from_pairs(proposal_of_object == jnp.arange(len(boxes))[:, None])


def match_tracks(object_ids: Int[Array, " N"], labels: Labels) -> Int[Array, " N"]:
    """Returns each slot's match, given the ground-truth id that it follows. A hidden object gives NO_OBJECT."""
    return _matches_from_pairs((object_ids[:, None] == labels.ids) & labels.valid)


def is_new(object_ids: Int[Array, " N"], labels: Labels) -> Bool[Array, " M"]:
    """Returns the target of uniqueness: whether no slot follows each object. A dropped track's object is new again."""
    is_tracked = (labels.ids[:, None] == object_ids).any(axis=-1)
    return labels.valid & ~is_tracked


def drop_low_iou_matches(
    matches: Int[Array, "*B E"], boxes: Float[Array, "*B E 4"], labels: Labels, min_iou: float
) -> Int[Array, "*B E"]:
    """Unmatches the queries whose predicted `boxes` have an IoU below `min_iou` with their objects."""
    return jnp.where(iou(boxes, labels.boxes[matches]) < min_iou, NO_OBJECT, matches)


def correct_links(
    track_matches: Int[Array, " N"], proposal_boxes: Float[Array, "Q 4"], labels: Labels
) -> Bool[Array, "N Q+1"]:
    """Returns the pointer's targets.

    A proposal is a correct choice for a track if it overlaps the track's object enough, and more than any other
    object. The last choice, "none", is correct if no proposal is.
    """
    ious = jnp.where(labels.valid, iou(proposal_boxes[:, None], labels.boxes), 0)
    correct = (track_matches[:, None] == ious.argmax(axis=1)) & (ious.max(axis=1) >= _MIN_LINK_IOU)
    none_correct = ~correct.any(axis=1, keepdims=True)
    return jnp.concatenate([correct, none_correct], axis=1)


def _matches_from_pairs(pairs: Bool[Array, "E M"]) -> Int[Array, " E"]:
    """Returns the first object that each query is paired with, or NO_OBJECT."""
    return jnp.where(pairs.any(axis=-1), pairs.argmax(axis=-1), NO_OBJECT)
