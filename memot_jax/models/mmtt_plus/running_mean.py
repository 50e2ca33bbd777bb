"""Means that forget over a few seconds, for the statistics of a video."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any

import jax.numpy as jnp
from flax import struct

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float

_MEAN_SECONDS = 4.0  # the time constant of the running means
_MAX_DECAY_SECONDS = 1  # a longer pause decays them no further


@struct.dataclass
class RunningMean[Stats: tuple[Any, ...]]:
    """An exponentially decaying weighted mean of each field of a named tuple.

    The sums are packed into one array, as each array in the state adds XLA kernels.
    """

    sums: Float[Array, " 1+C"]  # the total weight, then the weighted sum of each field
    stats_type: Any = struct.field(pytree_node=False)

    @classmethod
    def empty(cls, stats_type: Any) -> RunningMean[Any]:
        """Returns a mean of no samples, for the fields of this `NamedTuple` class."""
        return cls(jnp.zeros(1 + len(stats_type._fields)), stats_type)

    def add(self, samples: Stats, weights: Array, elapsed: Float[Array, ""]) -> RunningMean[Stats]:
        """Returns the mean with one frame's samples added. A frame whose weights are all 0 changes nothing.

        Args:
            samples: an array for each field, all of one shape.
            weights: each sample's weight, in that shape.
            elapsed: the seconds since the previous frame.
        """
        weighted = jnp.stack([jnp.ones_like(weights, float), *samples], axis=-1) * weights[..., None]
        decay = jnp.exp(-jnp.minimum(elapsed, _MAX_DECAY_SECONDS) / _MEAN_SECONDS * (weights.sum() > 0))
        sums = decay * self.sums + weighted.reshape(-1, len(self.sums)).sum(axis=0)
        return dataclasses.replace(self, sums=sums)

    @property
    def weight(self) -> Float[Array, ""]:
        """The total weight of the samples, after their decay."""
        return self.sums[0]

    @property
    def has_samples(self) -> Bool[Array, ""]:
        """Whether anything has been added."""
        return self.weight > 0

    @property
    def mean(self) -> Stats:
        """The mean of each field, which is 0 before the first sample."""
        means: Stats = self.stats_type(*jnp.unstack(self.sums[1:] / (self.weight + 1e-9)))
        return means


def std(mean: Array, mean_square: Array) -> Array:
    """Returns the standard deviation, given the mean and the mean of the squares."""
    return jnp.sqrt(jnp.maximum(mean_square - mean**2, 0))
