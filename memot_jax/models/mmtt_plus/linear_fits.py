"""A track's long-term memory: straight lines fitted to its observations, at several time scales.

The fits run on seconds, not frames, so one model serves every frame rate. Their cost does not grow with a track's age.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax.numpy as jnp
import numpy as np
from flax import struct

if TYPE_CHECKING:
    from jaxtyping import Array, Float

# The time constant, in seconds, with which each of the S fits forgets. The first three count all observations alike.
# The last three use the observation weights, so they barely move during an occlusion, and remember who went into it.
TIME_SCALES = np.array([0.15, 0.5, 2.0, 0.3, 1.2, 6.0], np.float32)
FAST, MEDIUM, SLOW, WEIGHTED_FAST, WEIGHTED_MEDIUM, WEIGHTED_SLOW = range(len(TIME_SCALES))
_IS_WEIGHTED = np.arange(len(TIME_SCALES)) >= WEIGHTED_FAST

_MAX_DECAY_SECONDS = 0.5  # a longer gap decays a fit no further, so that a lost track keeps its past
_TIME_VARIANCE_FLOOR = 1e-6  # in square seconds; it makes the slope of a single observation 0


@struct.dataclass
class LinearFits:
    """Exponentially weighted least squares of C channels against time, online, at S time scales (West, 1979)."""

    weight: Float[Array, "N S"]  # the observations' total weight
    lag: Float[Array, "N S"]  # seconds from the observations' mean time to the last observation
    time_variance: Float[Array, "N S"]
    mean: Float[Array, "N S C"]
    covariance: Float[Array, "N S C"]  # of each channel with time
    variance: Float[Array, "N S C"]

    @classmethod
    def start(cls, values: Float[Array, "N C"], observation_weight: Float[Array, " N"]) -> LinearFits:
        """Returns the fits of each track's first observation."""
        weight = _weight_in_each_fit(observation_weight)
        mean = jnp.broadcast_to(values[:, None], (*weight.shape, values.shape[1]))
        return cls(
            weight=weight,
            lag=jnp.zeros_like(weight),
            time_variance=jnp.zeros_like(weight),
            mean=mean,
            covariance=jnp.zeros_like(mean),
            variance=jnp.zeros_like(mean),
        )

    def add(
        self, values: Float[Array, "N C"], observation_weight: Float[Array, " N"], gap: Float[Array, " N"]
    ) -> LinearFits:
        """Returns the fits with one more observation for each track.

        Args:
            values: the observed channels.
            observation_weight: above 0, and about 1 for a confident match with an unoccluded detection.
            gap: the seconds since each track's previous observation.
        """
        new_weight = _weight_in_each_fit(observation_weight)
        decay = jnp.exp(-jnp.minimum(gap, _MAX_DECAY_SECONDS)[:, None] * new_weight / TIME_SCALES)
        weight = self.weight * decay + new_weight
        rate = new_weight / weight
        channel_rate = rate[..., None]
        time_deviation = self.lag + gap[:, None]
        deviation = values[:, None] - self.mean
        return LinearFits(
            weight=weight,
            lag=(1 - rate) * time_deviation,
            time_variance=(1 - rate) * (self.time_variance + rate * time_deviation**2),
            mean=self.mean + channel_rate * deviation,
            covariance=(1 - channel_rate) * (self.covariance + channel_rate * deviation * time_deviation[..., None]),
            variance=(1 - channel_rate) * (self.variance + channel_rate * deviation**2),
        )

    @property
    def slope(self) -> Float[Array, "N S C"]:
        """Each channel's change per second."""
        return self.covariance / (self.time_variance + _TIME_VARIANCE_FLOOR)[..., None]

    @property
    def residual_std(self) -> Float[Array, "N S C"]:
        """The standard deviation of the observations about the line."""
        return jnp.sqrt(jnp.maximum(self.variance - self.slope * self.covariance, 0))


def _weight_in_each_fit(observation_weight: Float[Array, " N"]) -> Float[Array, "N S"]:
    return jnp.where(_IS_WEIGHTED, observation_weight[:, None], 1)
