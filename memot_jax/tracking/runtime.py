"""Running a model's pure step frame by frame: compiling it, keeping its memory, and resizing that memory on demand."""

import collections
import functools
import math
import threading
import time
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from memot_jax.core.arrays import pad_to
from memot_jax.core.devices import host_device
from memot_jax.models.memory import Memory
from memot_jax.models.protocol import InputType, Model, Outputs, Params, with_settings
from memot_jax.tracking.idle import IdleWorker
from memot_jax.weights.trained import TrainedModel

# The numbers of track slots that a memory grows through. Each is a program of its own to compile.
CAPACITIES = (16, 48, 128, 256, 512, 1024, 2560, 6144)
_MAX_PRECOMPILED = 256  # the sizes up to this, and the next one up, are compiled before a crowd needs them
_SHRINK_FRAMES = 60  # a memory shrinks if this many frames in a row would each have filled at most half a smaller one

_IDLE_WORKER = IdleWorker()

type Inputs = Mapping[str, np.ndarray]  # one frame's inputs to a model's step


class StepResult(NamedTuple):
    """What one video gets from a step."""

    outputs: Outputs
    alive: Any  # [N] whether each slot holds a track
    evictions: Any  # how many tracks have been dropped so far for lack of a slot


class FlatLayout:
    """Packs a pytree of float32, int32 and bool arrays, bit for bit, into one int32 vector.

    Each array that is passed to or from XLA has a fixed cost, which for small arrays outweighs the model's own.
    """

    def __init__(self, example: Any) -> None:
        leaves, self._structure = jax.tree.flatten(example)
        self._fields = []
        self.size = 0
        for leaf in leaves:
            start = self.size
            self.size += math.prod(leaf.shape)
            self._fields.append((slice(start, self.size), leaf.shape, np.dtype(leaf.dtype)))

    def pack(self, tree: Any) -> Any:
        """Returns the vector for a tree like the example. NumPy arrays give a NumPy vector."""
        leaves = [leaf.astype(np.int32) if leaf.dtype == bool else leaf for leaf in jax.tree.leaves(tree)]
        concatenate: Any = jnp.concatenate if isinstance(leaves[0], jax.Array) else np.concatenate
        return concatenate([leaf.reshape(-1).view(np.int32) for leaf in leaves])

    def unpack(self, vector: Any) -> Any:
        """Returns the tree. For a NumPy vector, every array but the boolean ones is a view into it."""
        leaves = (
            (vector[span] != 0 if dtype.kind == "b" else vector[span].view(dtype)).reshape(shape)
            for span, shape, dtype in self._fields
        )
        return jax.tree.unflatten(self._structure, leaves)


class CompiledStep:
    """A model's step for one memory capacity and re-ID feature size. `compiled_step` shares these between trackers."""

    def __init__(self, model: Model, capacity: int, feature_size: int) -> None:
        self.model = model
        self.capacity = capacity
        self.feature_size = feature_size
        with jax.default_device(host_device()), jax.enable_x64(False):
            self.empty_state: Memory = jax.device_get(jax.jit(lambda: model.initial_state(capacity, feature_size))())
        self.state_layout = FlatLayout(self.empty_state)
        self._result_layout = FlatLayout(StepResult(Outputs.shapes(capacity), np.zeros(capacity, bool), np.int32(0)))
        # Detections are padded to as many rows as there are slots. An image is large, and is passed as it is.
        self._input_layout = None
        if model.input_type is InputType.BOXES:
            shapes = model.input_shapes(capacity, feature_size)
            if feature_size:  # as there always are where there are images
                shapes["camera_shift"] = jax.ShapeDtypeStruct((2,), np.float32)
            self._input_layout = FlatLayout(shapes)
        self._jitted_step = jax.jit(self._batched_step)
        self._compiled_batch_sizes: set[int] = set()
        self._compiler: threading.Thread | None = None

    def __call__(
        self, trained: TrainedModel, states: Sequence[jax.Array], frames: Sequence[Inputs]
    ) -> tuple[Sequence[jax.Array], list[StepResult]]:
        """Steps a batch of videos. Returns each one's new packed state, and its result as NumPy arrays."""
        packed_frames = [self._pack_inputs(inputs) for inputs in frames]
        with jax.enable_x64(False):  # the caller's program may have turned it on, and the state is packed as 32 bits
            states, results = self._jitted_step(trained.params, trained.thresholds, states, packed_frames)
        self._compiled_batch_sizes.add(len(frames))
        return states, [self._result_layout.unpack(vector) for vector in np.asarray(results)]

    def choose_batch_size(self, trained: TrainedModel, frames: Sequence[Inputs], last_size: int) -> int:
        """Returns how many of these videos to step at once.

        Each batch size is a program of its own. So that no video waits when a camera is added or removed, the last
        size stays in use while another thread compiles the new one.
        """
        if len(frames) in self._compiled_batch_sizes or last_size not in self._compiled_batch_sizes:
            return len(frames)
        if not (self._compiler and self._compiler.is_alive()):
            states = [trained.place(self.state_layout.pack(self.empty_state))] * len(frames)
            self._compiler = threading.Thread(target=self, args=(trained, states, frames), name="memot-compile")
            self._compiler.start()
        return last_size

    def in_batches(
        self, trained: TrainedModel, states: Sequence[jax.Array], frames: Sequence[Inputs], batch_size: int
    ) -> tuple[list[jax.Array], list[StepResult]]:
        """Steps the videos in batches of exactly this size. The last batch is filled up with its last video."""
        new_states: list[jax.Array] = []
        results = []
        for start in range(0, len(frames), batch_size):
            indices = [min(index, len(frames) - 1) for index in range(start, start + batch_size)]
            batch_states, batch_results = self(trained, [states[i] for i in indices], [frames[i] for i in indices])
            new_states += batch_states
            results += batch_results
        return new_states[: len(frames)], results[: len(frames)]

    def _pack_inputs(self, inputs: Inputs) -> Any:
        if not self._input_layout:
            return inputs
        vector = np.zeros(self._input_layout.size, np.int32)
        views = self._input_layout.unpack(vector)
        for name, array in inputs.items():
            rows = slice(len(array)) if array.ndim else ()
            views[name][rows] = array
        return vector

    def _batched_step(
        self, params: Params, thresholds: Mapping[str, Any], states: Sequence[jax.Array], frames: Sequence[Any]
    ) -> tuple[list[jax.Array], jax.Array]:
        model = with_settings(self.model, **thresholds)

        def step(state: jax.Array, frame: Any) -> tuple[jax.Array, jax.Array]:
            inputs = self._input_layout.unpack(frame) if self._input_layout else frame
            memory, outputs = model.step(params, self.state_layout.unpack(state), inputs)
            result = StepResult(outputs, memory.alive, memory.evictions)
            return self.state_layout.pack(memory), self._result_layout.pack(result)

        if len(states) == 1:  # vmap would slow a single video down
            state, result = step(states[0], frames[0])
            return [state], result[None]
        stacked_frames = jax.tree.map(lambda *leaves: jnp.stack(leaves), *frames)
        new_states, results = jax.vmap(step)(jnp.stack(states), stacked_frames)
        return list(new_states), results


@functools.cache
def compiled_step(model: Model, capacity: int, feature_size: int) -> CompiledStep:
    """Returns the one `CompiledStep` of this process for these arguments."""
    return CompiledStep(model, capacity, feature_size)


class Runner:
    """Holds one video's memory between frames, on the device that the model's parameters are on.

    Args:
        trained: the model.
        feature_size: the length of a re-ID feature, or 0 for none.
        capacity: the number of track slots to start with. 0 chooses it.
    """

    def __init__(self, trained: TrainedModel, feature_size: int, capacity: int = 0) -> None:
        self.trained = trained
        model = trained.model
        if not capacity:
            capacity = CAPACITIES[0] if model.input_type is InputType.BOXES else model.config.capacity
        self.step = compiled_step(model, capacity, feature_size)
        self.state = self.step.empty_state
        self.slots_used: list[int] = []  # in each frame since the last chance to shrink
        self.batch_size = 0  # of the last step
        self._precompiled_for: tuple[CompiledStep, int] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        # A compiled step cannot be pickled, so a copy looks up its own.
        return Runner, (self.trained, self.step.feature_size, self.step.capacity), {"state": self.state}

    def __setstate__(self, saved: Mapping[str, Memory]) -> None:
        self.state = saved["state"]

    @property
    def state(self) -> Memory:
        """The memory after the last frame, as NumPy arrays."""
        state: Memory = self.step.state_layout.unpack(np.asarray(self.packed_state))
        return state

    @state.setter
    def state(self, state: Memory) -> None:
        # It must be placed as the step's results will be, or the second frame would compile the step again.
        self.packed_state = self.trained.place(self.step.state_layout.pack(state))
        self.evictions = int(state.evictions)

    def grow(self, slots: int, feature_size: int) -> None:
        """Enlarges the memory, if need be, to at least this many slots and this length of re-ID feature."""
        capacity = self.step.capacity
        if slots <= capacity and feature_size <= self.step.feature_size:
            return
        self._resize(_capacity_for(slots) if slots > capacity else capacity, max(feature_size, self.step.feature_size))

    def forget_features(self) -> None:
        """Drops all that the memory holds of re-ID features, so that features of another kind can follow."""
        if self.step.feature_size:
            self._resize(self.step.capacity, feature_size=0)

    def _resize(self, capacity: int, feature_size: int) -> None:
        old_arrays: dict[Any, Any] = dict(jax.tree.leaves_with_path(self.state))
        self.step = compiled_step(self.trained.model, capacity, feature_size)
        self.state = jax.tree.map_with_path(
            # Some arrays exist only once there are features.
            lambda path, empty: pad_to(old_arrays[path], empty.shape) if path in old_arrays else empty,
            self.step.empty_state,
        )

    def precompile(self) -> None:
        """Has the other sizes of the memory compiled in idle time, so that a live video never waits for one."""
        step = self.step
        batch_size = self.batch_size
        if (step, batch_size) == self._precompiled_for or step.model.input_type is not InputType.BOXES:
            return
        largest = max(_MAX_PRECOMPILED, _capacity_for(step.capacity + 1))
        capacities = sorted((size for size in CAPACITIES if size <= largest), key=lambda size: size <= step.capacity)
        jobs = (functools.partial(_compile, self.trained, size, step.feature_size, batch_size) for size in capacities)
        if _IDLE_WORKER.offer(jobs, owner=self):
            self._precompiled_for = step, batch_size

    def shrink(self, capacity: int) -> None:
        """Reduces the memory to this many slots, if it has more. They must be enough for its tracks."""
        if capacity < self.step.capacity:
            state = self.state.shrunk(capacity)
            self.step = compiled_step(self.trained.model, capacity, self.step.feature_size)
            self.state = state


def step_runners(runners: Sequence[Runner], frames: Sequence[Inputs | None]) -> list[StepResult | None]:
    """Steps several videos that share their weights, and returns each one's result as NumPy arrays.

    Videos with the same settings and feature size form a batch. A video whose frame is None keeps its state.
    """
    if len(runners) == 1:
        return _step_batch(runners, frames)
    batches = collections.defaultdict(list)
    for index, runner in enumerate(runners):
        batches[runner.trained.model, runner.step.feature_size].append(index)
    results: dict[int, StepResult | None] = {}
    for indices in batches.values():
        batch_results = _step_batch([runners[index] for index in indices], [frames[index] for index in indices])
        results.update(zip(indices, batch_results, strict=True))
    return [results[index] for index in range(len(runners))]


def _step_batch(runners: Sequence[Runner], frames: Sequence[Inputs | None]) -> list[StepResult | None]:
    """Does `step_runners` for one batch. A step that would evict a track is repeated with more slots."""
    active = [index for index, frame in enumerate(frames) if frame is not None]
    if not active:
        return [None] * len(runners)
    start = time.perf_counter()
    if any(len(runner.slots_used) >= _SHRINK_FRAMES for runner in runners):
        _shrink_to_recent_use(runners)
    # The batch keeps its size, so that it is compiled once: an idle video is stepped on another's frame, to no effect.
    filler: Any = frames[active[0]]
    batch = [filler if frame is None else frame for frame in frames]
    detection_count = max(len(frame.get("boxes", ())) for frame in batch)
    slots = max(detection_count, *(runner.step.capacity for runner in runners))
    trained = runners[0].trained
    last_batch_size = max(runner.batch_size for runner in runners)
    while True:
        for runner in runners:
            runner.grow(slots, runner.step.feature_size)
        step = runners[0].step
        batch_size = step.choose_batch_size(trained, batch, last_batch_size)
        states, results = step.in_batches(trained, [runner.packed_state for runner in runners], batch, batch_size)
        if all(results[index].evictions == runners[index].evictions for index in active):
            break
        if step.capacity >= CAPACITIES[-1]:
            warnings.warn(f"more than {CAPACITIES[-1]} tracks at once: the longest lost are dropped", stacklevel=5)
            break
        slots = step.capacity + 1
    for index in active:
        runners[index].packed_state = states[index]
        runners[index].evictions = results[index].evictions
        runners[index].slots_used.append(max(detection_count, int(results[index].alive.sum())))
    _IDLE_WORKER.busy_seconds += time.perf_counter() - start
    for runner in runners:
        runner.batch_size = batch_size
    runners[0].precompile()
    return [None if frame is None else result for frame, result in zip(frames, results, strict=True)]


def _shrink_to_recent_use(runners: Sequence[Runner]) -> None:
    """Gives back the slots of a crowd that has left, since a step takes time for free slots too."""
    most_used = max(max([*runner.slots_used, int(runner.state.alive.sum())]) for runner in runners)
    for runner in runners:
        runner.slots_used.clear()
        if runner.trained.model.input_type is InputType.BOXES:
            runner.shrink(_capacity_for(2 * most_used))


def _compile(trained: TrainedModel, capacity: int, feature_size: int, batch_size: int) -> None:
    """Compiles the step of a model of boxes for one size, by running it on empty frames."""
    runner = Runner(trained, feature_size, capacity)
    runner.step(trained, [runner.packed_state] * batch_size, [{}] * batch_size)


def _capacity_for(slots: int) -> int:
    """Returns the smallest capacity that has this many slots, or else the largest."""
    return next((size for size in CAPACITIES if size >= slots), CAPACITIES[-1])
