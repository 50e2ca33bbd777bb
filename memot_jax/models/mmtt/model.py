"""MMTT behind the model protocol."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING

import jax.numpy as jnp

from memot_jax.models.detections import BoxModel, Detections, may_link, unclaimed, usual_class
from memot_jax.models.memory import Memory
from memot_jax.models.mmtt.loss import clip_loss
from memot_jax.models.mmtt.network import Network, Sighting
from memot_jax.models.protocol import Outputs, Params
from memot_jax.ops.assignment import assign
from memot_jax.ops.boxes import iou, to_corners

if TYPE_CHECKING:
    from collections.abc import Mapping

    from jaxtyping import Array

    from memot_jax.models.mmtt.config import MMTTConfig


@dataclasses.dataclass(frozen=True)
class MMTT(BoxModel):
    """Predicts each track's next box from its memory and the detections. It counts frames, not seconds."""

    config: MMTTConfig

    @property
    def feature_size(self) -> int:
        """The size of the appearance features that it takes."""
        return self.config.feature_size

    def init(self, key: Array) -> Params:
        """Random parameters. None depends on the number of slots or detections."""
        found = Detections.of({"boxes": jnp.zeros((1, 4))}, self.feature_size)
        inputs = self.initial_state(1), Sighting.of(found), found.valid, jnp.ones(2)
        return dict(Network(self.config).init(key, *inputs)["params"])

    def loss(self, params: Params, clip: Mapping[str, Array], key: Array) -> tuple[Array, dict[str, Array]]:
        """Equation 7 on a clip as `data_pipelines.boxes.clips` makes them, and its parts."""
        return clip_loss(self.config, params, clip, key)

    def initial_state(self, capacity: int | None = None, feature_size: int | None = None) -> Memory:
        """An empty memory with this many slots. The size of its features is the config's."""
        state = Sighting(jnp.zeros(self.feature_size), jnp.zeros(4), jnp.zeros((), jnp.int32))
        picture = jnp.zeros(2)  # the (width, height) that boxes have reached, as the picture's own size is not given
        return Memory.empty(capacity or self.config.capacity, self.config.track_length, state, state.kind, picture)

    def step(self, params: Params, state: Memory, inputs: Mapping[str, Array]) -> tuple[Memory, Outputs]:
        """Track one frame. `inputs` are as `Detections.of` takes them."""
        c, found = self.config, Detections.of(inputs, self.feature_size)
        corners, sightings = to_corners(found.boxes), Sighting.of(found)
        picture = jnp.maximum(state.scene, (jnp.abs(corners[:, 2:]) * found.valid[:, None]).max(axis=0))
        picture, first_frame = jnp.maximum(picture, 1e-9), state.scene[0] == 0
        boxes, ended = Network(c).bind({"params": params})(state, sightings, found.valid, picture)

        overlap = iou(boxes[:, None], found.boxes)
        classes = jnp.broadcast_to(found.classes, overlap.shape)
        allowed = may_link(state.states.kind, state.seen, classes, overlap * state.seen[:, :1]) & found.valid
        overlap = overlap * (allowed & (overlap >= c.match_iou))
        rows = assign(-overlap, state.alive & (ended < 0) & overlap.any(axis=1))
        matched = (rows >= 0) & (overlap[jnp.arange(state.capacity), rows] > 0)
        rows = jnp.where(matched, rows, -1)

        state = state.push(Sighting(found.features[rows], found.boxes[rows], found.classes[rows]), matched)
        state = dataclasses.replace(
            state.end((state.unseen_for > c.keep) | (~matched & (state.ids == 0))), scene=picture
        )
        wanted = unclaimed(found, rows) & (found.scores >= c.birth_threshold)
        state, source = state.start_tracks(wanted, found.scores, sightings, found.classes)
        visible, rows = jnp.where(source >= 0, first_frame, matched), jnp.where(source >= 0, source, rows)
        state = state.confirm(visible)
        state = dataclasses.replace(state, track_state=usual_class(state.states.kind, state.seen, state.track_state))
        return state, Outputs(visible, state.ids, corners[rows], found.scores[rows], state.track_state, rows)
