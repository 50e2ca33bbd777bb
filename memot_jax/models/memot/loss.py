"""Equations 2 to 4. Every decoder layer is supervised, as in Deformable DETR."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp

from memot_jax.models.memot.costs import box_cost, focal_loss
from memot_jax.models.memot.targets import NOTHING, found

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float, Int

    from memot_jax.models.deformable_detr import Hypotheses
    from memot_jax.models.memot.config import LossConfig
    from memot_jax.models.memot.decoder import Predictions
    from memot_jax.models.memot.targets import Labels


def tracking_loss(
    predictions: Predictions,
    rows: Int[Array, "layers E"],
    alive: Bool[Array, " N"],
    new: Bool[Array, " M"],
    labels: Labels,
    config: LossConfig,
) -> dict[str, Array]:
    """Equation 2 for one frame, summed over entries and layers. `rows` holds each entry's label row."""
    q = rows.shape[1] - len(alive)
    objectness, box = _entry_losses(predictions.objectness, predictions.boxes, rows, labels, config)
    uniqueness = focal_loss(predictions.uniqueness[:, :q], new[rows[:, :q]], config.focal_alpha)
    return {
        "objectness": objectness[:, :q].sum() + jnp.where(alive, objectness[:, q:], 0).sum(),
        "uniqueness": config.class_weight * jnp.where(rows[:, :q] != NOTHING, uniqueness, 0).sum(),
        "box": box.sum(),
    }


def detection_loss(hypotheses: Hypotheses, rows: Int[Array, "layers Q"], labels: Labels, config: LossConfig) -> Array:
    """Equation 3 for one frame, summed over proposals and layers."""
    objectness, box = _entry_losses(hypotheses.logits, hypotheses.boxes, rows, labels, config)
    return objectness.sum() + box.sum()


def link_loss(links: Float[Array, "layers N K"], right: Bool[Array, "N K"], alive: Bool[Array, " N"]) -> Array:
    """The pointer's cross-entropy, summed over tracks and layers. Any right choice will do."""
    return -jnp.where(alive, jax.nn.logsumexp(links, axis=-1, where=right), 0).sum()


def clip_loss(
    tracking: dict[str, Float[Array, " T"]], detection: Float[Array, " T"], counts: Int[Array, " T"], config: LossConfig
) -> tuple[Array, dict[str, Array]]:
    """Equation 4, and its parts, from each frame's losses and its number of visible objects."""
    counts = jnp.maximum(counts, 1)
    parts = {name: config.tracking_weight * term.sum() / counts.sum() for name, term in tracking.items()}
    parts["detection"] = config.detection_weight * (detection / counts).mean()
    return jnp.stack(list(parts.values())).sum(), parts


def _entry_losses(logits: Array, boxes: Array, rows: Array, labels: Labels, config: LossConfig) -> tuple[Array, Array]:
    """Each entry's objectness loss and box loss."""
    matched, hit = rows != NOTHING, found(rows, boxes, labels, config.least_iou) != NOTHING
    target = hit[..., None] & (labels.classes[rows][..., None] == jnp.arange(logits.shape[-1]))
    objectness = config.class_weight * focal_loss(logits, target, config.focal_alpha).sum(axis=-1)
    # Masked before as well as after, so that nothing in a padding row can reach a gradient.
    target_boxes = jnp.where(matched[..., None], labels.boxes[rows], 0.5)
    return objectness, jnp.where(matched, box_cost(boxes, target_boxes, config), 0)
