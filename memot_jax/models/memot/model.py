"""MeMOT (Cai et al., CVPR 2022) behind the model protocol."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp

from memot_jax.models.memot.generators import frame_shapes
from memot_jax.models.memot.loss import clip_loss
from memot_jax.models.memot.network import Decoded, Network, distinct, empty_memory, remember
from memot_jax.models.memot.rollout import roll_out
from memot_jax.models.memot.targets import NOTHING
from memot_jax.models.protocol import InputType, Outputs, Params
from memot_jax.models.resnet import ResNet50
from memot_jax.ops.boxes import to_corners

if TYPE_CHECKING:
    from collections.abc import Mapping

    from jaxtyping import Array

    from memot_jax.models.memory import Memory
    from memot_jax.models.memot.config import MeMOTConfig


@dataclasses.dataclass(frozen=True)
class MeMOT:
    """An end-to-end tracker: pixels in, identities out."""

    config: MeMOTConfig

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of the classes that it tracks."""
        return self.config.classes

    @property
    def image_size(self) -> tuple[int, int]:
        """The (height, width) of the canvas that frames are fitted into."""
        return self.config.image_size

    @property
    def input_type(self) -> InputType:
        """What `step` takes of a frame: the pixels, or the outputs of a frozen DETR."""
        return InputType.DETR_OUTPUTS if self.config.generator == "frozen_detr" else InputType.IMAGE

    def input_shapes(self, max_detections: int = 0, feature_size: int = 0) -> dict[str, jax.ShapeDtypeStruct]:
        """Returns the shape and type of each of `step`'s inputs. They depend only on the config."""
        return frame_shapes(self.config)

    @property
    def feature_size(self) -> int:
        """MeMOT takes no re-ID features."""
        return 0

    def init(self, key: Array) -> Params:
        """Random parameters. None depends on the image's size or the number of slots."""
        shapes = frame_shapes(dataclasses.replace(self.config, image_size=(64, 64)))
        frame = {name: jnp.ones(like.shape, like.dtype) for name, like in shapes.items()}
        return dict(Network(self.config).init(key, frame, self.initial_state(1))["params"])

    def learning_rate_scale(self, path: tuple[str, ...]) -> float:
        """Deformable DETR's rule: a tenth for a pretrained backbone, and for whatever moves the samples."""
        if path[:2] == ("detector", "backbone") and self.config.detector.backbone == "resnet50":
            return 0.0 if ResNet50.is_frozen(path[2:]) else 0.1
        return 0.1 if "offsets" in path or "reference" in path else 1.0

    def is_per_class(self, path: tuple[str, ...]) -> bool:
        """The two score heads are."""
        return path[:2] in (("detector", "class_head"), ("memory_decoder", "objectness_head"))

    def loss(self, params: Params, clip: Mapping[str, Array], key: Array) -> tuple[Array, dict[str, Array]]:
        """Equation 4 on one clip, and its parts.

        `clip` holds what `generators.frames_of` reads, and for each frame `boxes`, `ids` and `classes`, as
        `targets.Labels` describes them.
        """
        _, records = roll_out(self.config, params, clip, key)
        counts = (clip["ids"] != NOTHING).sum(axis=-1)
        return clip_loss(records.tracking, records.detection, counts, self.config.loss)

    def initial_state(self, capacity: int | None = None, feature_size: int | None = None) -> Memory:
        """An empty memory with this many slots; by default, as many as it trained with."""
        return empty_memory(self.config, capacity or self.config.capacity)

    def step(self, params: Params, state: Memory, inputs: Mapping[str, Array]) -> tuple[Memory, Outputs]:
        """Track one frame: one threshold on each entry.

        `inputs` holds an `image` (uint8 [H, W, 3]) and, if the picture fills only its top left, that
        part's `size` (height, width); or else what `Detector.hypotheses` gives.
        """
        given = {"size": inputs["image"].shape[:2], **inputs} if "image" in inputs else inputs
        frame = {name: jnp.asarray(given[name]) for name in frame_shapes(self.config)}
        decoded = Network(self.config).apply({"params": params}, frame, state)
        assert isinstance(decoded, Decoded)
        q, scores = decoded.proposals, decoded.scores
        present = jnp.concatenate(
            [scores[:q] >= self.config.birth_threshold, scores[q:] >= self.config.track_threshold]
        )
        state, entry = remember(
            state, decoded, distinct(state, decoded, present, self.config.duplicate_iou), scores[:q]
        )
        return state, Outputs(
            visible=state.seen[:, 0],
            ids=state.ids,
            boxes=to_corners(state.track_state.box),
            scores=scores[entry],
            classes=decoded.predictions.objectness[-1].argmax(axis=-1)[entry],
            rows=jnp.full(state.capacity, -1),
        )

    def attention(self, params: Params, state: Memory) -> dict[str, Array]:
        """The "short" and "long" branches' weights on each slot's states, [N, T], as means over layers and heads."""
        _, sown = Network(self.config).apply({"params": params}, state, method="recall", mutable="intermediates")
        branches = sown.get("intermediates", {}).get("memory_encoder", {})
        return {
            name: jnp.stack(jax.tree.leaves(branches[name])).mean(axis=(0, 2, 3))
            for name in branches.keys() & {"short", "long"}
        }
