"""Loading a model: one that ships in the package, an export, or a training run's."""

import functools
from pathlib import Path
from typing import Any, get_args

import jax
import numpy as np
import safetensors.numpy
from flax import traverse_util

from memot_jax.core.buckets import AnyPath, downloaded, is_url, open_folder
from memot_jax.core.defaults import DEFAULT_MODEL, DeviceName
from memot_jax.core.devices import find_device, host_device
from memot_jax.core.errors import InputError
from memot_jax.core.files import atomic_write
from memot_jax.models.protocol import InputType, Model, Params
from memot_jax.ops.products import Precision
from memot_jax.weights import workdir
from memot_jax.weights.trained import (
    CONFIG_FILE,
    TrainedModel,
    build_model,
    describe,
    digest,
    read_saved_config,
    write_config,
)

SHIPPED = Path(__file__).parent / "shipped"
EXPORTED_PARAMS = "params"
NEXT_EXPORT = "next-export"  # holds a new export while it replaces the one around it, in a bucket
_SHIPPED_PARAMS = "parameters.safetensors"  # not Orbax, which is slow to import


def load(model: str | Path = DEFAULT_MODEL, device: DeviceName | None = None) -> TrainedModel:
    """Loads a model and its parameters.

    Args:
        model: a shipped model's name, an export, or a training run's folder, whose latest checkpoint is used.
            A folder may be gs://BUCKET/FOLDER.
        device: "cpu", "gpu" or "tpu", for the parameters. The default is an accelerator, if JAX has one.
    """
    return _load_on_host(model).on(find_device(device))


def load_for_tracking(
    model: str | Path | TrainedModel, precision: Precision | None, device: DeviceName | None
) -> TrainedModel:
    """Returns a model at the precision and on the device that `Tracker` runs it with. The arguments are `Tracker`'s."""
    if precision not in (None, *get_args(Precision)):
        raise InputError(f"precision is float32 or bfloat16, not {precision!r}")
    trained = model if isinstance(model, TrainedModel) else _load_on_host(model)
    if trained.model.input_type is InputType.BOXES:
        # It is small, and JAX would reserve most of a GPU's memory for it, which the user's detector needs.
        return trained.on(find_device(device) if device else host_device())
    trained = trained.on(find_device(device))
    return trained.at(precision) if precision else trained


def is_model(name: str) -> bool:
    """Returns whether `name` is something that `load` opens, rather than a checkpoint in the hub's format."""
    folder = Path(name).expanduser()
    markers = workdir.CHECKPOINTS, EXPORTED_PARAMS, _SHIPPED_PARAMS
    return is_url(name) or name in _shipped_names() or any((folder / marker).exists() for marker in markers)


def ship(run: Path, folder: Path) -> None:
    """Copies a training run's model into `folder`, in the form that the package ships."""
    trained = load(run)
    flat_params = traverse_util.flatten_dict(trained.params, sep="/")
    write_config(folder, describe(trained.model))
    with atomic_write(folder / _SHIPPED_PARAMS) as path:
        path.write_bytes(safetensors.numpy.save({name: np.asarray(array) for name, array in flat_params.items()}))


def _load_on_host(model: str | Path) -> TrainedModel:
    if model in _shipped_names():
        return _load_shipped(model)
    with open_folder(model) as folder:
        if not folder.exists():
            raise InputError(f"{model}: no such folder, and the shipped models are {', '.join(_shipped_names())}")
        is_being_replaced = (folder / NEXT_EXPORT / CONFIG_FILE).exists()
        return _load_folder(folder / NEXT_EXPORT if is_being_replaced else folder)


def _shipped_names() -> list[str]:
    return sorted(path.parent.name for path in SHIPPED.glob(f"*/{CONFIG_FILE}"))


@functools.cache
def _load_shipped(name: str) -> TrainedModel:
    return _load_folder(SHIPPED / name)


def _load_folder(folder: AnyPath) -> TrainedModel:
    config = read_saved_config(folder)
    model = build_model(config)
    if (folder / _SHIPPED_PARAMS).exists():
        with downloaded(folder / _SHIPPED_PARAMS) as file:
            params = traverse_util.unflatten_dict(safetensors.numpy.load_file(file), sep="/")
    else:
        params = _restore_params(folder, model, config)
    if not all(np.isfinite(array).all() for array in jax.tree.leaves(jax.device_get(params))):
        raise InputError(f"{folder}: its weights hold NaN or infinity, so training diverged; use an earlier checkpoint")
    return TrainedModel(model, params).on(host_device())


def _restore_params(folder: AnyPath, model: Model, config: dict[str, Any]) -> Params:
    """Reads the Orbax parameters of an export, or of a run's latest checkpoint."""
    from memot_jax.weights import storage

    is_export = "sha256" in config or (folder / EXPORTED_PARAMS).exists()
    if is_export:
        path = folder / EXPORTED_PARAMS
    elif (step := workdir.latest_step(folder)) is not None:
        path = workdir.item(folder, step, "params")
    else:
        raise InputError(f"{folder}: this run has not saved a checkpoint yet")
    with jax.default_device(host_device()):
        shapes = jax.eval_shape(model.init, jax.random.key(0))
        params: Params = storage.restore(path, shapes, jax.sharding.make_single_device_sharding(host_device()))
    if is_export and digest(params) != config.get("sha256"):
        raise InputError(f"{path}: damaged, as its numbers do not have the sha256 in {CONFIG_FILE}")
    return params
