"""A pointer network, by which each track picks the proposal that continues it.

It is not in the paper, which leaves association to the decoder's self-attention. That needs far more training data.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import flax.linen as nn
import jax.numpy as jnp

from memot_jax.models.layers import Dense, LayerNorm, ZeroDense
from memot_jax.ops import boxes as box_ops

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float

# The learned logits start at zero, so an untrained track prefers a proposal to "none" if their IoU is above 0.5.
_NEUTRAL_IOU = 0.5
_IOU_LOGIT_SCALE = 10
_MAX_OFFSET = 4  # in box sizes; it limits the effect of a distant proposal that has a small probability
_OFFSET_FEATURE_SCALE = 20  # amplifies the motion of one frame before `arcsinh` compresses the large ones
_PROBABILITY_FEATURE_SCALE = 4  # amplifies probabilities before a linear layer
_INITIAL_GAIN_LOGIT = 1  # an untrained track moves 73% of the way to its proposal


class PointerOutputs(NamedTuple):
    """The queries after the pointer, and its choices."""

    embeddings: Float[Array, "E D"]
    box_offsets: Float[Array, "E 4"]  # these move each track towards its proposal; they are zero for proposals
    links: Float[Array, "N Q+1"]  # each track's log probability of every proposal and, last, of "none"


class Pointer(nn.Module):
    """Softly associates tracks with proposals, and passes the result to the embeddings of both."""

    @nn.compact
    def __call__(
        self,
        embeddings: Float[Array, "E D"],
        boxes: Float[Array, "E 4"],
        relations: Float[Array, "E E R"],
        alive: Bool[Array, " N"],
    ) -> PointerOutputs:
        """Points each track at the proposals.

        Args:
            embeddings: the queries: the proposals, then the slots.
            boxes: their reference boxes.
            relations: the features of each pair of queries, from `RelationEncoder`.
            alive: the slots that hold a track. The others claim no proposal.
        """
        num_queries, dim = embeddings.shape
        num_proposals = num_queries - len(alive)
        proposals = embeddings[:num_proposals]
        tracks = embeddings[num_proposals:]
        proposal_boxes = boxes[None, :num_proposals]
        track_boxes = boxes[num_proposals:, None]

        similarity = ZeroDense(dim, name="query")(tracks) @ Dense(dim, name="key")(proposals).T / math.sqrt(dim)
        # Each track weighs the geometry in its own way, so one that has been hidden for long can search further.
        relation_weights = ZeroDense(relations.shape[-1], name="search")(tracks)
        proximity = jnp.einsum("nr,nqr->nq", relation_weights, relations[num_proposals:, :num_proposals])
        iou_prior = _IOU_LOGIT_SCALE * (box_ops.iou(track_boxes, proposal_boxes) - _NEUTRAL_IOU)
        none_logit = ZeroDense(1, name="none")(tracks)
        links = nn.log_softmax(jnp.concatenate([similarity + proximity + iou_prior, none_logit], axis=1))

        link_probs = jnp.exp(links[:, :num_proposals]) * alive[:, None]
        pair_offsets = jnp.clip(box_ops.offsets(track_boxes, proposal_boxes), -_MAX_OFFSET, _MAX_OFFSET)
        expected_offsets = jnp.einsum("nq,nqc->nc", link_probs, pair_offsets)
        match_prob = link_probs.sum(axis=1, keepdims=True)  # that a track picks any proposal
        claims = link_probs.sum(axis=0)[:, None]  # the expected number of tracks that pick a proposal
        # The expected number of other tracks that pick the same proposal.
        rival_claims = link_probs @ claims - (link_probs**2).sum(axis=1, keepdims=True)

        track_update = Dense(dim, name="found")(
            link_probs @ proposals,
            jnp.arcsinh(_OFFSET_FEATURE_SCALE * expected_offsets),
            _PROBABILITY_FEATURE_SCALE * match_prob,
            _PROBABILITY_FEATURE_SCALE * rival_claims,
        )
        proposal_update = Dense(dim, name="claimed")(link_probs.T @ tracks, _PROBABILITY_FEATURE_SCALE * claims)
        embeddings = LayerNorm(name="norm")(embeddings + jnp.concatenate([proposal_update, track_update]))

        gain = nn.sigmoid(ZeroDense(4, name="gain")(embeddings[num_proposals:]) + _INITIAL_GAIN_LOGIT)
        box_offsets = jnp.concatenate([jnp.zeros((num_proposals, 4)), gain * expected_offsets])
        return PointerOutputs(embeddings, box_offsets, links)
