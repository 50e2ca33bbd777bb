"""Transformer building blocks. All are post-norm, as in DETR, and accept any leading axes."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.nn.initializers import Initializer

from memot_jax.ops.products import matmul

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float

TORCH_NORM_EPSILON = 1e-5  # PyTorch's default, which the imported weights were trained with
# Scores start at probability 0.01, so that the background does not dominate the first steps (Lin et al., 2017).
_PRIOR_LOGIT = -math.log(99)
_SINE_TEMPERATURE = 10_000  # DETR's value


class Dense(nn.Module):
    """A linear layer that runs at its kernel's precision."""

    features: int
    use_bias: bool = True
    kernel_init: Initializer = nn.initializers.xavier_uniform()
    bias_init: Initializer = nn.initializers.zeros

    @nn.compact
    def __call__(self, *inputs: Float[Array, "*B _C"]) -> Float[Array, "*B F"]:
        """Applies the layer to the inputs, concatenated along their last axis."""
        # The inputs are flattened first, because a reshape after the concatenation would not vectorize on a CPU.
        rows = jnp.concatenate([x.reshape(-1, x.shape[-1]) for x in inputs], axis=1)
        kernel = self.param("kernel", self.kernel_init, (rows.shape[1], self.features))
        output = matmul(rows, kernel)
        if self.use_bias:
            output += self.param("bias", self.bias_init, (self.features,))
        return output.reshape(*inputs[0].shape[:-1], self.features)


ZeroDense = functools.partial(Dense, kernel_init=nn.initializers.zeros)
LinearHead = functools.partial(Dense, kernel_init=nn.initializers.lecun_normal())
ScoreHead = functools.partial(LinearHead, bias_init=nn.initializers.constant(_PRIOR_LOGIT))
LayerNorm = functools.partial(nn.LayerNorm, epsilon=TORCH_NORM_EPSILON, use_fast_variance=False)


class Attention(nn.Module):
    """Multi-head attention. If every key is masked, the output is zero and passes no gradient."""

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
        """Attends from each query to the keys, and sows the attention weights as "weights".

        Args:
            query: the queries, before their projection.
            key: the keys, likewise.
            value: the values, likewise.
            mask: False for the keys to ignore.
            relations: features of each (query, key) pair. They bias the pair's logit and are appended to its value, as
                relative positions are in Shaw et al. (2018).
        """
        dim = query.shape[-1]
        head_dim = dim // self.heads

        def project(x: Array, name: str) -> Array:
            return Dense(dim, name=name)(x).reshape(*x.shape[:-1], self.heads, head_dim)

        scaled_query = project(query, "query") / math.sqrt(head_dim)
        logits = jnp.einsum("...qhd,...khd->...hqk", scaled_query, project(key, "key"))
        if relations is not None:
            relation_bias = Dense(self.heads, use_bias=False, name="relation_bias")(relations)
            logits += jnp.moveaxis(relation_bias, -1, -3)
        if mask is not None:
            logits = jnp.where(mask[..., None, None, :], logits, jnp.finfo(logits.dtype).min)
        weights = nn.softmax(logits)
        self.sow("intermediates", "weights", weights)

        attended = jnp.einsum("...hqk,...khd->...qhd", weights, project(value, "value")).reshape(query.shape)
        if relations is not None:
            attended_relations = jnp.einsum("...hqk,...qkr->...qhr", weights, relations)
            attended = jnp.concatenate([attended, attended_relations.reshape(*query.shape[:-1], -1)], axis=-1)
        output = Dense(dim, name="out")(attended)
        if mask is None:
            return output
        has_keys = mask.any(axis=-1)
        return jnp.where(has_keys[..., None, None], output, 0)


class FeedForward(nn.Module):
    """A two-layer MLP, followed by the residual connection and the layer norm."""

    hidden: int

    @nn.compact
    def __call__(self, x: Float[Array, "*B D"]) -> Float[Array, "*B D"]:
        hidden = nn.relu(Dense(self.hidden, name="up")(x))
        update = Dense(x.shape[-1], name="down")(hidden)
        return LayerNorm(name="norm")(x + update)


class TransformerLayer(nn.Module):
    """DETR's encoder layer or, when it is given a `memory`, its decoder layer."""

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
        """Applies self-attention, cross-attention to `memory` if there is one, and the feed-forward block.

        Args:
            x: the tokens to update.
            mask: False for padding tokens.
            position: their position embeddings, which are added to queries and keys but not to values.
            memory: the tokens to cross-attend to, such as an encoder's output.
            memory_mask: False for padding in `memory`.
            memory_position: the position embeddings of `memory`.
        """
        with_position = x + position
        x += Attention(self.heads, name="attention")(with_position, with_position, x, mask)
        x = LayerNorm(name="attention_norm")(x)
        if memory is not None:
            cross_attention = Attention(self.heads, name="reading")
            x += cross_attention(x + position, memory + memory_position, memory, memory_mask)
            x = LayerNorm(name="reading_norm")(x)
        return FeedForward(self.hidden, name="feed_forward")(x)


class BoxHead(nn.Module):
    """DETR's three-layer box regressor. Its output starts at zero, which leaves the reference box unchanged."""

    size_bias: float = 0.0  # the initial output for width and height, for a reference that is only a point

    @nn.compact
    def __call__(self, x: Float[Array, "*B D"]) -> Float[Array, "*B 4"]:
        dim = x.shape[-1]
        x = nn.relu(Dense(dim, name="layer0")(x))
        x = nn.relu(Dense(dim, name="layer1")(x))
        bias_init = nn.initializers.constant(jnp.array([0, 0, self.size_bias, self.size_bias]))
        return ZeroDense(4, bias_init=bias_init, name="layer2")(x)


def l2_normalize(features: Float[Array, "*B F"], epsilon: float = 1e-30) -> Float[Array, "*B F"]:
    """Scales each row to unit L2 norm. All-zero rows stay zero. `epsilon` is added to the squared norm."""
    return features * jax.lax.rsqrt((features**2).sum(axis=-1, keepdims=True) + epsilon)


def sine_encoding(positions: Float[Array, "*B C"], dim: int) -> Float[Array, "*B dim"]:
    """Returns DETR's position encoding of C normalized coordinates.

    Each coordinate in turn gets `dim / C` channels, in which sines and cosines alternate.
    """
    num_frequencies = dim // positions.shape[-1] // 2
    wavelengths = _SINE_TEMPERATURE ** (jnp.arange(num_frequencies) / num_frequencies)
    angles = 2 * math.pi * positions[..., None] / wavelengths
    return jnp.stack([jnp.sin(angles), jnp.cos(angles)], axis=-1).reshape(*positions.shape[:-1], dim)
