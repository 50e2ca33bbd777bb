"""What every model offers the trainer and the tracker."""

from __future__ import annotations

import enum
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

from flax import struct

if TYPE_CHECKING:
    from collections.abc import Mapping

    from jax import ShapeDtypeStruct
    from jaxtyping import Array, Bool, Float, Int

    from memot_jax.memory import Memory

Params = dict[str, Any]


class InputType(enum.Enum):
    """What a model's `step` takes of a frame."""

    BOXES = "boxes"  # any detector's output
    IMAGE = "image"  # the pixels
    DETR_OUTPUTS = "detr_outputs"  # the raw outputs of the built-in detector


@struct.dataclass
class Outputs:
    """One frame's result, a row for each memory slot. Only the `visible` rows mean anything."""

    visible: Bool[Array, " N"]
    ids: Int[Array, " N"]
    boxes: Float[Array, "N 4"]  # (x1, y1, x2, y2): in the input boxes' units, or in shares of the picture
    scores: Float[Array, " N"]
    classes: Int[Array, " N"]  # the input boxes' classes, or indices into the model's class names
    rows: Int[Array, " N"]  # the input box behind each track; -1 where its box is only predicted


class Model(Protocol):
    """A tracker as pure functions. It holds no arrays and is hashable, so it can be a static argument."""

    @property
    def config(self) -> Any:
        """The frozen dataclass of settings that it was built from."""

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of the classes that it tracks; none if it takes boxes, which bring their own."""

    @property
    def input_type(self) -> InputType:
        """What `step` takes of a frame."""

    def input_shapes(self, max_detections: int, feature_size: int) -> dict[str, ShapeDtypeStruct]:
        """Returns the shape and type of each of `step`'s inputs.

        Args:
            max_detections: the number of rows that detections are padded to. Only a model of boxes uses it.
            feature_size: the length of a re-ID feature, or 0 for none. Only a model of boxes uses it.
        """

    @property
    def image_size(self) -> tuple[int, int] | None:
        """The (height, width) of the canvas that frames are fitted into; None if it takes boxes."""

    @property
    def reads_detr(self) -> bool:
        """Whether a picture reaches it as the built-in detector's outputs, rather than as pixels or boxes."""

    def init(self, key: Array) -> Params:
        """Random parameters."""

    def learning_rate_scale(self, path: tuple[str, ...]) -> float:
        """The share of the learning rate for the parameter at `path`; 0 freezes it."""

    def is_per_class(self, path: tuple[str, ...]) -> bool:
        """Whether the last axis of the parameter at `path` runs over `classes`."""

    def loss(self, params: Params, clip: Mapping[str, Array], key: Array) -> tuple[Array, dict[str, Array]]:
        """The loss of one clip, and its named parts."""

    def initial_state(self, capacity: int | None = None) -> Memory:
        """An empty memory with this many slots; by default, as many as it trained with."""

    def step(self, params: Params, state: Memory, inputs: Mapping[str, Array]) -> tuple[Memory, Outputs]:
        """Track one frame."""


@runtime_checkable
class TrackerOfBoxes(Model, Protocol):
    """A model whose inputs are a detector's boxes, as `detections.Detections.of` takes them, and `elapsed` seconds."""

    @property
    def feature_size(self) -> int | None:
        """The size of the appearance features that it takes; None for any."""

    def initial_state(self, capacity: int | None = None, feature_size: int | None = None) -> Memory:
        """An empty memory with this many slots, for features of this size."""


@runtime_checkable
class SelfTaught(TrackerOfBoxes, Protocol):
    """A model whose `loss` takes packs of its own histories, which `teach` makes from labelled frames."""

    def start_teaching(self, capacity: int, feature_size: int, objects: int) -> Any:
        """What `teach` carries, before the first frame of a clip with this many objects."""

    def teach(self, params: Params, carry: Any, frames: Mapping[str, Array]) -> Any:
        """Returns the new `carry`, and for each frame its rows of "tracks" and "detections", and its loss."""
