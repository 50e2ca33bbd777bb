"""What every model offers the trainer and the tracker."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Protocol

from flax import struct

if TYPE_CHECKING:
    from collections.abc import Mapping

    from jaxtyping import Array, Bool, Float, Int

    from memot_jax.memory import Memory

Params = dict[str, Any]


@struct.dataclass
class Outputs:
    """One frame's result, a row for each memory slot. Only the `visible` rows mean anything."""

    visible: Bool[Array, " N"]
    ids: Int[Array, " N"]
    boxes: Float[Array, "N 4"]  # (x1, y1, x2, y2), with 0 and 1 at the picture's edges
    scores: Float[Array, " N"]
    classes: Int[Array, " N"]  # indices into the model's class names


class Model(Protocol):
    """A tracker as pure functions. It holds no arrays and is hashable, so it can be a static argument."""

    @property
    def config(self) -> Any:
        """The frozen dataclass of settings that it was built from."""

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of the classes that it tracks."""

    @property
    def image_size(self) -> tuple[int, int]:
        """The (height, width) of the canvas that frames are fitted into."""

    def init(self, key: Array) -> Params:
        """Random parameters."""

    def learning_rate_scale(self, path: tuple[str, ...]) -> float:
        """The share of the learning rate for the parameter at `path`; 0 freezes it."""

    def loss(self, params: Params, clip: Mapping[str, Array], key: Array) -> tuple[Array, dict[str, Array]]:
        """The loss of one clip, and its named parts."""

    def initial_state(self, capacity: int | None = None) -> Memory:
        """An empty memory with this many slots; by default, as many as it trained with."""

    def step(self, params: Params, state: Memory, inputs: Mapping[str, Array]) -> tuple[Memory, Outputs]:
        """Track one frame."""
