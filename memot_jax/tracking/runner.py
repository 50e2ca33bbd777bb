"""A model's pure step, with its state kept between calls and grown as needed."""

import functools
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np

from memot_jax.memory import Memory
from memot_jax.models.protocol import Model, Outputs, Params
from memot_jax.tracking.bundle import Bundle
from memot_jax.weights.trained import TrainedModel

# Slots, and rows of padded detections. Each is compiled when it is first needed.
SIZES = (16, 48, 128, 256, 512, 1024, 2560, 6144)


class Runner:
    """Steps one video.

    Each array handed to XLA has a fixed cost, so the state, a frame's detections and the outputs each travel as one.
    """

    _state: Bundle
    _capacity: int

    def __init__(self, trained: TrainedModel) -> None:
        self._trained, self._evictions = trained, 0
        model = trained.model
        self._set(_initial_state(model, None if model.image_size else SIZES[0]))

    @property
    def state(self) -> Memory:
        """The memory after the last frame."""
        state: Memory = self._state.open()
        return state

    def take_features(self, size: int) -> None:
        """Make room for appearance features of this size, where there was room for none."""
        wider = _initial_state(self._trained.model, self._capacity, feature_size=size)
        self._set(jax.tree.map(lambda old, new: old if old.size else new, self.state, wider))

    def step_boxes(self, found: Mapping[str, np.ndarray], elapsed: float) -> Outputs:
        """One frame of detections, which are padded to as many rows as there are slots."""
        if len(found["boxes"]) > self._capacity:
            self._grow(len(found["boxes"]))

        def inputs() -> Bundle:
            padded = {name: _padded(x, self._capacity) for name, x in found.items()}
            return Bundle.of(padded | {"elapsed": np.array(elapsed, np.float32)})

        return self._advance(inputs)

    def step_pixels(self, inputs: Mapping[str, np.ndarray]) -> Outputs:
        """One picture."""
        return self._advance(lambda: inputs)

    def _advance(self, inputs: Callable[[], Any]) -> Outputs:
        """One step, as NumPy arrays. If it would evict a track, it is taken again with more slots."""
        while True:
            state, results = _step(self._trained.model, self._trained.params, self._state, inputs())
            outputs: Outputs
            outputs, evictions = results.open()
            if evictions == self._evictions:
                break
            if self._capacity >= SIZES[-1]:
                warnings.warn(f"more than {self._capacity} tracks at once: the longest unseen give way", stacklevel=5)
                break
            self._grow(self._capacity + 1)
        self._state, self._evictions = state, evictions
        return outputs

    def _grow(self, least: int) -> None:
        self._set(_grown(self.state, next(size for size in SIZES if size >= least)))

    def _set(self, state: Memory) -> None:
        """Put a state where the step's results will be, or the second frame would compile the step again."""
        device = jax.tree.leaves(self._trained.params)[0].sharding
        self._state = jax.device_put(Bundle.of(jax.device_get(state)), device)
        self._capacity = state.capacity


def _padded(x: np.ndarray, rows: int) -> np.ndarray:
    padded = np.zeros((rows, *x.shape[1:]), x.dtype)
    padded[: len(x)] = x
    return padded


_grown = jax.jit(Memory.grow, static_argnums=1)


@functools.partial(jax.jit, static_argnums=(0, 1), static_argnames="feature_size")
def _initial_state(model: Model, capacity: int | None, **options: Any) -> Memory:
    return model.initial_state(capacity, **options)


@functools.partial(jax.jit, static_argnums=0)
def _step(model: Model, params: Params, state: Bundle, inputs: Any) -> tuple[Bundle, Bundle]:
    memory, outputs = model.step(params, state.open(), inputs.open() if isinstance(inputs, Bundle) else inputs)
    return Bundle.of(memory), Bundle.of((outputs, memory.evictions))
