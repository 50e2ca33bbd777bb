"""A video's memory, kept between calls and grown as needed."""

import itertools
import warnings
from collections.abc import Mapping, Sequence

import jax
import numpy as np

from memot_jax.memory import Memory
from memot_jax.models.protocol import Outputs
from memot_jax.tracking.program import program
from memot_jax.weights.trained import TrainedModel

# Slots, and rows of padded detections. Each is compiled when it is first needed.
SIZES = (16, 48, 128, 256, 512, 1024, 2560, 6144)


class Runner:
    """Holds the state of one video."""

    def __init__(self, trained: TrainedModel, feature_size: int, capacity: int = 0) -> None:
        self.trained, model = trained, trained.model
        self.program = program(
            model, capacity or (model.config.capacity if model.image_size else SIZES[0]), feature_size
        )
        self.state = self.program.empty

    @property
    def state(self) -> Memory:
        """The memory after the last frame."""
        state: Memory = self.program.state.unpack(np.asarray(self.words))
        return state

    @state.setter
    def state(self, state: Memory) -> None:
        # Where the step's results will be, or the second frame would compile the step again.
        device = jax.tree.leaves(self.trained.params)[0].sharding
        self.words, self.evictions = jax.device_put(self.program.state.pack(state), device), int(state.evictions)

    def make_room(self, slots: int, feature_size: int = 0) -> None:
        """Have at least so many slots, and room for appearance features of this size."""
        capacity, had = self.program.capacity, self.program.feature_size
        if slots > capacity or feature_size > had:
            before = self.state
            capacity = next(size for size in SIZES if size >= slots) if slots > capacity else capacity
            self.program = program(self.trained.model, capacity, max(feature_size, had))
            self.state = jax.tree.map(_enlarged, before, self.program.empty)


def advance(runners: Sequence[Runner], frames: Sequence[Mapping[str, np.ndarray] | None]) -> list[Outputs | None]:
    """Step videos of one model as a batch; one with no frame stands still. The outputs are NumPy arrays.

    A step that would evict a track is taken again with more slots.
    """
    given = [frame for frame in frames if frame is not None]
    if not given:
        return [None] * len(runners)
    slots = max([len(frame.get("boxes", ())) for frame in given] + [runner.program.capacity for runner in runners])
    feature_size = max(runner.program.feature_size for runner in runners)
    while True:
        for runner in runners:
            runner.make_room(slots, feature_size)
        first = runners[0]
        words, results = first.program.run(
            first.trained.params, [runner.words for runner in runners], [frame or given[0] for frame in frames]
        )
        steps = list(itertools.compress(zip(runners, words, results, strict=True), frames))
        if all(evictions == runner.evictions for runner, _, (_, evictions) in steps):
            break
        if first.program.capacity >= SIZES[-1]:
            warnings.warn(f"more than {SIZES[-1]} tracks at once: the longest unseen give way", stacklevel=4)
            break
        slots = first.program.capacity + 1
    for runner, state, (_, evictions) in steps:
        runner.words, runner.evictions = state, evictions
    return [outputs if frame else None for frame, (outputs, _) in zip(frames, results, strict=True)]


def _enlarged(small: np.ndarray, like: np.ndarray) -> np.ndarray:
    large = np.zeros_like(like)
    large[tuple(map(slice, small.shape))] = small
    return large
