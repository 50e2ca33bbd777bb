"""Memory decoding: proposals and tracks are decoded into boxes, objectness and uniqueness (section 3.5)."""

from __future__ import annotations

from typing import TYPE_CHECKING

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import struct

from memot_jax.models.deformable_layers import DecoderLayer
from memot_jax.models.layers import BoxHead, Dense, LinearHead, ScoreHead, sine_encoding
from memot_jax.models.memot.pointer import Pointer
from memot_jax.ops import boxes as box_ops

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float

    from memot_jax.models.deformable_detr import Hypotheses
    from memot_jax.models.memot.config import MeMOTConfig

_RELATION_DIM = 16
_REFERENCE_SIZE_RANGE = (1e-3, 4)  # in image sides; it keeps the log ratios of sizes finite
_CERTAIN_LOGIT = 30.0  # its sigmoid is 1 in float32
_UNIT_FEATURE_SCALE = 4  # amplifies features that lie in 0..1 before a linear layer
_TYPICAL_ELAPSED = 0.2  # seconds
_ELAPSED_RANGE = (0.1, 1.6)  # seconds; a shorter time looks like slower motion, and a longer one tells little more
_OFFSET_SCALE = 2  # amplifies box offsets before `arcsinh` compresses the large ones


@struct.dataclass
class TrackQueries:
    """The memory's slots, as queries of the decoder."""

    embeddings: Float[Array, "N D"]
    boxes: Float[Array, "N 4"]  # where each track was last seen
    unseen_frames: Float[Array, " N"]  # the frames since then
    alive: Bool[Array, " N"]  # False for a free slot
    elapsed: Float[Array, ""] | None = None  # the seconds since the last frame, if the model uses them


@struct.dataclass
class Predictions:
    """The output heads' predictions for every query, after each decoder layer."""

    objectness: Float[Array, "layers E C"]  # logits that the query's object is visible, one for each class
    uniqueness: Float[Array, "layers E"]  # logits that no track follows the object yet; used only for proposals
    boxes: Float[Array, "layers E 4"]
    links: Float[Array, "layers N Q+1"] | None = None  # `PointerOutputs.links`, if the model has a pointer


class MemoryDecoder(nn.Module):
    """A deformable decoder over proposal queries and track queries, with iterative box refinement."""

    config: MeMOTConfig

    @nn.compact
    def __call__(self, hypotheses: Hypotheses, tracks: TrackQueries) -> tuple[Float[Array, "E D"], Predictions]:
        """Returns the last layer's embeddings, which the memory stores, and every layer's predictions."""
        sizes = self.config.detector
        num_proposals = len(hypotheses.embeddings)
        embeddings = jnp.concatenate([hypotheses.embeddings, tracks.embeddings])
        boxes = jnp.concatenate([hypotheses.boxes[-1], tracks.boxes])
        valid = jnp.concatenate([jnp.ones(num_proposals, bool), tracks.alive])
        roles = _role_features(hypotheses, tracks)
        embeddings += Dense(sizes.dim, name="role")(roles)

        # All layers use the same weights for these.
        position_projection = Dense(sizes.dim, name="position")
        relation_encoder = RelationEncoder(name="relations")
        objectness_head = ScoreHead(len(self.config.classes), name="objectness_head")
        uniqueness_head = LinearHead(1, name="uniqueness_head") if self.config.confidence == "dual" else _always_unique

        layer_predictions = []
        for layer in range(self.config.memory_decoder_layers):
            clipped_sizes = jnp.clip(boxes[:, 2:], *_REFERENCE_SIZE_RANGE)
            reference = jax.lax.stop_gradient(boxes.at[:, 2:].set(clipped_sizes))
            relations = relation_encoder(reference, roles)
            pointer_offsets = jnp.zeros(())
            links = None
            if self.config.pointer:
                pointer = Pointer(name=f"pointer{layer}")
                embeddings, pointer_offsets, links = pointer(embeddings, reference, relations, tracks.alive)

            position = position_projection(sine_encoding(reference, sizes.dim))
            decoder_layer = DecoderLayer(sizes.heads, sizes.points, sizes.hidden, name=f"layer{layer}")
            embeddings = decoder_layer(embeddings, position, reference, hypotheses.pyramid, valid, relations)

            box_offsets = pointer_offsets + BoxHead(name=f"box_head{layer}")(embeddings)
            boxes = box_ops.apply_offsets(reference, box_offsets)
            objectness = objectness_head(embeddings)
            uniqueness = uniqueness_head(embeddings)[:, 0]
            layer_predictions.append(Predictions(objectness, uniqueness, boxes, links))
        return embeddings, jax.tree.map(lambda *layers: jnp.stack(layers), *layer_predictions)


class RelationEncoder(nn.Module):
    """Encodes the relative geometry and the roles of each pair of queries.

    Uniqueness depends on whether a track already covers a proposal, and a track's box depends on where the nearby
    proposals are. Relative geometry gives the self-attention both directly.
    """

    @nn.compact
    def __call__(self, boxes: Float[Array, "E 4"], roles: Float[Array, "E F"]) -> Float[Array, "E E R"]:
        query_boxes = boxes[:, None]
        key_boxes = boxes[None]
        offsets = jnp.arcsinh(_OFFSET_SCALE * box_ops.offsets(query_boxes, key_boxes))
        scaled_iou = _UNIT_FEATURE_SCALE * box_ops.iou(query_boxes, key_boxes)[..., None]
        geometry = jnp.concatenate([offsets, jnp.abs(offsets), scaled_iou], axis=-1)
        role_embeddings = Dense(2 * _RELATION_DIM, use_bias=False, name="roles")(roles)
        query_roles, key_roles = jnp.split(role_embeddings, 2, axis=-1)
        return nn.relu(Dense(_RELATION_DIM, name="geometry")(geometry) + query_roles[:, None] + key_roles[None])


def _always_unique(embeddings: Float[Array, "E D"]) -> Float[Array, "E 1"]:
    """Stands in for the uniqueness head in a model that has a single confidence."""
    return jnp.full((len(embeddings), 1), _CERTAIN_LOGIT)


def _role_features(hypotheses: Hypotheses, tracks: TrackQueries) -> Float[Array, "E F"]:
    """Describes each query by whether it is a track, a proposal's score, and the time that a track has been hidden.

    If the elapsed time is known, a last feature has the seconds since each query's object may have been seen.
    """

    def features(is_track: Array, score: Array, hidden_time: Array) -> Array:
        return jnp.stack([is_track, score, hidden_time], axis=-1)

    scores = jax.lax.stop_gradient(nn.sigmoid(hypotheses.logits[-1].max(axis=-1)))
    # This is bounded, so that a gap longer than any training clip still gives a familiar value.
    hidden_time = tracks.unseen_frames / (1 + tracks.unseen_frames)
    proposal_roles = features(is_track=jnp.zeros_like(scores), score=scores, hidden_time=jnp.zeros_like(scores))
    track_roles = features(
        is_track=jnp.ones_like(hidden_time), score=jnp.zeros_like(hidden_time), hidden_time=hidden_time
    )
    roles = _UNIT_FEATURE_SCALE * jnp.concatenate([proposal_roles, track_roles])
    if tracks.elapsed is None:
        return roles
    frames_since_seen = 1 + jnp.concatenate([jnp.zeros_like(scores), tracks.unseen_frames])
    seconds_since_seen = jnp.clip(frames_since_seen * tracks.elapsed, *_ELAPSED_RANGE)
    return jnp.column_stack([roles, jnp.log(seconds_since_seen / _TYPICAL_ELAPSED)])
