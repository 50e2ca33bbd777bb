"""MMTT+ behind the model protocol."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp

from memot_jax.models.detections import BoxModel, Detections
from memot_jax.models.mmtt_plus.graph import Graph, build_graph, crowding
from memot_jax.models.mmtt_plus.loss import lesson_loss
from memot_jax.models.mmtt_plus.network import Network
from memot_jax.models.mmtt_plus.state import empty_memory
from memot_jax.models.mmtt_plus.step import advance
from memot_jax.models.mmtt_plus.teacher import Claims, Lesson, teach

if TYPE_CHECKING:
    from collections.abc import Mapping

    from jaxtyping import Array

    from memot_jax.models.memory import Memory
    from memot_jax.models.mmtt_plus.config import MMTTPlusConfig
    from memot_jax.models.protocol import Outputs, Params


@dataclasses.dataclass(frozen=True)
class MMTTPlus(BoxModel):
    """Any detector's boxes in, identities out."""

    config: MMTTPlusConfig

    @property
    def feature_size(self) -> None:
        """It compares features only with each other, so they may have any size."""

    def init(self, key: Array) -> Params:
        """Random parameters. None depends on the number of slots, detections or features."""

        def example() -> Graph:
            found = Detections.of({"boxes": jnp.zeros((1, 4))}, 0)
            overlaps = crowding(found, found.scores)
            return build_graph(self.initial_state(1), found, found.scores, overlaps, jnp.ones(()), 1)[0]

        graph = jax.tree.map(lambda x: jnp.ones(x.shape, x.dtype), jax.eval_shape(example))
        return dict(Network(self.config).init(key, graph, jnp.zeros(1, jnp.int32))["params"])

    def loss(self, params: Params, clip: Mapping[str, Array], key: Array) -> tuple[Array, dict[str, Array]]:
        """The loss of a pack of the lessons that `teach` returned, and its parts."""
        return lesson_loss(self.config, params, clip)

    def initial_rollout_state(self, capacity: int, feature_size: int, objects: int) -> tuple[Memory, Claims]:
        """What `teach` carries, before the first frame of a clip with this many objects."""
        return self.initial_state(capacity, feature_size), Claims.none(capacity, objects)

    def label_rollout(
        self, params: Params, carry: tuple[Memory, Claims], frames: Mapping[str, Array]
    ) -> tuple[tuple[Memory, Claims], tuple[Lesson, Array]]:
        """Track labelled frames, and turn what happened into training data."""
        return teach(self.config, params, carry, frames)

    def initial_state(self, capacity: int | None = None, feature_size: int | None = None) -> Memory:
        """An empty memory with this many slots, for appearance features of any one size."""
        return empty_memory(capacity or self.config.capacity, self.config.history, feature_size or 0)

    def step(self, params: Params, state: Memory, inputs: Mapping[str, Array]) -> tuple[Memory, Outputs]:
        """Track one frame. `inputs` are as `Detections.of` takes them, with the seconds `elapsed` since the last."""
        return advance(self.config, params, state, inputs)[:2]
