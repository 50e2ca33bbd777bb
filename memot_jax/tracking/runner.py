"""A model's pure step, with its state kept between calls and grown as needed."""

import functools
import warnings
from collections.abc import Mapping

import jax
import numpy as np

from memot_jax.memory import Memory
from memot_jax.models.protocol import Model, Outputs, Params
from memot_jax.weights.trained import TrainedModel

# Slots, and rows of padded detections. Each is compiled when it is first needed.
SIZES = (16, 48, 128, 320, 1024, 2560, 6144)


class Runner:
    """Steps one video. `options` go to the model's `initial_state`."""

    def __init__(self, trained: TrainedModel) -> None:
        self._trained = trained
        self.state = self._place(trained.initial_state(None if trained.model.image_size else SIZES[0]))

    def take_features(self, size: int) -> None:
        """Make room for appearance features of this size, where there was room for none."""
        wider = self._trained.initial_state(self.state.capacity, feature_size=size)
        self.state = self._place(jax.tree.map(lambda old, new: old if old.size else new, self.state, wider))

    def step_boxes(self, found: Mapping[str, np.ndarray], elapsed: float) -> Outputs:
        """One frame of detections, which are padded to as many rows as there are slots."""
        if len(found["boxes"]) > self.state.capacity:
            self._grow(len(found["boxes"]))
        return self.step({"elapsed": np.asarray(elapsed, np.float32)}, found)

    def step(self, inputs: Mapping[str, np.ndarray], rows: Mapping[str, np.ndarray] | None = None) -> Outputs:
        """One step, as NumPy arrays. If it would evict a track, it is taken again with more slots."""
        while True:
            padded = {name: _padded(x, self.state.capacity) for name, x in (rows or {}).items()}
            state, outputs = _step(self._trained.model, self._trained.params, self.state, {**inputs, **padded})
            if int(state.evictions) == int(self.state.evictions):
                break
            if state.capacity >= SIZES[-1]:
                warnings.warn(f"more than {state.capacity} tracks at once: the longest unseen give way", stacklevel=4)
                break
            self._grow(state.capacity + 1)
        self.state = state
        arrays: Outputs = jax.tree.map(np.asarray, outputs)
        return arrays

    def _grow(self, least: int) -> None:
        self.state = self._place(_grown(self.state, next(size for size in SIZES if size >= least)))

    def _place(self, state: Memory) -> Memory:
        """Put a state where the step's results will be, or the second frame would compile the step again."""
        placed: Memory = jax.device_put(state, jax.tree.leaves(self._trained.params)[0].sharding)
        return placed


def _padded(x: np.ndarray, rows: int) -> np.ndarray:
    padded = np.zeros((rows, *x.shape[1:]), x.dtype)
    padded[: len(x)] = x
    return padded


_grown = jax.jit(Memory.grow, static_argnums=1)


@functools.partial(jax.jit, static_argnums=0)
def _step(model: Model, params: Params, state: Memory, inputs: Mapping[str, jax.Array]) -> tuple[Memory, Outputs]:
    return model.step(params, state, inputs)
