"""MMTT+ as the trainer and the tracker see it: an implementation of `protocol.TrainsOnRollouts`."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
from flax import traverse_util

from memot_jax.models.detections import BoxModel, PaddedDetections
from memot_jax.models.mmtt_plus.decoder import APPEARANCE_ENCODER
from memot_jax.models.mmtt_plus.features import build_graph, overlap_features
from memot_jax.models.mmtt_plus.loss import example_loss
from memot_jax.models.mmtt_plus.network import Network
from memot_jax.models.mmtt_plus.state import empty_memory
from memot_jax.models.mmtt_plus.step import track_frame
from memot_jax.models.mmtt_plus.targets import Example, IdentityVotes, RolloutState, label_rollout

if TYPE_CHECKING:
    from collections.abc import Mapping

    from jaxtyping import Array

    from memot_jax.models.memory import Memory
    from memot_jax.models.mmtt_plus.config import MMTTPlusConfig
    from memot_jax.models.mmtt_plus.graph import Graph
    from memot_jax.models.protocol import Outputs, Params


@dataclasses.dataclass(frozen=True)
class MMTTPlus(BoxModel):
    """Links any detector's boxes into tracks, online."""

    config: MMTTPlusConfig

    @property
    def feature_size(self) -> None:
        """None, since it only compares re-ID features with each other, and so takes any length."""

    def init(self, key: Array) -> Params:
        """Returns random parameters. None of them depends on the number of slots, detections or re-ID features."""

        def smallest_graph() -> Graph:
            detections = PaddedDetections.from_inputs({"boxes": jnp.zeros((1, 4))}, feature_size=1)
            overlaps = overlap_features(detections)
            memory = self.initial_state(capacity=1, feature_size=1)
            graph, _, _ = build_graph(memory, detections, overlaps, elapsed=jnp.ones(()), candidates=1)
            return graph

        graph = jax.tree.map(lambda leaf: jnp.ones(leaf.shape, leaf.dtype), jax.eval_shape(smallest_graph))
        choice = jnp.zeros(1, jnp.int32)
        return dict(Network(self.config).init(key, graph, choice)["params"])

    def loss(self, params: Params, clip: Mapping[str, Array], key: Array) -> tuple[Array, dict[str, Array]]:
        """Returns the loss and its terms. `clip` holds examples from `label_rollout`, packed side by side."""
        # With no gradient for a frozen parameter, it costs no time, and has no part in the clipping.
        flat_params = {
            path: param if self.learning_rate_scale(path) else jax.lax.stop_gradient(param)
            for path, param in traverse_util.flatten_dict(params).items()
        }
        return example_loss(self.config, traverse_util.unflatten_dict(flat_params), clip)

    def learning_rate_scale(self, path: tuple[str, ...]) -> float:
        """Returns 1, or 0 for a parameter that `train_appearance_only` freezes."""
        return float(APPEARANCE_ENCODER in path or not self.config.train_appearance_only)

    def initial_rollout_state(self, capacity: int, feature_size: int, objects: int) -> RolloutState:
        """Returns the state that `label_rollout` carries, before the first frame of a clip with this many objects."""
        return RolloutState(self.initial_state(capacity, feature_size), IdentityVotes.empty(capacity, objects))

    def label_rollout(
        self, params: Params, carry: RolloutState, frames: Mapping[str, Array]
    ) -> tuple[RolloutState, tuple[Example, Array]]:
        """Tracks labelled frames, and makes a training example of each. `targets.label_rollout` has the details."""
        return label_rollout(self.config, params, carry, frames)

    def initial_state(self, capacity: int | None = None, feature_size: int | None = None) -> Memory:
        """Returns an empty memory with this many slots, for re-ID features of this length. By default it has none."""
        return empty_memory(capacity or self.config.capacity, self.config.history, feature_size or 0)

    def step(self, params: Params, state: Memory, inputs: Mapping[str, Array]) -> tuple[Memory, Outputs]:
        """Tracks one frame, and returns the new memory and the frame's tracks. `step.track_frame` has the details."""
        state, outputs, _ = track_frame(self.config, params, state, inputs)
        return state, outputs
