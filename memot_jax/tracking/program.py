"""A model's step, compiled for one size of memory."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from memot_jax.memory import Memory
from memot_jax.models.protocol import Model, Outputs, Params, TrackerOfBoxes
from memot_jax.tracking.bundle import Bundle


class Program:
    """Each array handed to XLA has a fixed cost, so the state, a frame's boxes and the outputs each travel as one."""

    def __init__(self, model: Model, capacity: int, feature_size: int) -> None:
        self.model, self.capacity, self.feature_size = model, capacity, feature_size
        options = {"feature_size": feature_size} if isinstance(model, TrackerOfBoxes) else {}
        self.empty: Memory = jax.device_get(jax.jit(lambda: model.initial_state(capacity, **options))())
        self.state = Bundle(self.empty)
        whole, real = np.zeros(capacity, np.int32), np.zeros(capacity, np.float32)
        boxes, features = (np.zeros((capacity, width), np.float32) for width in (4, feature_size))
        self._results = Bundle((Outputs(whole > 0, whole, boxes, real, whole, whole), whole[0]))  # type: ignore[arg-type]
        frame = {"boxes": boxes, "scores": real, "classes": whole, "features": features, "elapsed": real[0]}
        self._frame = Bundle(frame) if options else None
        self._step = jax.jit(self._pure_step)

    def run(
        self, params: Params, states: Sequence[Any], frames: Sequence[Mapping[str, np.ndarray]]
    ) -> tuple[Sequence[Any], list[tuple[Outputs, int]]]:
        """Step some videos as a batch. Returns their packed states, and on the host their outputs and evictions."""
        states, results = self._step(params, states, [self._packed(frame) for frame in frames])
        return states, [self._results.unpack(words) for words in np.asarray(results)]

    def _packed(self, frame: Mapping[str, np.ndarray]) -> Any:
        """Boxes are padded to as many rows as there are slots. A picture goes as it is."""
        if not self._frame:
            return frame
        words = np.zeros(self._frame.size, np.int32)
        padded = self._frame.unpack(words)
        for name, x in frame.items():
            padded[name][slice(len(x)) if x.ndim else ()] = x
        return words

    def _pure_step(self, params: Params, states: Sequence[Any], frames: Sequence[Any]) -> tuple[Any, Any]:
        def one(state: Any, frame: Any) -> tuple[Any, Any]:
            inputs = self._frame.unpack(frame) if self._frame else frame
            memory, outputs = self.model.step(params, self.state.unpack(state), inputs)
            return self.state.pack(memory), self._results.pack((outputs, memory.evictions))

        if len(states) == 1:
            state, results = one(states[0], frames[0])
            return [state], results[None]
        after, results = jax.vmap(one)(*jax.tree.map(lambda *x: jnp.stack(x), *zip(states, frames, strict=True)))
        return list(after), results


program: Callable[..., Program] = functools.cache(Program)
