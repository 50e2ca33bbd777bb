"""MeMOT as a `Model`: its loss on a clip and its online tracking step."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp

from memot_jax.models.memot.generators import frame_input_shapes
from memot_jax.models.memot.lifecycle import empty_memory, suppress_duplicates, update_memory
from memot_jax.models.memot.loss import clip_loss
from memot_jax.models.memot.network import DecodedFrame, Network
from memot_jax.models.memot.rollout import roll_out
from memot_jax.models.memot.targets import NO_OBJECT
from memot_jax.models.protocol import InputType, Outputs, Params
from memot_jax.models.resnet import ResNet50
from memot_jax.ops.boxes import to_corners

if TYPE_CHECKING:
    from collections.abc import Mapping

    from jaxtyping import Array, Float

    from memot_jax.models.memory import Memory
    from memot_jax.models.memot.config import MeMOTConfig

_INIT_IMAGE_SIZE = (64, 64)  # no parameter depends on the image size, so a small one makes `init` cheap
_REDUCED_LEARNING_RATE_SCALE = 0.1  # Deformable DETR's, for the backbone and the sampling locations


@dataclasses.dataclass(frozen=True)
class MeMOT:
    """An end-to-end tracker, which detects and associates objects in one network."""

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

    @property
    def feature_size(self) -> int:
        """The length of a re-ID feature, which is 0 because MeMOT takes none."""
        return 0

    def input_shapes(self, max_detections: int = 0, feature_size: int = 0) -> dict[str, jax.ShapeDtypeStruct]:
        """Returns the shape and type of each of `step`'s inputs. They depend only on the config."""
        return frame_input_shapes(self.config)

    def init(self, key: Array) -> Params:
        """Returns random parameters, which fit any image size and any number of slots."""
        shapes = frame_input_shapes(dataclasses.replace(self.config, image_size=_INIT_IMAGE_SIZE))
        frame = {name: jnp.ones(spec.shape, spec.dtype) for name, spec in shapes.items()}
        variables = Network(self.config).init(key, frame, self.initial_state(capacity=1))
        return dict(variables["params"])

    def learning_rate_scale(self, path: tuple[str, ...]) -> float:
        """Returns the factor on the learning rate for the parameter at `path`, by Deformable DETR's rule."""
        if path[:2] == ("detector", "backbone") and self.config.detector.backbone == "resnet50":
            return 0.0 if ResNet50.is_frozen(path[2:]) else _REDUCED_LEARNING_RATE_SCALE
        moves_samples = "offsets" in path or "reference" in path
        return _REDUCED_LEARNING_RATE_SCALE if moves_samples else 1.0

    def is_per_class(self, path: tuple[str, ...]) -> bool:
        """Returns whether the parameter at `path` belongs to one of the two heads that score each class."""
        return path[:2] in (("detector", "class_head"), ("memory_decoder", "objectness_head"))

    def loss(self, params: Params, clip: Mapping[str, Array], key: Array) -> tuple[Array, dict[str, Array]]:
        """Computes equation 4 on one clip.

        Args:
            params: the model's parameters.
            clip: the inputs that `generators.clip_inputs` reads, and every frame's `boxes` [T, M, 4], `ids` [T, M] and
                `classes` [T, M], as `targets.Labels` describes them.
            key: the random key for dropout and for the noise on the tracks.

        Returns:
            The loss, and its terms by name. With the terms come the counts of `rollout.Positives` over the clip, under
            names that start with "positives/".
        """
        _, records = roll_out(self.config, params, clip, key)
        num_objects = (clip["ids"] != NO_OBJECT).sum(axis=-1)
        total, terms = clip_loss(records.tracking_terms, records.detection_loss, num_objects, self.config.loss)
        counts = {f"positives/{name}": per_frame.sum() for name, per_frame in records.positives._asdict().items()}
        return total, terms | counts

    def initial_state(self, capacity: int | None = None, feature_size: int | None = None) -> Memory:
        """Returns an empty memory with `capacity` slots. The default is the number that the model was trained with."""
        return empty_memory(self.config, capacity or self.config.capacity)

    def step(self, params: Params, state: Memory, inputs: Mapping[str, Array]) -> tuple[Memory, Outputs]:
        """Tracks one frame. A proposal is born, and a track is seen, if its score reaches the config's threshold.

        Args:
            params: the model's parameters.
            state: the memory after the previous frame.
            inputs: an `image` (uint8 [H, W, 3]) and, if the frame fills only its top left, the `size` (height, width)
                of that part. A model on a frozen DETR takes the arguments of `generators.DetrAdapter` instead and,
                if it uses them, the seconds `elapsed` since the last frame.

        Returns:
            The new memory, and the frame's tracks.
        """
        config = self.config
        if "image" in inputs and "size" not in inputs:
            inputs = {**inputs, "size": jnp.asarray(inputs["image"].shape[:2])}
        frame = {name: jnp.asarray(inputs[name]) for name in frame_input_shapes(config)}
        decoded = Network(config).apply({"params": params}, frame, state)
        assert isinstance(decoded, DecodedFrame)

        scores = decoded.scores
        proposal_scores, track_scores = decoded.split(scores)
        born = proposal_scores >= config.birth_threshold
        seen = track_scores >= config.track_threshold
        present = suppress_duplicates(state, decoded, jnp.concatenate([born, seen]), config.duplicate_iou)
        state, query_of_slot = update_memory(state, decoded, present, proposal_scores)
        class_ids = decoded.predictions.objectness[-1].argmax(axis=-1)
        return state, Outputs(
            visible=state.seen[:, 0],
            ids=state.ids,
            boxes=to_corners(state.track_state.box),
            scores=scores[query_of_slot],
            classes=class_ids[query_of_slot],
            rows=jnp.full(state.capacity, -1),
        )

    def attention(self, params: Params, state: Memory) -> dict[str, Float[Array, "N T"]]:
        """Returns the memory encoder's attention weights on each slot's states, averaged over layers and heads.

        The keys are "short" and "long", for those of the two branches that the model has.
        """
        network = Network(self.config)
        _, variables = network.apply({"params": params}, state, method="encode_memory", mutable="intermediates")
        branches = variables.get("intermediates", {}).get("memory_encoder", {})
        mean_weights = {}
        for name in branches.keys() & {"short", "long"}:
            weights = jnp.stack(jax.tree.leaves(branches[name]))  # [layers, N, heads, 1 query, T]
            mean_weights[name] = weights.mean(axis=(0, 2, 3))
        return mean_weights
