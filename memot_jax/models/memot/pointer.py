"""A track points at the proposal that continues it. The paper leaves that to attention, which needs far more data."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import flax.linen as nn
import jax.numpy as jnp

from memot_jax.models.layers import Dense, LayerNorm, ZeroDense
from memot_jax.ops import boxes as box_ops

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float

_FIRST_SHARPNESS = 10  # of the preference for overlap that it starts with


class Pointer(nn.Module):
    """Each track weighs the Q proposals and "none", and is drawn towards its choice. Proposals learn who chose them."""

    @nn.compact
    def __call__(
        self,
        x: Float[Array, "E D"],
        boxes: Float[Array, "E 4"],
        relations: Float[Array, "E E R"],
        alive: Bool[Array, " N"],
    ) -> tuple[Float[Array, "E D"], Float[Array, "E 4"], Float[Array, "N Q+1"]]:
        """The entries, the offsets that move their boxes, and the log of each track's weights."""
        q, dim = len(x) - len(alive), x.shape[1]
        proposals, tracks, own, other = x[:q], x[q:], boxes[q:, None], boxes[None, :q]
        likeness = ZeroDense(dim, name="query")(tracks) @ Dense(dim, name="key")(proposals).T / math.sqrt(dim)
        # Each track says what it looks for: one that is long hidden looks further.
        nearness = jnp.einsum("nr,nqr->nq", ZeroDense(relations.shape[2], name="search")(tracks), relations[q:, :q])
        logits = likeness + nearness + _FIRST_SHARPNESS * (box_ops.iou(own, other) - 0.5)
        links = nn.log_softmax(jnp.concatenate([logits, ZeroDense(1, name="none")(tracks)], axis=1))

        weights = jnp.exp(links[:, :q]) * alive[:, None]
        pull = jnp.einsum("nq,nqc->nc", weights, jnp.clip(box_ops.offsets(own, other), -4, 4))
        found, claims = weights.sum(axis=1, keepdims=True), weights.sum(axis=0)[:, None]
        crowded = weights @ claims - (weights**2).sum(axis=1, keepdims=True)  # by other tracks
        heard = Dense(dim, name="found")(weights @ proposals, jnp.arcsinh(20 * pull), 4 * found, 4 * crowded)
        told = Dense(dim, name="claimed")(weights.T @ tracks, 4 * claims)
        x = LayerNorm(name="norm")(x + jnp.concatenate([told, heard]))
        gain = nn.sigmoid(ZeroDense(4, name="gain")(x[q:]) + 1)
        return x, jnp.concatenate([jnp.zeros((q, 4)), gain * pull]), links
