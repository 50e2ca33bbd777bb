"""The tracking step as StableHLO, which `jax.export.deserialize` runs without this package."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax

from memot_jax.core.errors import InputError
from memot_jax.models.protocol import InputType, with_settings
from memot_jax.weights.trained import TrainedModel

PLATFORMS = ("cpu", "cuda", "tpu")


def programs(trained: TrainedModel, capacity: int | None, feature_size: int | None) -> dict[str, bytes]:
    """Serializes `initial_state()` and `step(state, inputs)`. The weights are constants, and the state is a list.

    Args:
        trained: the model.
        capacity: the number of track slots and of detection rows. The default is the number it was trained with.
        feature_size: the length of a re-ID feature, or None for no features.

    Returns:
        The contents of each program's file, by file name.
    """
    model = trained.model
    params = jax.device_get(trained.params)
    capacity = capacity or model.config.capacity
    if feature_size and model.input_type is not InputType.BOXES:
        raise InputError("this model tracks images, and takes no features")
    if feature_size and model.feature_size not in (None, feature_size):
        raise InputError(f"this model takes features of size {model.feature_size}, not {feature_size}")
    if model.input_type is InputType.IMAGE:
        # StableHLO does not promise that later versions can read a Pallas kernel.
        model = with_settings(model, detector=dataclasses.replace(model.config.detector, attention="xla"))
    state_shapes, structure = jax.tree.flatten(jax.eval_shape(lambda: model.initial_state(capacity, feature_size)))

    def initial_state() -> list[jax.Array]:
        return jax.tree.leaves(model.initial_state(capacity, feature_size))

    def step(state: list[jax.Array], inputs: dict[str, jax.Array]) -> tuple[list[jax.Array], dict[str, jax.Array]]:
        memory, outputs = model.step(params, jax.tree.unflatten(structure, state), inputs)
        return jax.tree.leaves(memory), vars(outputs) | {"evictions": memory.evictions}

    return {
        "initial_state.bin": _serialize(initial_state),
        "step.bin": _serialize(step, state_shapes, model.input_shapes(capacity, feature_size or 0)),
    }


def _serialize(function: Callable[..., Any], *argument_shapes: Any) -> bytes:
    exported = jax.export.export(jax.jit(function), platforms=PLATFORMS)(*argument_shapes)
    return bytes(exported.serialize())
