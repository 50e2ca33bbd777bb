"""The memory encoders by name: the paper's, and the simpler ones that it is compared with (tables 5 and 6).

Each takes a memory and its tracks' DMATs, as `MemoryEncoder` does. The simpler ones return the DMATs unchanged.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import flax.linen as nn
import jax.numpy as jnp

from memot_jax.models.memot.encoder import EncodedMemory, MemoryEncoder, TemporalAttention

if TYPE_CHECKING:
    from jaxtyping import Array, Float

    from memot_jax.models.memory import Memory
    from memot_jax.models.memot.config import MeMOTConfig

_BELOW_ANY_STATE = -1e9  # the start of a maximum over no states


class MeanPooling(nn.Module):
    """Averages a track's states over the frames in which it was seen."""

    config: MeMOTConfig

    def __call__(self, memory: Memory, dmat: Float[Array, "N D"]) -> EncodedMemory:
        num_seen = jnp.maximum(memory.seen.sum(axis=1, keepdims=True), 1)
        return EncodedMemory(memory.states.sum(axis=1) / num_seen, dmat)


class MaxPooling(nn.Module):
    """Takes each channel's maximum over the frames in which a track was seen."""

    config: MeMOTConfig

    def __call__(self, memory: Memory, dmat: Float[Array, "N D"]) -> EncodedMemory:
        maximum = memory.states.max(axis=1, where=memory.seen[..., None], initial=_BELOW_ANY_STATE)
        return EncodedMemory(jnp.where(memory.alive[:, None], maximum, 0), dmat)


class SingleBranch(nn.Module):
    """Attends from a track's latest state over its long-term window, with no short-term branch."""

    config: MeMOTConfig

    @nn.compact
    def __call__(self, memory: Memory, dmat: Float[Array, "N D"]) -> EncodedMemory:
        long_term = TemporalAttention(self.config, name="long")(memory.latest(), memory)
        return EncodedMemory(long_term, dmat)


class LongAfterShort(nn.Module):
    """Runs the two branches in sequence: the short-term token is the query of the long-term branch."""

    config: MeMOTConfig

    @nn.compact
    def __call__(self, memory: Memory, dmat: Float[Array, "N D"]) -> EncodedMemory:
        recent = memory.recent(self.config.short_term)
        short_term = TemporalAttention(self.config, name="short")(memory.latest(), recent)
        long_term = TemporalAttention(self.config, name="long")(short_term, memory)
        return EncodedMemory(long_term, dmat)


AGGREGATORS = {
    "fused": MemoryEncoder,
    "mean": MeanPooling,
    "max": MaxPooling,
    "single": SingleBranch,
    "long_after_short": LongAfterShort,
}
