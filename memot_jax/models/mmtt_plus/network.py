"""MMTT+'s network: the two encoders and the decoder before the matching, and the output heads after it."""

from __future__ import annotations

from typing import TYPE_CHECKING

import flax.linen as nn

from memot_jax.models.mmtt_plus.decoder import LinkScores, MemoryDecoder
from memot_jax.models.mmtt_plus.encoders import DetectionEncoder, TrackEncoder
from memot_jax.models.mmtt_plus.heads import OutputHeads, TrackPredictions

if TYPE_CHECKING:
    from jaxtyping import Array, Int

    from memot_jax.models.mmtt_plus.config import MMTTPlusConfig
    from memot_jax.models.mmtt_plus.graph import Graph


class Network(nn.Module):
    """Holds all of MMTT+'s parameters. Tracking calls `score_links`, matches, and then calls `predict_tracks`."""

    config: MMTTPlusConfig

    def setup(self) -> None:
        self.track_encoder = TrackEncoder(self.config)
        self.detection_encoder = DetectionEncoder(self.config.pair_dim)
        self.memory_decoder = MemoryDecoder(self.config)
        self.heads = OutputHeads(self.config)

    def score_links(self, graph: Graph) -> LinkScores:
        """Scores each link as a match, and each detection as the start of a track."""
        return self.memory_decoder(graph, self.track_encoder(graph), self.detection_encoder(graph))

    def predict_tracks(self, graph: Graph, scores: LinkScores, choice: Int[Array, " N"]) -> TrackPredictions:
        """Predicts each track's box, quality and survival. `choice` is which of its K links it took, or -1."""
        return self.heads(graph, scores, choice)

    def __call__(self, graph: Graph, choice: Int[Array, " N"]) -> tuple[LinkScores, TrackPredictions]:
        """Runs both halves, for a matching that is already known, as it is in training."""
        scores = self.score_links(graph)
        return scores, self.predict_tracks(graph, scores, choice)
