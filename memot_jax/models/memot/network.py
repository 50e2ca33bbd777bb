"""MeMOT's three modules, applied to one frame (section 3.1, figure 2)."""

from __future__ import annotations

from typing import TYPE_CHECKING

import flax.linen as nn
import jax.numpy as jnp
from flax import struct

from memot_jax.models.memot.aggregators import AGGREGATORS
from memot_jax.models.memot.decoder import MemoryDecoder, Predictions, TrackQueries
from memot_jax.models.memot.generators import GENERATORS

if TYPE_CHECKING:
    from collections.abc import Mapping

    from jaxtyping import Array, Float

    from memot_jax.models.deformable_detr import Hypotheses
    from memot_jax.models.memory import Memory
    from memot_jax.models.memot.config import MeMOTConfig
    from memot_jax.models.memot.encoder import EncodedMemory


@struct.dataclass
class DecodedFrame:
    """The network's outputs for one frame. The E queries are the Q proposals, followed by the N slots."""

    embeddings: Float[Array, "E D"]
    predictions: Predictions
    dmat: Float[Array, "E D"]  # a track's next DMAT; for a proposal, the one that every new track starts with
    track_queries: Float[Array, "N D"]  # the memory encoder's output
    num_proposals: int = struct.field(pytree_node=False)

    @property
    def scores(self) -> Float[Array, " E"]:
        """Each query's confidence, by equation 1: objectness times uniqueness, which is 1 for a track."""
        objectness = nn.sigmoid(self.predictions.objectness[-1].max(axis=-1))
        uniqueness = nn.sigmoid(self.predictions.uniqueness[-1]).at[self.num_proposals :].set(1)
        return objectness * uniqueness

    def split(self, per_query: Array) -> tuple[Array, Array]:
        """Splits an array with a row for each query into the proposals' rows and the slots' rows."""
        return per_query[: self.num_proposals], per_query[self.num_proposals :]


class Network(nn.Module):
    """Hypothesis generation, memory encoding and memory decoding."""

    config: MeMOTConfig

    def setup(self) -> None:
        config = self.config
        self.detector = GENERATORS[config.generator](config.detector, len(config.classes))
        self.memory_encoder = AGGREGATORS[config.aggregator](config)
        self.memory_decoder = MemoryDecoder(config)
        self.first_dmat = self.param("first_dmat", nn.initializers.normal(1.0), (config.detector.dim,))

    def __call__(self, frame: Mapping[str, Array], memory: Memory) -> DecodedFrame:
        return self.decode(self.detect(frame), memory, frame.get("elapsed"))

    def detect(self, frame: Mapping[str, Array]) -> Hypotheses:
        """Generates the proposals, which do not depend on earlier frames. `frame` holds the step's inputs."""
        hypotheses: Hypotheses = self.detector(**{name: array for name, array in frame.items() if name != "elapsed"})
        return hypotheses

    def encode_memory(self, memory: Memory) -> EncodedMemory:
        """Aggregates each track's long-term window of states."""
        return self.memory_encoder(memory.recent(self.config.long_term), memory.track_state.dmat)

    def decode(self, hypotheses: Hypotheses, memory: Memory, elapsed: Array | None = None) -> DecodedFrame:
        """Encodes the memory, and decodes its tracks together with the frame's proposals.

        `elapsed` is the seconds since the last frame, for a model that uses them.
        """
        encoded = self.encode_memory(memory)
        tracks = TrackQueries(
            embeddings=encoded.embeddings,
            boxes=memory.track_state.box,
            unseen_frames=memory.unseen_for.astype(jnp.float32),
            alive=memory.alive,
            elapsed=elapsed,
        )
        embeddings, predictions = self.memory_decoder(hypotheses, tracks)
        proposal_dmat = jnp.broadcast_to(self.first_dmat, hypotheses.embeddings.shape)
        dmat = jnp.concatenate([proposal_dmat, encoded.dmat])
        return DecodedFrame(embeddings, predictions, dmat, encoded.embeddings, num_proposals=len(hypotheses.embeddings))
