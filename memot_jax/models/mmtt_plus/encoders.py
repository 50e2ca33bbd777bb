"""MMTT+'s encoders of tracks, detections and appearance. Each is an MLP that sees one row of the graph at a time."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import flax.linen as nn
import jax.numpy as jnp
import numpy as np

from memot_jax.models.layers import Dense, ZeroDense
from memot_jax.models.mmtt_plus.features import displacement_axes
from memot_jax.models.mmtt_plus.graph import Graph, signed_log

if TYPE_CHECKING:
    from jaxtyping import Array, Float

    from memot_jax.models.mmtt_plus.config import MMTTPlusConfig

_BLEND_GAIN = 0.1  # dozens of displacements add up to the forecast, so each one's coefficient must move slowly
# The log of a forecast's scale, in box sizes: where it starts in training, and the range that keeps the loss finite.
_INITIAL_LOG_SCALE = -3
_LOG_SCALE_RANGE = (-7, 3)
_APPEARANCE_LOGIT_GAIN = 4  # logits span several times the range of an embedding's entries


class EncodedTracks(NamedTuple):
    """The Track Encoder's outputs."""

    embeddings: Float[Array, "N track_dim"]
    forecast: Float[Array, "N 4"]  # the box expected in this frame, as an offset
    scale: Float[Array, "N 4"]  # the forecast's uncertainty in each coordinate


class TrackEncoder(nn.Module):
    """Embeds each track, and forecasts its box as a learned blend of the displacements that its past suggests."""

    config: MMTTPlusConfig

    @nn.compact
    def __call__(self, graph: Graph) -> EncodedTracks:
        inputs = jnp.concatenate([signed_log(30 * graph.displacements), graph.track_features], axis=1)
        hidden = nn.relu(Dense(self.config.track_dim, name="input")(inputs))
        embeddings = hidden + nn.relu(Dense(self.config.track_dim, name="hidden")(hidden))

        outputs = ZeroDense(4 + graph.displacements.shape[1], name="forecast")(embeddings)
        log_scale, coefficients = jnp.split(outputs, [4], axis=1)
        sum_by_coordinate = np.eye(4, dtype=np.float32)[displacement_axes(self.config.history)]
        forecast = (_BLEND_GAIN * coefficients * graph.displacements) @ sum_by_coordinate
        scale = jnp.exp(jnp.clip(log_scale + _INITIAL_LOG_SCALE, *_LOG_SCALE_RANGE))
        return EncodedTracks(embeddings, forecast, scale)


class DetectionEncoder(nn.Module):
    """Embeds each detection's score, its place in the image, and its overlaps with the other detections."""

    dim: int

    @nn.compact
    def __call__(self, graph: Graph) -> Float[Array, "D dim"]:
        hidden = nn.relu(Dense(self.dim, name="input")(graph.detection_features))
        return Dense(self.dim, name="output")(hidden)


class AppearanceEncoder(nn.Module):
    """Weighs what the re-ID features say about each link. For a link that has none, its outputs are exactly zero."""

    dim: int

    @nn.compact
    def __call__(
        self, links: Float[Array, "N K P"], appearance_features: Float[Array, "N K _"]
    ) -> tuple[Float[Array, "N K P"], Float[Array, "N K"]]:
        """Returns what to add to each link's embedding, and to its logit."""
        hidden = nn.relu(Dense(self.dim, name="input")(links, appearance_features))
        hidden = nn.relu(Dense(self.dim, name="hidden")(hidden))
        is_known = appearance_features[..., :1]
        outputs = ZeroDense(links.shape[-1] + 1, name="output")(hidden) * is_known
        return outputs[..., 1:], _APPEARANCE_LOGIT_GAIN * outputs[..., 0]
