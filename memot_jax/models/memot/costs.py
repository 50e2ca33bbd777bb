"""The terms that appear in both the loss and the matching cost."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax.numpy as jnp
import optax

from memot_jax.ops.boxes import generalized_iou

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float

    from memot_jax.models.memot.config import LossConfig

_FOCAL_GAMMA = 2  # as in Deformable DETR


def focal_loss(logits: Float[Array, "*B"], target: Bool[Array, "*B"] | bool, alpha: float) -> Float[Array, "*B"]:
    """Returns the sigmoid focal loss of each logit (Lin et al., 2017). `alpha` is the weight of the positives."""
    target = jnp.broadcast_to(target, logits.shape).astype(logits.dtype)
    return optax.sigmoid_focal_loss(logits, target, alpha=alpha, gamma=_FOCAL_GAMMA)


def box_cost(a: Float[Array, "*B 4"], b: Float[Array, "*B 4"], config: LossConfig) -> Float[Array, "*B"]:
    """Returns the weighted sum of the L1 loss and the generalized IoU loss for each pair of boxes."""
    l1_loss = jnp.abs(a - b).sum(axis=-1)
    giou_loss = 1 - generalized_iou(a, b)
    return config.l1_weight * l1_loss + config.iou_weight * giou_loss
