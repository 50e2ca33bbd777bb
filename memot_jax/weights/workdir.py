"""A training run's folder: config.json, and Orbax checkpoints under checkpoints/<step>/."""

import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import orbax.checkpoint as ocp
import tensorstore

from data_pipelines.atomic import replacing
from data_pipelines.errors import InputError
from memot_jax.memory import Memory
from memot_jax.models.protocol import Model, Outputs, Params
from memot_jax.models.registry import MODELS
from memot_jax.settings import build

FORMAT_VERSION = 1
CONFIG_FILE = "config.json"
CHECKPOINTS = "checkpoints"


@dataclasses.dataclass(frozen=True, eq=False)
class TrainedModel:
    """A model and its parameters. `step` is pure: jit it, scan it over time, or vmap it over cameras."""

    model: Model
    params: Params

    def initial_state(self, capacity: int | None = None) -> Memory:
        """An empty memory with this many slots; by default, as many as it trained with."""
        return self.model.initial_state(capacity)

    def step(self, params: Params, state: Memory, inputs: Mapping[str, jax.Array]) -> tuple[Memory, Outputs]:
        """Track one frame."""
        return self.model.step(params, state, inputs)


def load(folder: str | Path) -> TrainedModel:
    """The model of a training run, at its latest checkpoint."""
    folder = Path(folder).expanduser()
    model = build_model(read_config(folder))
    step = latest_step(folder)
    if step is None:
        raise InputError(f"{folder}: this run has not saved a checkpoint yet")
    device = jax.device_put(0, jax.local_devices()[0]).sharding
    return TrainedModel(model, restore(folder, step, "params", jax.eval_shape(model.init, jax.random.key(0)), device))


def build_model(config: Mapping[str, Any]) -> Model:
    """The model that a whole config describes."""
    name = config.get("architecture")
    if name not in MODELS:
        raise InputError(f"config.architecture is one of {', '.join(MODELS)}; not {name!r}")
    constructor, settings = MODELS[name]
    return constructor(build(settings, config.get("model"), "config.model"))


def read_config(folder: Path) -> dict[str, Any]:
    """The config that a run saved."""
    path = folder / CONFIG_FILE
    if not path.is_file():
        raise InputError(f"{folder}: not a training run's folder, as it has no {CONFIG_FILE}")
    try:
        config: dict[str, Any] = json.loads(path.read_bytes())
        version = int(config.pop("format_version"))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path}: not a memot-jax config ({error!r})") from error
    if version > FORMAT_VERSION:
        raise InputError(f"{path}: format {version} is newer than this memot-jax reads ({FORMAT_VERSION}); upgrade it")
    return config


def write_config(folder: Path, config: Mapping[str, Any]) -> None:
    """Save a run's config."""
    folder.mkdir(parents=True, exist_ok=True)
    with replacing(folder / CONFIG_FILE) as path:
        path.write_text(json.dumps({"format_version": FORMAT_VERSION, **config}, indent=2) + "\n")


def latest_step(folder: Path) -> int | None:
    """The step of the newest whole checkpoint. Orbax gives one its number only when it is whole."""
    return max((int(path.name) for path in (folder / CHECKPOINTS).glob("*") if path.name.isdecimal()), default=None)


def restore(folder: Path, step: int, item: str, like: Any, sharding: jax.sharding.Sharding) -> Any:
    """One item of a checkpoint, with the shapes of `like`, on whatever devices `sharding` names."""
    path = (folder / CHECKPOINTS / str(step) / item).absolute()
    target = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding), like)
    try:
        _read_every_block(path)
        with ocp.StandardCheckpointer() as checkpointer:
            return checkpointer.restore(path, target)
    except Exception as error:  # Orbax raises several kinds, and plain Exception too
        cause = str(error).partition("\n")[0][:200]
        raise InputError(f"{path}: damaged, or not what {CONFIG_FILE} describes ({cause})") from error


def _read_every_block(path: Path) -> None:
    """Find a missing or cut-off file now: Orbax reads in parallel, and would print a traceback for each read."""
    store = tensorstore.KvStore.open({"driver": "ocdbt", "base": {"driver": "file", "path": f"{path}/"}}).result()
    for key in store.list().result():
        if not store.read(key).result().value:
            raise FileNotFoundError(f"no data for {key.decode()}")
