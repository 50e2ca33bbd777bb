"""The interface that every model offers to the trainer and the tracker."""

from __future__ import annotations

import dataclasses
import enum
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

import jax.numpy as jnp
from flax import struct
from jax import ShapeDtypeStruct

if TYPE_CHECKING:
    from collections.abc import Mapping

    from jaxtyping import Array, Bool, Float, Int

    from memot_jax.models.memory import Memory

Params = dict[str, Any]


class InputType(enum.Enum):
    """What a model's `step` takes of a frame."""

    BOXES = "boxes"  # any detector's output
    IMAGE = "image"  # the pixels, fitted into a canvas of `config.image_size`
    DETR_OUTPUTS = "detr_outputs"  # the raw outputs of the built-in detector, run at `config.image_size`


@struct.dataclass
class Outputs:
    """One frame's result, with a row for each memory slot. Only the `visible` rows are tracks to report."""

    visible: Bool[Array, " N"]
    ids: Int[Array, " N"]
    boxes: Float[Array, "N 4"]  # (x1, y1, x2, y2), in the input boxes' units or, from an image, normalized
    scores: Float[Array, " N"]
    classes: Int[Array, " N"]  # the input boxes' class ids, or indices into the model's `classes`
    rows: Int[Array, " N"]  # the index of each track's detection in the input; -1 where its box is only predicted

    @classmethod
    def shapes(cls, capacity: int) -> Outputs:
        """Returns the shape and type of each field, for a memory with this many slots."""
        integers = ShapeDtypeStruct((capacity,), jnp.int32)
        fields: dict[str, Any] = {
            "visible": ShapeDtypeStruct((capacity,), jnp.bool),
            "ids": integers,
            "boxes": ShapeDtypeStruct((capacity, 4), jnp.float32),
            "scores": ShapeDtypeStruct((capacity,), jnp.float32),
            "classes": integers,
            "rows": integers,
        }
        return cls(**fields)


class Model(Protocol):
    """A tracker as pure functions. It is a frozen dataclass with no arrays, so it can be a static argument of `jit`."""

    def __hash__(self) -> int: ...

    @property
    def config(self) -> Any:
        """The frozen dataclass of settings that the model was built from."""

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of the classes that it tracks. It is empty for a model of boxes, which bring their own."""

    @property
    def input_type(self) -> InputType:
        """What `step` takes of a frame."""

    @property
    def feature_size(self) -> int | None:
        """The length of the re-ID features that it takes: 0 if it takes none, and None if any length will do."""

    def input_shapes(self, max_detections: int, feature_size: int) -> dict[str, ShapeDtypeStruct]:
        """Returns the shape and type of each of `step`'s inputs.

        Args:
            max_detections: the number of rows that detections are padded to. Only a model of boxes uses it.
            feature_size: the length of a re-ID feature, or 0 for none. Only a model of boxes uses it.
        """

    def init(self, key: Array) -> Params:
        """Returns random parameters."""

    def learning_rate_scale(self, path: tuple[str, ...]) -> float:
        """Returns the factor on the learning rate for the parameter at `path`. 0 freezes it."""

    def is_per_class(self, path: tuple[str, ...]) -> bool:
        """Returns whether the last axis of the parameter at `path` has an entry for each of `classes`."""

    def loss(self, params: Params, clip: Mapping[str, Array], key: Array) -> tuple[Array, dict[str, Array]]:
        """Returns the loss of one training example, and its terms by name. A name with a slash is only for the log."""

    def initial_state(self, capacity: int | None = None, feature_size: int | None = None) -> Memory:
        """Returns an empty memory.

        Args:
            capacity: the number of track slots. The default is the number that the model was trained with.
            feature_size: the length of a re-ID feature. Only a model that takes any length needs it.
        """

    def step(self, params: Params, state: Memory, inputs: Mapping[str, Array]) -> tuple[Memory, Outputs]:
        """Tracks one frame, and returns the new memory and the frame's tracks."""


@runtime_checkable
class TrainsOnRollouts(Model, Protocol):
    """A model of boxes that learns from its own rollouts, as in DAgger: it tracks, and the labels correct it."""

    def initial_rollout_state(self, capacity: int, feature_size: int, objects: int) -> Any:
        """Returns the state that `label_rollout` carries, before the first frame of a clip with this many objects."""

    def label_rollout(self, params: Params, carry: Any, frames: Mapping[str, Array]) -> Any:
        """Tracks labelled frames. Returns the new `carry`, and each frame's training example and loss."""


def with_settings(model: Model, **changes: Any) -> Model:
    """Returns the same model with some fields of its config replaced."""
    if not changes:
        return model
    instance: Any = model
    changed: Model = dataclasses.replace(instance, config=dataclasses.replace(model.config, **changes))
    return changed
