"""A track's long-term memory: straight lines fitted to its sightings, each forgetting at its own pace.

They run on seconds, not frames, so one model serves every frame rate, and they cost the same for any length of past.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax.numpy as jnp
import numpy as np
from flax import struct

if TYPE_CHECKING:
    from jaxtyping import Array, Float

# The last three count only clear sightings, and so stand still through a crossing: they hold who went into it.
SECONDS = np.array([0.15, 0.5, 2.0, 0.3, 1.2, 6.0], np.float32)
_CLEAR_ONLY = np.arange(len(SECONDS)) >= 3
QUICK, CLEAR_QUICK, CLEAR_MIDDLE, CLEAR_SLOW = 1, 3, 4, 5

_LONGEST_FADE = 0.5  # seconds: a gap is no reason to forget what came before it
_TIME_NOISE = 1e-6  # square seconds; it makes the slope of a single sighting 0


@struct.dataclass
class Trends:
    """Exponentially weighted least squares of C channels against time, at S time scales (West, 1979)."""

    weight: Float[Array, "N S"]
    lag: Float[Array, "N S"]  # seconds from the sightings' mean time to the last of them
    time_variance: Float[Array, "N S"]
    mean: Float[Array, "N S C"]
    covariance: Float[Array, "N S C"]  # with time
    variance: Float[Array, "N S C"]

    @classmethod
    def start(cls, values: Float[Array, "N C"], clarity: Float[Array, " N"]) -> Trends:
        """From a first sighting."""
        weight = _weight(clarity)
        mean = jnp.broadcast_to(values[:, None], (*weight.shape, values.shape[1]))
        return cls(weight, 0 * weight, 0 * weight, mean, 0 * mean, 0 * mean)

    def add(self, values: Float[Array, "N C"], clarity: Float[Array, " N"], gap: Float[Array, " N"]) -> Trends:
        """With a sighting `gap` seconds after the last. `clarity`, in (0, 1], is how sure and unobstructed it is."""
        new = _weight(clarity)
        weight = self.weight * jnp.exp(-jnp.minimum(gap, _LONGEST_FADE)[:, None] * new / SECONDS) + new
        share, later = new / weight, self.lag + gap[:, None]
        a, change = share[..., None], values[:, None] - self.mean
        return Trends(
            weight=weight,
            lag=(1 - share) * later,
            time_variance=(1 - share) * (self.time_variance + share * later**2),
            mean=self.mean + a * change,
            covariance=(1 - a) * (self.covariance + a * change * later[..., None]),
            variance=(1 - a) * (self.variance + a * change**2),
        )

    @property
    def slope(self) -> Float[Array, "N S C"]:
        """Change a second."""
        return self.covariance / (self.time_variance + _TIME_NOISE)[..., None]

    @property
    def scatter(self) -> Float[Array, "N S C"]:
        """The standard deviation of the sightings about the line."""
        return jnp.sqrt(jnp.maximum(self.variance - self.slope * self.covariance, 0))


def _weight(clarity: Array) -> Array:
    return jnp.where(_CLEAR_ONLY, clarity[:, None], 1)
