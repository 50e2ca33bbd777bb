"""Transformer parts. All are post-norm, as in DETR, and take any leading axes."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING

import flax.linen as nn
import jax.numpy as jnp
from jax.nn.initializers import Initializer

from memot_jax.ops.products import matmul

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float


class Dense(nn.Module):
    """A linear layer, at its kernel's precision."""

    features: int
    use_bias: bool = True
    kernel_init: Initializer = nn.initializers.xavier_uniform()
    bias_init: Initializer = nn.initializers.zeros

    @nn.compact
    def __call__(self, *parts: Float[Array, "*B _C"]) -> Float[Array, "*B F"]:
        """Several inputs are joined. That is done as rows: a reshape after it would not vectorise on a CPU."""
        x = jnp.concatenate([part.reshape(-1, part.shape[-1]) for part in parts], axis=1)
        y = matmul(x, self.param("kernel", self.kernel_init, (x.shape[1], self.features)))
        y = y + self.param("bias", self.bias_init, (self.features,)) if self.use_bias else y
        return y.reshape(*parts[0].shape[:-1], self.features)


ZeroDense = functools.partial(Dense, kernel_init=nn.initializers.zeros)
Head = functools.partial(Dense, kernel_init=nn.initializers.lecun_normal())
LayerNorm = functools.partial(nn.LayerNorm, epsilon=1e-5, use_fast_variance=False)
# Starts at probability 0.01, so that the background does not swamp the first steps (Lin et al., 2017).
ScoreHead = functools.partial(Head, bias_init=nn.initializers.constant(-math.log(99)))


class Attention(nn.Module):
    """Multi-head attention. A query with no key to attend to gives zero, and no gradient."""

    heads: int

    @nn.compact
    def __call__(
        self,
        query: Float[Array, "*B Q D"],
        key: Float[Array, "*B K D"],
        value: Float[Array, "*B K D"],
        mask: Bool[Array, "*B K"] | None = None,
        relations: Float[Array, "*B Q K R"] | None = None,
    ) -> Float[Array, "*B Q D"]:
        """`relations` describe each pair: they bias its weight, and join its value (Shaw et al., 2018)."""
        dim = query.shape[-1]

        def project(x: Array, name: str) -> Array:
            return Dense(dim, name=name)(x).reshape(*x.shape[:-1], self.heads, dim // self.heads)

        scaled = project(query, "query") / math.sqrt(dim // self.heads)
        logits = jnp.einsum("...qhd,...khd->...hqk", scaled, project(key, "key"))
        if relations is not None:
            logits += jnp.moveaxis(Dense(self.heads, use_bias=False, name="relation_bias")(relations), -1, -3)
        if mask is not None:
            logits = jnp.where(mask[..., None, None, :], logits, jnp.finfo(logits.dtype).min)
        weights = nn.softmax(logits)
        self.sow("intermediates", "weights", weights)
        mixed = jnp.einsum("...hqk,...khd->...qhd", weights, project(value, "value")).reshape(query.shape)
        if relations is not None:
            related = jnp.einsum("...hqk,...qkr->...qhr", weights, relations)
            mixed = jnp.concatenate([mixed, related.reshape(*query.shape[:-1], -1)], axis=-1)
        out = Dense(dim, name="out")(mixed)
        return out if mask is None else jnp.where(mask.any(axis=-1)[..., None, None], out, 0)


class FeedForward(nn.Module):
    """Two linear layers, with the residual connection and the normalisation."""

    hidden: int

    @nn.compact
    def __call__(self, x: Float[Array, "*B D"]) -> Float[Array, "*B D"]:
        y = Dense(x.shape[-1], name="down")(nn.relu(Dense(self.hidden, name="up")(x)))
        return LayerNorm(name="norm")(x + y)


class TransformerLayer(nn.Module):
    """An encoder layer or, given a `memory`, a decoder layer. Positions join the queries and keys alone."""

    heads: int
    hidden: int

    @nn.compact
    def __call__(
        self,
        x: Float[Array, "*B Q D"],
        mask: Bool[Array, "*B Q"] | None = None,
        position: Float[Array, "*B Q D"] | float = 0.0,
        memory: Float[Array, "*B K D"] | None = None,
        memory_mask: Bool[Array, "*B K"] | None = None,
        memory_position: Float[Array, "*B K D"] | float = 0.0,
    ) -> Float[Array, "*B Q D"]:
        placed = x + position
        x = LayerNorm(name="attention_norm")(x + Attention(self.heads, name="attention")(placed, placed, x, mask))
        if memory is not None:
            read = Attention(self.heads, name="reading")(x + position, memory + memory_position, memory, memory_mask)
            x = LayerNorm(name="reading_norm")(x + read)
        return FeedForward(self.hidden, name="feed_forward")(x)


class BoxHead(nn.Module):
    """DETR's three-layer box regressor. It starts at zero, which leaves the reference where it is."""

    size_bias: float = 0.0  # where width and height start instead, for a reference that has no size

    @nn.compact
    def __call__(self, x: Float[Array, "*B D"]) -> Float[Array, "*B 4"]:
        for layer in range(2):
            x = nn.relu(Dense(x.shape[-1], name=f"layer{layer}")(x))
        bias = nn.initializers.constant(jnp.array([0, 0, self.size_bias, self.size_bias]))
        return ZeroDense(4, bias_init=bias, name="layer2")(x)


def sine_encoding(positions: Float[Array, "*B C"], dim: int) -> Float[Array, "*B dim"]:
    """DETR's encoding of C coordinates in 0..1: for each in turn, sines and cosines interleaved."""
    pairs = dim // positions.shape[-1] // 2
    angles = 2 * math.pi * positions[..., None] / 10_000 ** (jnp.arange(pairs) / pairs)
    return jnp.stack([jnp.sin(angles), jnp.cos(angles)], axis=-1).reshape(*positions.shape[:-1], dim)
