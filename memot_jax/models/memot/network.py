"""MeMOT's three modules on one frame, and how their result enters the memory (figure 2)."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import struct

from memot_jax.models.deformable_detr import Hypotheses
from memot_jax.models.memory import Memory
from memot_jax.models.memot.aggregators import AGGREGATORS
from memot_jax.models.memot.decoder import MemoryDecoder, Predictions, TrackQueries
from memot_jax.models.memot.generators import GENERATORS
from memot_jax.ops.boxes import iou

if TYPE_CHECKING:
    from collections.abc import Mapping

    from jaxtyping import Array, Bool, Float, Int

    from memot_jax.models.memot.config import MeMOTConfig

_SENIORITY = 0.2  # what having been seen in the last frame adds to a score, so that two copies do not take turns
_ROUNDING = 1e-3  # an IoU can come out just above 1


@struct.dataclass
class Notes:
    """What the memory keeps once for each track."""

    box: Float[Array, "N 4"]  # where it was last seen
    dmat: Float[Array, "N D"]


@struct.dataclass
class Decoded:
    """All that the network says of one frame. Entries are the Q proposals, then the N slots."""

    embeddings: Float[Array, "E D"]
    predictions: Predictions
    dmat: Float[Array, "E D"]  # for a proposal, the token that every new track starts with
    proposals: int = struct.field(pytree_node=False)  # Q

    @property
    def scores(self) -> Float[Array, " E"]:
        """Equation 1: objectness times uniqueness, which is 1 for a track."""
        objectness = nn.sigmoid(self.predictions.objectness[-1].max(axis=-1))
        return objectness * nn.sigmoid(self.predictions.uniqueness[-1]).at[self.proposals :].set(1)


class Network(nn.Module):
    """Hypothesis generation, which needs only the frame; then memory encoding and memory decoding."""

    config: MeMOTConfig

    def setup(self) -> None:
        c = self.config
        self.detector = GENERATORS[c.generator](c.detector, len(c.classes))
        self.memory_encoder = AGGREGATORS[c.aggregator](c)
        self.memory_decoder = MemoryDecoder(c)
        self.first_dmat = self.param("first_dmat", nn.initializers.normal(1.0), (c.detector.dim,))

    def __call__(self, frame: Mapping[str, Array], memory: Memory) -> Decoded:
        return self.decode(self.detect(frame), memory)

    def detect(self, frame: Mapping[str, Array]) -> Hypotheses:
        """The part that depends on this frame alone."""
        hypotheses: Hypotheses = self.detector(**frame)
        return hypotheses

    def recall(self, memory: Memory) -> tuple[Float[Array, "N D"], Float[Array, "N D"]]:
        """Each track's embedding, and its next DMAT."""
        return self.memory_encoder(memory.recent(self.config.long_term), memory.track_state.dmat)

    def decode(self, hypotheses: Hypotheses, memory: Memory) -> Decoded:
        """The part that depends on the past."""
        embeddings, dmat = self.recall(memory)
        tracks = TrackQueries(embeddings, memory.track_state.box, memory.unseen_for.astype(jnp.float32), memory.alive)
        embeddings, predictions = self.memory_decoder(hypotheses, tracks)
        dmat = jnp.concatenate([jnp.broadcast_to(self.first_dmat, hypotheses.embeddings.shape), dmat])
        return Decoded(embeddings, predictions, dmat, proposals=len(hypotheses.embeddings))


def empty_memory(config: MeMOTConfig, capacity: int) -> Memory:
    """The state before the first frame."""
    embedding = jnp.zeros(config.detector.dim)
    return Memory.empty(capacity, config.keep or config.long_term, embedding, Notes(box=jnp.zeros(4), dmat=embedding))


def distinct(memory: Memory, decoded: Decoded, present: Bool[Array, " E"], most_iou: float) -> Bool[Array, " E"]:
    """The `present` entries that are no copy of a surer one.

    Two tracks that have settled on one object are equally likely to be right, so no score can part them.
    """
    q, boxes = decoded.proposals, decoded.predictions.boxes[-1]
    present = present.at[q:].set(present[q:] & memory.alive)
    rank = decoded.scores.at[q:].add(1 + _SENIORITY * memory.seen[:, 0])
    copies = iou(boxes[:, None], boxes) > most_iou + _ROUNDING
    return present & ~(present & (rank > rank[:, None]) & copies).any(axis=1)


def remember(
    memory: Memory, decoded: Decoded, present: Bool[Array, " E"], rank: Float[Array, " Q"]
) -> tuple[Memory, Int[Array, " N"]]:
    """Store a frame: `present` tracks were seen, and `present` proposals are born, by `rank`.

    Training and tracking both come through here. They differ only in who decides `present`.

    Returns the memory, and for each slot the entry that it now follows.
    """
    q = decoded.proposals
    boxes, seen = jax.lax.stop_gradient(decoded.predictions.boxes[-1]), present[q:] & memory.alive
    notes = Notes(box=jnp.where(seen[:, None], boxes[q:], memory.track_state.box), dmat=decoded.dmat[q:])
    memory = dataclasses.replace(memory.push(decoded.embeddings[q:], seen), track_state=notes)
    memory, source = memory.start_tracks(present[:q], rank, decoded.embeddings[:q], Notes(boxes[:q], decoded.dmat[:q]))
    return memory.confirm(source >= 0), jnp.where(source >= 0, source, q + jnp.arange(memory.capacity))
