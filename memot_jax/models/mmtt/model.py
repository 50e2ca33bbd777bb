"""MMTT as the trainer and the tracker see it: an implementation of `protocol.Model`."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp

from memot_jax.models.detections import MIN_SIDE, BoxModel, PaddedDetections, class_gate, majority_class
from memot_jax.models.memory import Memory
from memot_jax.models.mmtt.loss import clip_loss
from memot_jax.models.mmtt.network import Network, StoredDetection, TrackForecasts
from memot_jax.models.protocol import Outputs, Params
from memot_jax.ops.assignment import assign
from memot_jax.ops.boxes import iou, to_corners

if TYPE_CHECKING:
    from collections.abc import Mapping

    from jaxtyping import Array, Bool, Int

    from memot_jax.models.mmtt.config import MMTTConfig


@dataclasses.dataclass(frozen=True)
class MMTT(BoxModel):
    """Links a detector's boxes into tracks, by predicting each track's next box. It counts frames, not seconds.

    In its memory, `states` are `StoredDetection`s, and `track_state` is each track's class id. `scene` is the farthest
    (right, bottom) that any box has reached. That stands in for the image's size, which the model is not given.
    """

    config: MMTTConfig

    @property
    def feature_size(self) -> int:
        """The length of the re-ID features that it takes."""
        return self.config.feature_size

    def init(self, key: Array) -> Params:
        """Returns random parameters. None of them depends on the number of slots or detections."""
        detections = PaddedDetections.from_inputs({"boxes": jnp.zeros((1, 4))}, self.feature_size)
        return dict(Network(self.config).init(key, self.initial_state(1), detections, jnp.ones(2))["params"])

    def loss(self, params: Params, clip: Mapping[str, Array], key: Array) -> tuple[Array, dict[str, Array]]:
        """Returns the loss of equation 7 on one clip, and its terms. `loss.clip_loss` describes the clip."""
        return clip_loss(self.config, params, clip, key)

    def initial_state(self, capacity: int | None = None, feature_size: int | None = None) -> Memory:
        """Returns an empty memory with this many slots. `feature_size` is ignored, as the config fixes it."""
        class_id = jnp.zeros((), jnp.int32)
        return Memory.empty(
            capacity or self.config.capacity,
            self.config.track_length,
            state=StoredDetection(features=jnp.zeros(self.feature_size), box=jnp.zeros(4), class_id=class_id),
            track_state=class_id,
            scene=jnp.zeros(2),
        )

    def step(self, params: Params, state: Memory, inputs: Mapping[str, Array]) -> tuple[Memory, Outputs]:
        """Tracks one frame. `inputs` are what `PaddedDetections.from_inputs` reads."""
        detections = PaddedDetections.from_inputs(inputs, self.feature_size)
        corners = to_corners(detections.boxes)
        is_first_frame = state.scene[0] == 0
        extent = (jnp.abs(corners[:, 2:]) * detections.valid[:, None]).max(axis=0)
        image_size = jnp.maximum(jnp.maximum(state.scene, extent), MIN_SIDE)
        state = dataclasses.replace(state, scene=image_size)

        forecasts = Network(self.config).bind({"params": params})(state, detections, image_size)
        matched, rows = self._match(state, forecasts, detections)

        # Memory Keeping: a confirmed track outlives `keep` missed frames. A tentative one ends at its first.
        stored = StoredDetection(detections.features, detections.boxes, detections.classes)
        state = state.push(jax.tree.map(lambda leaf: leaf[rows], stored), matched)
        state = state.end((state.unseen_for > self.config.keep) | (~matched & ~state.confirmed))

        wanted = detections.unmatched(rows) & (detections.scores >= self.config.birth_threshold)
        state, birth_rows = state.start_tracks(wanted, detections.scores, stored, detections.classes)
        born = birth_rows >= 0
        rows = jnp.where(born, birth_rows, rows)

        # A new track is confirmed at its second detection, except in the video's first frame.
        visible = jnp.where(born, is_first_frame, matched)
        state = state.confirm(visible)
        class_ids = majority_class(state.states.class_id, state.seen, state.track_state)
        outputs = Outputs(
            visible=visible,
            ids=state.ids,
            boxes=jnp.where(rows[:, None] >= 0, corners[rows], to_corners(forecasts.boxes)),
            scores=detections.scores[rows],
            classes=class_ids,
            rows=rows,
        )
        return dataclasses.replace(state, track_state=class_ids), outputs

    def _match(
        self, state: Memory, forecasts: TrackForecasts, detections: PaddedDetections
    ) -> tuple[Bool[Array, " N"], Int[Array, " N"]]:
        """Runs Hungarian matching on IoU. Returns whether each track has a match, and its detection's row or -1."""
        ious = iou(forecasts.boxes[:, None], detections.boxes)
        classes = jnp.broadcast_to(detections.classes, ious.shape)
        consecutive_ious = ious * state.seen[:, :1]
        allowed = class_gate(state.states.class_id, state.seen, classes, consecutive_ious) & detections.valid
        ious = ious * (allowed & (ious >= self.config.match_iou))
        can_match = state.alive & (forecasts.end_logits < 0) & ious.any(axis=1)
        rows = assign(-ious, can_match)
        matched = (rows >= 0) & (ious[jnp.arange(state.capacity), rows] > 0)
        return matched, jnp.where(matched, rows, -1)
