"""From gradients to updates, at a learning rate of 1."""

import optax
from flax import traverse_util

from memot_jax.models.protocol import Model, Params
from memot_jax.training.config import TrainConfig

_ADAMW_RMS = 0.2  # the typical size of AdamW's updates; Muon's are scaled to it, so that one rate suits both


def build_optimizer(model: Model, config: TrainConfig) -> optax.GradientTransformation:
    """Clip the gradient, precondition it, and give each parameter its share of the rate."""
    clip, decay = optax.clip_by_global_norm(config.clip_norm), config.weight_decay
    if config.optimizer == "muon":
        muon = optax.contrib.muon(1.0, weight_decay=decay, adam_weight_decay=decay, consistent_rms=_ADAMW_RMS)
        descent = optax.chain(clip, muon)
    else:
        # On one long vector, so that the update is a few kernels rather than a few for every parameter.
        descent = optax.flatten(optax.chain(clip, optax.adamw(1.0, weight_decay=decay)))

    def share(updates: Params, _: Params | None) -> Params:
        flat = traverse_util.flatten_dict(updates)
        return dict(traverse_util.unflatten_dict({path: model.learning_rate_scale(path) * flat[path] for path in flat}))

    return optax.chain(descent, optax.stateless(share))
