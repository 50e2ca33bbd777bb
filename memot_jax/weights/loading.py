"""Opening a model: one that ships in the package, or a training run's."""

import functools
from pathlib import Path

import jax
import numpy as np
import safetensors.numpy
from flax import traverse_util

from data_pipelines.atomic import replacing
from data_pipelines.errors import InputError
from memot_jax.weights.trained import CONFIG_FILE, TrainedModel, build_model, read_config, write_config

DEFAULT_MODEL = "mmtt-plus"
SHIPPED = Path(__file__).parent / "shipped"
# Not Orbax, so that tracking with a shipped model need not import it.
_PARAMETERS = "parameters.safetensors"


def load(model: str | Path = DEFAULT_MODEL) -> TrainedModel:
    """A shipped model by name, or the model in a training run's folder at its latest checkpoint."""
    if model in _shipped_names():
        return _load_shipped(model)
    folder = Path(model).expanduser()
    if not folder.exists():
        raise InputError(f"{model}: no such folder, and the shipped models are {', '.join(_shipped_names())}")
    return _load_folder(folder)


def is_model(name: str) -> bool:
    """Whether `load` is what opens this, rather than a checkpoint in the hub's format."""
    return name in _shipped_names() or (Path(name).expanduser() / "checkpoints").is_dir()


def ship(run: Path, folder: Path) -> None:
    """Copy a training run's model into the form that the package holds."""
    config, flat = read_config(run), traverse_util.flatten_dict(load(run).params, sep="/")
    write_config(folder, {name: config[name] for name in ("architecture", "model")})
    with replacing(folder / _PARAMETERS) as path:
        path.write_bytes(safetensors.numpy.save({name: np.asarray(x) for name, x in flat.items()}))


def _shipped_names() -> list[str]:
    return sorted(path.parent.name for path in SHIPPED.glob(f"*/{CONFIG_FILE}"))


@functools.cache
def _load_shipped(name: str) -> TrainedModel:
    return _load_folder(SHIPPED / name)


def _load_folder(folder: Path) -> TrainedModel:
    model, device = build_model(read_config(folder)), jax.local_devices()[0]
    if (folder / _PARAMETERS).is_file():
        flat = safetensors.numpy.load_file(folder / _PARAMETERS)
        return TrainedModel(model, jax.device_put(traverse_util.unflatten_dict(flat, sep="/"), device))

    from memot_jax.weights import workdir

    step = workdir.latest_step(folder)
    if step is None:
        raise InputError(f"{folder}: this run has not saved a checkpoint yet")
    like = jax.eval_shape(model.init, jax.random.key(0))
    return TrainedModel(model, workdir.restore(folder, step, "params", like, jax.device_put(0, device).sharding))
