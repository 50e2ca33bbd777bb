"""Opening a model: one that ships in the package, an export, or a training run's."""

import functools
from pathlib import Path

import jax
import numpy as np
import safetensors.numpy
from flax import traverse_util

from data_pipelines.atomic import replacing
from data_pipelines.errors import InputError
from memot_jax.defaults import DEFAULT_MODEL
from memot_jax.weights import workdir
from memot_jax.weights.trained import (
    CONFIG_FILE,
    TrainedModel,
    build_model,
    describe,
    digest,
    read_config,
    write_config,
)

SHIPPED = Path(__file__).parent / "shipped"
# Not Orbax, so that tracking with a shipped model need not import it.
_PARAMETERS = "parameters.safetensors"
EXPORTED_PARAMS = "params"


def load(model: str | Path = DEFAULT_MODEL) -> TrainedModel:
    """A shipped model by name, an export, or the model in a training run's folder at its latest checkpoint."""
    if model in _shipped_names():
        return _load_shipped(model)
    folder = Path(model).expanduser()
    if not folder.exists():
        raise InputError(f"{model}: no such folder, and the shipped models are {', '.join(_shipped_names())}")
    return _load_folder(folder)


def is_model(name: str) -> bool:
    """Whether `load` is what opens this, rather than a checkpoint in the hub's format."""
    parts = workdir.CHECKPOINTS, EXPORTED_PARAMS, _PARAMETERS
    return name in _shipped_names() or any((Path(name).expanduser() / part).exists() for part in parts)


def ship(run: Path, folder: Path) -> None:
    """Copy a training run's model into the form that the package holds."""
    trained = load(run)
    flat = traverse_util.flatten_dict(trained.params, sep="/")
    write_config(folder, describe(trained.model))
    with replacing(folder / _PARAMETERS) as path:
        path.write_bytes(safetensors.numpy.save({name: np.asarray(x) for name, x in flat.items()}))


def _shipped_names() -> list[str]:
    return sorted(path.parent.name for path in SHIPPED.glob(f"*/{CONFIG_FILE}"))


@functools.cache
def _load_shipped(name: str) -> TrainedModel:
    return _load_folder(SHIPPED / name)


def _load_folder(folder: Path) -> TrainedModel:
    config, device = read_config(folder), jax.local_devices()[0]
    model = build_model(config)
    if (folder / _PARAMETERS).is_file():
        flat = safetensors.numpy.load_file(folder / _PARAMETERS)
        return TrainedModel(model, jax.device_put(traverse_util.unflatten_dict(flat, sep="/"), device))

    from memot_jax.weights import storage

    exported, step = "sha256" in config or (folder / EXPORTED_PARAMS).exists(), workdir.latest_step(folder)
    if not exported and step is None:
        raise InputError(f"{folder}: this run has not saved a checkpoint yet")
    path = folder / EXPORTED_PARAMS if exported else workdir.item(folder, step or 0, "params")
    params = storage.restore(path, jax.eval_shape(model.init, jax.random.key(0)), jax.device_put(0, device).sharding)
    if exported and digest(params) != config.get("sha256"):
        raise InputError(f"{path}: damaged, as its numbers do not have the sha256 in {CONFIG_FILE}")
    return TrainedModel(model, params)
