"""The optimizer, which turns gradients into updates."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import optax
from flax import traverse_util

if TYPE_CHECKING:
    from memot_jax.models.protocol import Model, Params
    from memot_jax.training.config import TrainConfig

_ADAMW_RMS = 0.2  # the typical RMS of AdamW's updates; Muon's are scaled to it, so that one learning rate suits both


def build_optimizer(model: Model, config: TrainConfig) -> optax.GradientTransformationExtraArgs:
    """Returns gradient clipping, followed by AdamW or Muon and by the model's per-parameter learning rate scales.

    Its updates are for a learning rate of 1, which the train step multiplies by the scheduled rate. Its `update`
    takes the gradient's global L2 norm as the keyword `gradient_norm`.
    """
    clip = _clip_by_given_norm(config.clip_norm)
    weight_decay = config.weight_decay
    # Checkpoints store the optimizer's state by its position in these chains, so their nesting must not change.
    if config.optimizer == "muon":
        muon = optax.contrib.muon(
            1.0, weight_decay=weight_decay, adam_weight_decay=weight_decay, consistent_rms=_ADAMW_RMS
        )
        descent = optax.chain(clip, muon)
    else:
        # On one flat vector, the update is a few kernels in all, rather than a few for every parameter.
        descent = optax.flatten(optax.chain(clip, optax.adamw(1.0, weight_decay=weight_decay)))

    def scale_per_parameter(updates: Params, _params: Params | None) -> Params:
        flat_updates = traverse_util.flatten_dict(updates)
        scaled = {path: model.learning_rate_scale(path) * update for path, update in flat_updates.items()}
        return dict(traverse_util.unflatten_dict(scaled))

    return optax.chain(descent, optax.stateless(scale_per_parameter))


def _clip_by_given_norm(max_norm: float) -> optax.GradientTransformationExtraArgs:
    """Returns `optax.clip_by_global_norm`, except that it reuses the norm that the train step computes for its log."""

    def update(grads: Any, state: optax.OptState, _params: Any = None, *, gradient_norm: jax.Array) -> Any:
        def clip(grad: jax.Array) -> jax.Array:
            return jnp.where(gradient_norm < max_norm, grad, grad / gradient_norm * max_norm)

        return jax.tree.map(clip, grads), state

    return optax.GradientTransformationExtraArgs(optax.init_empty_state, update)
