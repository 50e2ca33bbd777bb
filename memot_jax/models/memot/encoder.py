"""Memory encoding: each track's history becomes one embedding (section 3.4, figure 3)."""

from __future__ import annotations

from typing import TYPE_CHECKING

import flax.linen as nn
import jax.numpy as jnp

from memot_jax.models.layers import Attention, FeedForward, LayerNorm

if TYPE_CHECKING:
    from jaxtyping import Array, Float

    from memot_jax.models.memory import Memory
    from memot_jax.models.memot.config import MeMOTConfig


class Recall(nn.Module):
    """One query for each track attends over that track's past states."""

    config: MeMOTConfig

    @nn.compact
    def __call__(self, query: Float[Array, "N D"], memory: Memory) -> Float[Array, "N D"]:
        states, seen = memory.states, memory.seen
        # From zero, so that ages beyond the longest training clip are neutral.
        keys = states + self.param("age", nn.initializers.zeros, states.shape[1:])
        x = query[:, None]
        for layer in range(self.config.memory_encoder_layers):
            x += Attention(self.config.detector.heads, name=f"attention{layer}")(x, keys, states, seen)
            x = LayerNorm(name=f"norm{layer}")(x)
        return x[:, 0]


class Fusion(nn.Module):
    """Self-attention between a track's short-term and long-term tokens."""

    config: MeMOTConfig

    @nn.compact
    def __call__(self, x: Float[Array, "N 2 D"]) -> Float[Array, "N 2 D"]:
        sizes = self.config.detector
        for layer in range(self.config.memory_encoder_layers):
            x = LayerNorm(name=f"norm{layer}")(x + Attention(sizes.heads, name=f"attention{layer}")(x, x, x))
            x = FeedForward(sizes.hidden, name=f"feed_forward{layer}")(x)
        return x


class MemoryEncoder(nn.Module):
    """The memory aggregator. Tracks do not see each other here."""

    config: MeMOTConfig

    @nn.compact
    def __call__(self, memory: Memory, dmat: Float[Array, "N D"]) -> tuple[Float[Array, "N D"], Float[Array, "N D"]]:
        """The track embeddings, and the dynamic memory aggregation tokens (DMAT) for the next frame."""
        c, short_query = self.config, memory.latest()
        long_query = dmat if c.long_query == "token" else short_query
        if c.short_query == "token":
            short_query = jnp.broadcast_to(self.param("token", nn.initializers.normal(1.0), dmat.shape[1:]), dmat.shape)
        short = Recall(c, name="short")(short_query, memory.recent(c.short_term))
        long = Recall(c, name="long")(long_query, memory)
        fused = Fusion(c, name="fusion")(jnp.stack([short, long], axis=1))
        return fused[:, 0], fused[:, 1] if c.update_dmat else dmat
