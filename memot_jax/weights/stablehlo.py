"""The tracking step as StableHLO, which `jax.export.deserialize` runs without this package."""

import dataclasses
from typing import Any

import jax
import numpy as np

from data_pipelines.errors import InputError
from memot_jax.models.memot.generators import frame_shapes
from memot_jax.models.protocol import TrackerOfBoxes
from memot_jax.weights.trained import TrainedModel

PLATFORMS = ("cpu", "cuda", "tpu")


def programs(trained: TrainedModel, capacity: int | None, feature_size: int | None) -> dict[str, bytes]:
    """The files of `initial_state()` and `step(state, inputs)`. The weights are constants, and the state a list."""
    model, params = trained.model, jax.device_get(trained.params)
    capacity = capacity or model.config.capacity
    options: dict[str, Any] = {}
    if isinstance(model, TrackerOfBoxes):
        if feature_size and model.feature_size not in (None, feature_size):
            raise InputError(f"this model takes features of size {model.feature_size}, not {feature_size}")
        options["feature_size"] = feature_size
        shapes = {"boxes": (capacity, 4), "scores": (capacity,), "classes": (capacity,), "elapsed": ()}
        shapes |= {"features": (capacity, feature_size)} if feature_size else {}
        inputs = {k: jax.ShapeDtypeStruct(x, np.int32 if k == "classes" else np.float32) for k, x in shapes.items()}
    elif feature_size:
        raise InputError("this model tracks pictures, and takes no features")
    else:
        inputs = frame_shapes(model.config)
        # Pallas's calls are not part of StableHLO's promise to stay readable.
        detector = dataclasses.replace(model.config.detector, attention="xla")
        model = dataclasses.replace(model, config=dataclasses.replace(model.config, detector=detector))  # type: ignore[type-var]
    state, structure = jax.tree.flatten(jax.eval_shape(lambda: model.initial_state(capacity, **options)))

    def initial_state() -> list[jax.Array]:
        return jax.tree.leaves(model.initial_state(capacity, **options))

    def step(state: list[jax.Array], inputs: dict[str, jax.Array]) -> tuple[list[jax.Array], dict[str, jax.Array]]:
        memory, outputs = model.step(params, jax.tree.unflatten(structure, state), inputs)
        return jax.tree.leaves(memory), vars(outputs) | {"evictions": memory.evictions}

    def serialized(function: Any, *arguments: Any) -> bytes:
        return bytes(jax.export.export(jax.jit(function), platforms=PLATFORMS)(*arguments).serialize())

    return {"initial_state.bin": serialized(initial_state), "step.bin": serialized(step, state, inputs)}
