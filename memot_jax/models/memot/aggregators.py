"""The memory encoder by name: the paper's, and the simpler ones that it is compared with (tables 5 and 6)."""

from __future__ import annotations

from typing import TYPE_CHECKING

import flax.linen as nn
import jax.numpy as jnp

from memot_jax.models.memot.encoder import MemoryEncoder, Recall

if TYPE_CHECKING:
    from jaxtyping import Array

    from memot_jax.models.memory import Memory
    from memot_jax.models.memot.config import MeMOTConfig


class Mean(nn.Module):
    """The mean of a track's seen states."""

    config: MeMOTConfig

    def __call__(self, memory: Memory, dmat: Array) -> tuple[Array, Array]:
        return memory.states.sum(axis=1) / jnp.maximum(memory.seen.sum(axis=1, keepdims=True), 1), dmat


class Max(nn.Module):
    """Each channel's largest value among them."""

    config: MeMOTConfig

    def __call__(self, memory: Memory, dmat: Array) -> tuple[Array, Array]:
        largest = memory.states.max(axis=1, where=memory.seen[..., None], initial=-1e9)
        return jnp.where(memory.alive[:, None], largest, 0), dmat


class Single(nn.Module):
    """The latest state attends over all of them."""

    config: MeMOTConfig

    @nn.compact
    def __call__(self, memory: Memory, dmat: Array) -> tuple[Array, Array]:
        return Recall(self.config, name="long")(memory.latest(), memory), dmat


class LongAfterShort(nn.Module):
    """The short-term token is the long-term query."""

    config: MeMOTConfig

    @nn.compact
    def __call__(self, memory: Memory, dmat: Array) -> tuple[Array, Array]:
        short = Recall(self.config, name="short")(memory.latest(), memory.recent(self.config.short_term))
        return Recall(self.config, name="long")(short, memory), dmat


AGGREGATORS = {"fused": MemoryEncoder, "mean": Mean, "max": Max, "single": Single, "long_after_short": LongAfterShort}
