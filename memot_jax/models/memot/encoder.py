"""Memory encoding: each track's past states are aggregated into one embedding (section 3.4, figure 3).

A DMAT (dynamic memory aggregation token) is a track's query in the long-term branch. It is updated in every frame.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import flax.linen as nn
import jax.numpy as jnp

from memot_jax.models.layers import Attention, FeedForward, LayerNorm

if TYPE_CHECKING:
    from jaxtyping import Array, Float

    from memot_jax.models.memory import Memory
    from memot_jax.models.memot.config import MeMOTConfig


class EncodedMemory(NamedTuple):
    """A memory encoder's output for each slot."""

    embeddings: Float[Array, "N D"]  # the track's query in the memory decoder
    dmat: Float[Array, "N D"]  # its DMAT for the next frame


class TemporalAttention(nn.Module):
    """One branch of the encoder, in which one query for each track attends over that track's past states."""

    config: MeMOTConfig

    @nn.compact
    def __call__(self, query: Float[Array, "N D"], memory: Memory) -> Float[Array, "N D"]:
        # This starts at zero, so that it has no effect at ages beyond the longest training clip.
        age_embedding = self.param("age", nn.initializers.zeros, memory.states.shape[1:])
        keys = memory.states + age_embedding
        x = query[:, None]
        for layer in range(self.config.memory_encoder_layers):
            x += Attention(self.config.detector.heads, name=f"attention{layer}")(x, keys, memory.states, memory.seen)
            x = LayerNorm(name=f"norm{layer}")(x)
        return x[:, 0]


class Fusion(nn.Module):
    """Self-attention between a track's short-term token and its long-term token."""

    config: MeMOTConfig

    @nn.compact
    def __call__(self, short_term: Float[Array, "N D"], long_term: Float[Array, "N D"]) -> tuple[Array, Array]:
        """Returns the two tokens, updated."""
        sizes = self.config.detector
        x = jnp.stack([short_term, long_term], axis=1)
        for layer in range(self.config.memory_encoder_layers):
            x += Attention(sizes.heads, name=f"attention{layer}")(x, x, x)
            x = LayerNorm(name=f"norm{layer}")(x)
            x = FeedForward(sizes.hidden, name=f"feed_forward{layer}")(x)
        return x[:, 0], x[:, 1]


class MemoryEncoder(nn.Module):
    """The paper's memory aggregator: a short-term branch, a long-term branch and their fusion."""

    config: MeMOTConfig

    @nn.compact
    def __call__(self, memory: Memory, dmat: Float[Array, "N D"]) -> EncodedMemory:
        """Encodes each track on its own, from the long-term window of the memory and the track's current DMAT."""
        config = self.config
        latest = memory.latest()
        long_query = dmat if config.long_query == "token" else latest
        if config.short_query == "token":
            token = self.param("token", nn.initializers.normal(1.0), dmat.shape[1:])
            short_query = jnp.broadcast_to(token, dmat.shape)
        else:
            short_query = latest

        short_term = TemporalAttention(config, name="short")(short_query, memory.recent(config.short_term))
        long_term = TemporalAttention(config, name="long")(long_query, memory)
        embeddings, next_dmat = Fusion(config, name="fusion")(short_term, long_term)
        return EncodedMemory(embeddings, next_dmat if config.update_dmat else dmat)
