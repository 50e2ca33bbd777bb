"""The losses of equations 2 to 4. Every decoder layer is supervised, as in Deformable DETR."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp

from memot_jax.models.layers import l2_normalize
from memot_jax.models.memot.costs import box_cost, focal_loss
from memot_jax.models.memot.targets import NO_OBJECT, drop_low_iou_matches

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float, Int

    from memot_jax.models.deformable_detr import Hypotheses
    from memot_jax.models.memot.config import LossConfig
    from memot_jax.models.memot.decoder import Predictions
    from memot_jax.models.memot.targets import Labels

_REID_TEMPERATURE = 0.1
_NORM_EPSILON = 1e-6  # keeps the gradient of an all-zero embedding finite
_MIN_ATTENTION = 1e-9  # keeps its logarithm finite
_PLACEHOLDER_COORDINATE = 0.5  # gives an unmatched query a finite target box, whose loss is then masked


def tracking_loss(
    predictions: Predictions,
    matches: Int[Array, "layers E"],
    alive: Bool[Array, " N"],
    is_new: Bool[Array, " M"],
    labels: Labels,
    config: LossConfig,
) -> dict[str, Array]:
    """Computes equation 2 for one frame.

    Args:
        predictions: the memory decoder's predictions.
        matches: each query's row in `labels`, or NO_OBJECT.
        alive: the slots that hold a track. The others have no loss.
        is_new: the objects that no track follows, which is the target of uniqueness.
        labels: the frame's ground truth.
        config: the weights of the terms.

    Returns:
        The "objectness", "uniqueness" and "box" terms, each summed over queries and layers.
    """
    num_proposals = matches.shape[1] - len(alive)
    objectness, box = _query_losses(predictions.objectness, predictions.boxes, matches, labels, config)
    proposal_objectness = objectness[:, :num_proposals]
    track_objectness = jnp.where(alive, objectness[:, num_proposals:], 0)

    proposal_matches = matches[:, :num_proposals]
    uniqueness = focal_loss(predictions.uniqueness[:, :num_proposals], is_new[proposal_matches], config.focal_alpha)
    uniqueness = jnp.where(proposal_matches != NO_OBJECT, uniqueness, 0)
    return {
        "objectness": proposal_objectness.sum() + track_objectness.sum(),
        "uniqueness": config.class_weight * uniqueness.sum(),
        "box": box.sum(),
    }


def detection_loss(
    hypotheses: Hypotheses, matches: Int[Array, "layers Q"], labels: Labels, config: LossConfig
) -> Float[Array, ""]:
    """Returns equation 3 for one frame, summed over proposals and layers. `matches` holds rows of `labels`."""
    objectness, box = _query_losses(hypotheses.logits, hypotheses.boxes, matches, labels, config)
    return objectness.sum() + box.sum()


def link_loss(
    links: Float[Array, "layers N choices"], correct: Bool[Array, "N choices"], alive: Bool[Array, " N"]
) -> Float[Array, ""]:
    """Returns the cross-entropy of log probabilities, summed over tracks and layers. Any `correct` choice counts."""
    log_prob_correct = jax.nn.logsumexp(links, axis=-1, where=correct)
    return -jnp.where(alive, log_prob_correct, 0).sum()


def reid_loss(
    tracks: Float[Array, "N D"], proposals: Float[Array, "Q D"], same_object: Bool[Array, "N Q"]
) -> Float[Array, ""]:
    """Returns the InfoNCE loss on cosine similarities, summed over the tracks that have a proposal on their object."""
    similarities = l2_normalize(tracks, _NORM_EPSILON) @ l2_normalize(proposals, _NORM_EPSILON).T
    return _choice_loss(jax.nn.log_softmax(similarities / _REID_TEMPERATURE)[None], same_object)


def attention_loss(weights: Float[Array, "layers heads E E"], same_object: Bool[Array, "N Q"]) -> Float[Array, ""]:
    """Returns the cross-entropy of the decoder's self-attention from each track to the proposals on its object.

    Only the first head is supervised. The first layer is not, as the proposals have yet to sample their own boxes.
    """
    _, num_proposals = same_object.shape
    on_proposals = weights[1:, 0, num_proposals:, :num_proposals]
    return _choice_loss(jnp.log(on_proposals + _MIN_ATTENTION), same_object)


def clip_loss(
    tracking: dict[str, Float[Array, " T"]],
    detection: Float[Array, " T"],
    num_objects: Int[Array, " T"],
    config: LossConfig,
) -> tuple[Array, dict[str, Array]]:
    """Computes equation 4, which normalizes tracking over the whole clip and detection frame by frame.

    Args:
        tracking: each frame's tracking terms, by name.
        detection: each frame's detection loss.
        num_objects: the number of visible objects in each frame. An empty frame counts as 1.
        config: the weights of the two parts.

    Returns:
        The clip's loss, and the weighted terms that it is the sum of.
    """
    num_objects = jnp.maximum(num_objects, 1)
    terms = {name: config.tracking_weight * term.sum() / num_objects.sum() for name, term in tracking.items()}
    terms["detection"] = config.detection_weight * (detection / num_objects).mean()
    return jnp.stack(list(terms.values())).sum(), terms


def _choice_loss(log_probs: Float[Array, "layers N Q"], same_object: Bool[Array, "N Q"]) -> Float[Array, ""]:
    """Returns the cross-entropy of the tracks' choices, without the tracks that have no proposal on their object."""
    has_proposal = same_object.any(axis=1)
    correct = same_object | ~has_proposal[:, None]  # an empty row would have a gradient of NaN
    return link_loss(log_probs, correct, has_proposal)


def _query_losses(
    logits: Array, boxes: Array, matches: Array, labels: Labels, config: LossConfig
) -> tuple[Array, Array]:
    """Returns each query's objectness loss and its box loss."""
    is_matched = matches != NO_OBJECT
    is_positive = drop_low_iou_matches(matches, boxes, labels, config.least_iou) != NO_OBJECT
    one_hot_class = labels.classes[matches][..., None] == jnp.arange(logits.shape[-1])
    target = is_positive[..., None] & one_hot_class
    objectness = config.class_weight * focal_loss(logits, target, config.focal_alpha).sum(axis=-1)
    # The boxes are masked before the loss as well as after it, so that a NaN in a padding row cannot reach a gradient.
    target_boxes = jnp.where(is_matched[..., None], labels.boxes[matches], _PLACEHOLDER_COORDINATE)
    box = jnp.where(is_matched, box_cost(boxes, target_boxes, config), 0)
    return objectness, box
