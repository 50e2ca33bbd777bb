"""MMTT+'s output heads, which run after the matching."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import flax.linen as nn
import jax.numpy as jnp

from memot_jax.models.layers import Dense, ZeroDense
from memot_jax.models.mmtt_plus.graph import Graph, sum_over_links

if TYPE_CHECKING:
    from jaxtyping import Array, Float, Int

    from memot_jax.models.mmtt_plus.config import MMTTPlusConfig
    from memot_jax.models.mmtt_plus.decoder import LinkScores

_MAX_ATTENTION_LOGIT = 10  # keeps the exponential finite
_SMOOTHING_BIAS = -2  # an untrained network moves a detection 12% of the way to the forecast
_CORRECTION_GAIN = 0.05  # the free correction is meant to be a few percent of the box's size


class TrackPredictions(NamedTuple):
    """The network's outputs after the matching."""

    offsets: Float[Array, "N 4"]  # the box to report
    quality_logits: Float[Array, " N"]  # of that box's expected IoU with its object
    survival_logits: Float[Array, " N"]  # that it is the main track of an object that is here, or will be back


class _HeadOutputs(NamedTuple):
    """The columns of the last layer, in order."""

    camera_gain: Float[Array, "N 4"]  # how much of the camera's shift to add to the forecast
    smoothing_logits: Float[Array, "N 4"]  # how far to move a matched detection towards the forecast
    correction: Float[Array, "N 4"]  # added to the box, matched or not
    quality_logits: Float[Array, "N 1"]
    survival_logits: Float[Array, "N 1"]


_HEAD_WIDTH = 14
_HEAD_SPLITS = (4, 8, 12, 13)  # where each field of `_HeadOutputs` after the first begins


class OutputHeads(nn.Module):
    """Predicts, given the matching, where each track's object is, whether to report it, and whether to keep it."""

    config: MMTTPlusConfig

    @nn.compact
    def __call__(self, graph: Graph, scores: LinkScores, choice: Int[Array, " N"]) -> TrackPredictions:
        dim = 2 * self.config.pair_dim
        links = scores.link_embeddings
        matched = (choice >= 0)[:, None]
        chosen = graph.chosen_links(choice)[..., None]
        rejected = graph.paired[..., None] & ~chosen

        # The links that a track did not take tell whether it is occluded, or duplicates another track.
        attention_logits = jnp.clip(Dense(1, name="attention")(links), -_MAX_ATTENTION_LOGIT, _MAX_ATTENTION_LOGIT)
        attention = jnp.exp(attention_logits) * rejected
        context = sum_over_links(attention * links) / (1 + sum_over_links(attention))

        inputs = jnp.concatenate([scores.tracks.embeddings, sum_over_links(chosen * links), context, matched], axis=1)
        hidden = nn.relu(Dense(dim, name="input")(inputs))
        hidden = nn.relu(Dense(dim, name="hidden")(hidden))
        outputs = _HeadOutputs(*jnp.split(ZeroDense(_HEAD_WIDTH, name="output")(hidden), _HEAD_SPLITS, axis=1))

        expected = scores.tracks.forecast + outputs.camera_gain * scores.camera_shift
        detected = sum_over_links(chosen * graph.offsets)
        smoothing = nn.sigmoid(outputs.smoothing_logits + _SMOOTHING_BIAS)
        box = jnp.where(matched, detected + smoothing * (expected - detected), expected)
        return TrackPredictions(
            offsets=box + _CORRECTION_GAIN * outputs.correction,
            quality_logits=outputs.quality_logits[:, 0],
            survival_logits=outputs.survival_logits[:, 0],
        )
