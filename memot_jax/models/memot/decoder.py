"""Memory decoding: proposals and tracks become boxes, objectness and uniqueness (section 3.5)."""

from __future__ import annotations

from typing import TYPE_CHECKING

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import struct

from memot_jax.models.deformable_layers import DecoderLayer
from memot_jax.models.layers import BoxHead, Dense, Head, ScoreHead, sine_encoding
from memot_jax.models.memot.pointer import Pointer
from memot_jax.ops import boxes as box_ops

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float

    from memot_jax.models.deformable_detr import Hypotheses
    from memot_jax.models.memot.config import MeMOTConfig

_RELATION_DIM = 16


@struct.dataclass
class TrackQueries:
    """The tracks, as the decoder takes them."""

    embeddings: Float[Array, "N D"]
    boxes: Float[Array, "N 4"]  # where each was last seen
    unseen: Float[Array, " N"]  # frames since then
    alive: Bool[Array, " N"]


@struct.dataclass
class Predictions:
    """The heads' outputs after each layer, for E entries: the proposals, then the memory's slots."""

    objectness: Float[Array, "layers E C"]  # logits, one for each class
    uniqueness: Float[Array, "layers E"]  # logits; only those of proposals are read
    boxes: Float[Array, "layers E 4"]
    links: Float[Array, "layers N Q+1"] | None = None  # the pointer's


class MemoryDecoder(nn.Module):
    """A deformable decoder over both kinds of query. Each layer moves the box that the last one gave."""

    config: MeMOTConfig

    @nn.compact
    def __call__(self, hypotheses: Hypotheses, tracks: TrackQueries) -> tuple[Float[Array, "E D"], Predictions]:
        """The output embeddings, which are what the memory stores, and the predictions."""
        sizes = self.config.detector
        x = jnp.concatenate([hypotheses.embeddings, tracks.embeddings])
        boxes = jnp.concatenate([hypotheses.boxes[-1], tracks.boxes])
        mask = jnp.concatenate([jnp.ones(len(hypotheses.embeddings), bool), tracks.alive])
        roles = _roles(hypotheses, tracks)
        x += Dense(sizes.dim, name="role")(roles)

        place = Dense(sizes.dim, name="position")
        relate = Relations(name="relations")
        objectness = ScoreHead(len(self.config.classes), name="objectness_head")
        uniqueness = Head(1, name="uniqueness_head") if self.config.confidence == "dual" else _always_unique
        layers = []
        for layer in range(self.config.memory_decoder_layers):
            reference = jax.lax.stop_gradient(boxes.at[:, 2:].set(jnp.clip(boxes[:, 2:], 1e-3, 4)))
            relations, pull, links = relate(reference, roles), jnp.zeros(()), None
            if self.config.pointer:
                x, pull, links = Pointer(name=f"pointer{layer}")(x, reference, relations, tracks.alive)
            x = DecoderLayer(sizes.heads, sizes.points, sizes.hidden, name=f"layer{layer}")(
                x, place(sine_encoding(reference, sizes.dim)), reference, hypotheses.pyramid, mask, relations
            )
            boxes = box_ops.apply_offsets(reference, pull + BoxHead(name=f"box_head{layer}")(x))
            layers.append(Predictions(objectness(x), uniqueness(x)[:, 0], boxes, links))
        return x, jax.tree.map(lambda *parts: jnp.stack(parts), *layers)


class Relations(nn.Module):
    """How each entry lies from each other one.

    Uniqueness asks whether a track already covers a proposal, and a track asks where the proposals
    near it are. Relative geometry answers both directly.
    """

    @nn.compact
    def __call__(self, boxes: Float[Array, "E 4"], roles: Float[Array, "E 3"]) -> Float[Array, "E E R"]:
        own, other = boxes[:, None], boxes[None]
        offsets = jnp.arcsinh(2 * box_ops.offsets(own, other))
        pair = jnp.concatenate([offsets, jnp.abs(offsets), 4 * box_ops.iou(own, other)[..., None]], axis=-1)
        own_role, other_role = jnp.split(Dense(2 * _RELATION_DIM, use_bias=False, name="roles")(roles), 2, axis=-1)
        return nn.relu(Dense(_RELATION_DIM, name="geometry")(pair) + own_role[:, None] + other_role[None])


def _always_unique(x: Float[Array, "E D"]) -> Float[Array, "E 1"]:
    return jnp.full((len(x), 1), 30.0)


def _roles(hypotheses: Hypotheses, tracks: TrackQueries) -> Float[Array, "E 3"]:
    """For each entry: whether it is a track, a proposal's score, and how long a track has been hidden."""
    score = jax.lax.stop_gradient(nn.sigmoid(hypotheses.logits[-1].max(axis=-1)))
    hidden = tracks.unseen / (1 + tracks.unseen)  # bounded, so that gaps longer than any clip are familiar
    proposals = jnp.stack([jnp.zeros_like(score), score, jnp.zeros_like(score)], axis=-1)
    slots = jnp.stack([jnp.ones_like(hidden), jnp.zeros_like(hidden), hidden], axis=-1)
    return 4 * jnp.concatenate([proposals, slots])
