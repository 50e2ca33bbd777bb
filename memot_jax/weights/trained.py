"""A trained model, and the config.json that describes it."""

import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax

from data_pipelines import digests
from data_pipelines.atomic import replacing
from data_pipelines.errors import InputError
from memot_jax.memory import Memory
from memot_jax.models.protocol import Model, Outputs, Params
from memot_jax.models.registry import MODELS
from memot_jax.ops.products import Precision, at_precision
from memot_jax.settings import build

FORMAT_VERSION = 1
CONFIG_FILE = "config.json"


@dataclasses.dataclass(frozen=True, eq=False)
class TrainedModel:
    """A model and its parameters. `step` is pure: jit it, scan it over time, or vmap it over cameras."""

    model: Model
    params: Params

    def initial_state(self, capacity: int | None = None, **options: Any) -> Memory:
        """An empty memory with this many slots; by default, as many as it trained with."""
        return self.model.initial_state(capacity, **options)

    def at(self, precision: Precision) -> "TrainedModel":
        """The same model, with its products in "bfloat16" or "float32"."""
        return TrainedModel(self.model, at_precision(self.params, precision))

    def step(self, params: Params, state: Memory, inputs: Mapping[str, jax.Array]) -> tuple[Memory, Outputs]:
        """Track one frame."""
        return self.model.step(params, state, inputs)


def build_model(config: Mapping[str, Any]) -> Model:
    """The model that a whole config describes."""
    name = config.get("architecture")
    if name not in MODELS:
        raise InputError(f"config.architecture is one of {', '.join(MODELS)}; not {name!r}")
    constructor, settings = MODELS[name]
    return constructor(build(settings, config.get("model"), "config.model"))


def describe(model: Model) -> dict[str, Any]:
    """The part of a config that `build_model` reads."""
    name = next(name for name, (_, settings) in MODELS.items() if isinstance(model.config, settings))
    return {"architecture": name, "model": dataclasses.asdict(model.config)}


def digest(params: Params) -> str:
    """The SHA-256 of the parameters' bytes, in the order of their names."""
    return digests.digest(jax.tree.leaves(jax.device_get(params)))


def read_config(folder: Path) -> dict[str, Any]:
    """The config of a run or an export."""
    path = folder / CONFIG_FILE
    if not path.is_file():
        raise InputError(f"{folder}: not a training run or an export, as it has no {CONFIG_FILE}")
    try:
        config: dict[str, Any] = json.loads(path.read_bytes())
        version = int(config.pop("format_version"))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path}: not a memot-jax config ({error!r})") from error
    if version > FORMAT_VERSION:
        raise InputError(f"{path}: format {version} is newer than this memot-jax reads ({FORMAT_VERSION}); upgrade it")
    return config


def write_config(folder: Path, config: Mapping[str, Any]) -> None:
    """Save a config, with the format's version."""
    folder.mkdir(parents=True, exist_ok=True)
    with replacing(folder / CONFIG_FILE) as path:
        path.write_text(json.dumps({"format_version": FORMAT_VERSION, **config}, indent=2) + "\n")
