"""`Tracker`: a model's pure step, with its state kept between calls."""

import dataclasses
import functools
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path

import jax
import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from data_pipelines.canvas import fit
from data_pipelines.errors import InputError
from data_pipelines.tables import NO_CLASS
from memot_jax.memory import Memory
from memot_jax.models.protocol import Model, Outputs, Params
from memot_jax.weights.workdir import TrainedModel, load

MAX_CAPACITY = 2400


@dataclasses.dataclass(frozen=True)
class Tracks:
    """The objects seen in one frame, by rising id."""

    ids: np.ndarray  # [K], from 1 and never reused
    boxes: np.ndarray  # [K, 4] as (x1, y1, x2, y2) in pixels; they may reach past the picture's edges
    scores: np.ndarray  # [K]
    classes: np.ndarray  # [K], indices into `Tracker.class_names`
    rows: np.ndarray  # [K], the input row behind each track; -1 where the box is predicted, as all of MeMOT's are

    def __len__(self) -> int:
        return len(self.ids)


class Tracker:
    """Follows the objects of one video, a frame at a time.

    Args:
        model: a training run's folder, or what `memot_jax.load` returned.
        classes: the names of the classes to report; by default, all that the model knows.
    """

    def __init__(self, model: str | Path | TrainedModel, *, classes: Iterable[str] | None = None) -> None:
        self._trained = model if isinstance(model, TrainedModel) else load(model)
        self.class_names = self._trained.model.classes
        wanted = self.class_names if classes is None else [classes] if isinstance(classes, str) else list(classes)
        if unknown := [name for name in wanted if name not in self.class_names]:
            raise InputError(f"the model has no class {unknown[0]!r}; it knows {', '.join(self.class_names)}")
        self._wanted = np.isin(self.class_names, wanted)
        self.reset()

    def reset(self) -> None:
        """Forget every track, for a new video. Ids count from 1 again."""
        self._state = self._place(self._trained.initial_state())

    def update(self, *, image: ArrayLike) -> Tracks:
        """Track the next frame: an RGB picture, uint8 [H, W, 3], of any size."""
        pixels = np.asarray(image)
        if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] != 3 or not pixels.size:
            raise InputError(f"an image is uint8 [H, W, 3] in RGB order, not {pixels.dtype} {list(pixels.shape)}")
        canvas, size = fit(Image.fromarray(pixels), self._trained.model.image_size)
        out = self._advance({"image": canvas, "size": size})
        visible, ids, boxes, scores, classes = map(
            np.asarray, (out.visible, out.ids, out.boxes, out.scores, out.classes)
        )
        slots = np.flatnonzero(visible & self._wanted[classes])
        slots = slots[np.argsort(ids[slots])]
        scale = np.array(pixels.shape[1::-1] * 2, np.float32)
        return Tracks(ids[slots], boxes[slots] * scale, scores[slots], classes[slots], np.full(len(slots), -1))

    def label_classes(self, classes: np.ndarray) -> np.ndarray:
        """`Tracks.classes` as MOTChallenge files number them: from 1, or -1 if the model has only one."""
        return classes + 1 if len(self.class_names) > 1 else np.full(len(classes), NO_CLASS)

    def _advance(self, inputs: Mapping[str, np.ndarray]) -> Outputs:
        """One step. If it would evict a track, it is taken again with twice the slots."""
        while True:
            state, outputs = _step(self._trained.model, self._trained.params, self._state, inputs)
            if int(state.evictions) == int(self._state.evictions):
                break
            if state.capacity >= MAX_CAPACITY:
                warnings.warn(f"more than {state.capacity} tracks at once: the longest unseen give way", stacklevel=3)
                break
            self._state = self._state.grow(min(2 * state.capacity, MAX_CAPACITY))
        self._state = state
        return outputs

    def _place(self, state: Memory) -> Memory:
        """Put a state where the step's results will be, or the second frame would compile the step again."""
        placed: Memory = jax.device_put(state, jax.tree.leaves(self._trained.params)[0].sharding)
        return placed


@functools.partial(jax.jit, static_argnums=0)
def _step(model: Model, params: Params, state: Memory, inputs: Mapping[str, jax.Array]) -> tuple[Memory, Outputs]:
    return model.step(params, state, inputs)
