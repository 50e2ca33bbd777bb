"""The terms that the loss and the matching cost share."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax.numpy as jnp
import optax

from memot_jax.ops.boxes import generalized_iou

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float

    from memot_jax.models.memot.config import LossConfig


def focal_loss(logits: Float[Array, "*B"], target: Bool[Array, "*B"] | bool, alpha: float) -> Float[Array, "*B"]:
    """The focal loss with gamma 2 (Lin et al., 2017); `alpha` weighs the positives."""
    target = jnp.broadcast_to(target, logits.shape).astype(logits.dtype)
    return optax.sigmoid_focal_loss(logits, target, alpha=alpha, gamma=2)


def box_cost(a: Float[Array, "*B 4"], b: Float[Array, "*B 4"], config: LossConfig) -> Float[Array, "*B"]:
    """The weighted L1 and generalised IoU losses."""
    return config.l1_weight * jnp.abs(a - b).sum(axis=-1) + config.iou_weight * (1 - generalized_iou(a, b))
