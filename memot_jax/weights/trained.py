"""A trained model, and the config.json that describes it."""

import dataclasses
import functools
import json
from collections.abc import Mapping
from typing import Any, Self

import jax

from memot_jax.core import arrays
from memot_jax.core.buckets import AnyPath
from memot_jax.core.devices import Device, find_device
from memot_jax.core.errors import InputError
from memot_jax.core.files import write_text
from memot_jax.core.settings import parse_settings
from memot_jax.models.memory import Memory
from memot_jax.models.protocol import Model, Outputs, Params, with_settings
from memot_jax.models.registry import MODELS
from memot_jax.ops.products import Precision, at_precision

FORMAT_VERSION = 1
CONFIG_FILE = "config.json"


@dataclasses.dataclass(frozen=True, eq=False)
class TrainedModel:
    """A model and its parameters. `step` is pure: you can jit it, scan it over time, or vmap it over cameras.

    Attributes:
        model: the architecture and its settings.
        params: the parameters.
        thresholds: values that replace settings of `model.config` at run time, so that `memot tune` can try many
            without compiling the step for each. It is normally empty.
    """

    model: Model
    params: Params
    thresholds: Mapping[str, jax.Array] = dataclasses.field(default_factory=dict)

    def __reduce__(self) -> tuple[Any, ...]:
        # A device cannot be pickled, so a copy finds one of the same type.
        devices: list[Device] = list(self._sharding.device_set) if self._sharding else []
        platform = devices[0].platform if devices else None
        return _unpickle, (self.model, *jax.device_get((self.params, self.thresholds)), platform)

    def initial_state(self, capacity: int | None = None, feature_size: int | None = None) -> Memory:
        """Returns an empty memory.

        Args:
            capacity: the number of track slots. The default is the number that the model was trained with.
            feature_size: the length of a re-ID feature, for MMTT+.
        """
        return self.model.initial_state(capacity, feature_size)

    def step(self, params: Params, state: Memory, inputs: Mapping[str, jax.Array]) -> tuple[Memory, Outputs]:
        """Tracks one frame, and returns the new memory and the frame's outputs."""
        return with_settings(self.model, **self.thresholds).step(params, state, inputs)

    def at(self, precision: Precision) -> Self:
        """Returns the same model with its matrix products in "bfloat16" or "float32"."""
        return dataclasses.replace(self, params=at_precision(self.params, precision))

    def on(self, device: Device) -> Self:
        """Returns the same model with its parameters on this JAX device."""
        if self._sharding and self._sharding.device_set == {device}:
            return self
        params, thresholds = jax.device_put((self.params, self.thresholds), device)
        return dataclasses.replace(self, params=params, thresholds=thresholds)

    def place(self, tree: Any) -> Any:
        """Returns a pytree of arrays on the device that the parameters are on."""
        return jax.device_put(tree, self._sharding)

    @functools.cached_property
    def _sharding(self) -> jax.sharding.Sharding | None:
        """Where the parameters are, or None if they are not JAX arrays that are committed to a device."""
        first = jax.tree.leaves(self.params)[0]
        return first.sharding if isinstance(first, jax.Array) and first.committed else None


def _unpickle(model: Model, params: Params, thresholds: Mapping[str, Any], platform: Any) -> TrainedModel:
    return TrainedModel(model, params, thresholds).on(find_device(platform))


def build_model(config: Mapping[str, Any]) -> Model:
    """Returns the model that a config's "architecture" and "model" entries describe."""
    name = config.get("architecture")
    if name not in MODELS:
        raise InputError(f"config.architecture is one of {', '.join(MODELS)}; not {name!r}")
    model_class, config_class = MODELS[name]
    return model_class(parse_settings(config_class, config.get("model"), "config.model"))


def describe(model: Model) -> dict[str, Any]:
    """Returns the entries of a config that `build_model` reads."""
    name = next(name for name, (_, config_class) in MODELS.items() if isinstance(model.config, config_class))
    return {"architecture": name, "model": dataclasses.asdict(model.config)}


def digest(params: Params) -> str:
    """Returns the SHA-256 of the parameters' bytes, in the order of their names."""
    return arrays.digest(jax.tree.leaves(jax.device_get(params)))


def read_saved_config(folder: AnyPath) -> dict[str, Any]:
    """Returns the contents of a run's or an export's config.json, without the format version."""
    path = folder / CONFIG_FILE
    if not path.exists():
        raise InputError(f"{folder}: not a training run or an export, as it has no {CONFIG_FILE}")
    try:
        config: dict[str, Any] = json.loads(path.read_bytes())
        version = int(config.pop("format_version"))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path}: not a memot-jax config ({error!r})") from error
    if version > FORMAT_VERSION:
        raise InputError(f"{path}: format {version} is newer than this memot-jax reads ({FORMAT_VERSION}); upgrade it")
    return config


def write_config(folder: AnyPath, config: Mapping[str, Any]) -> None:
    """Writes a folder's config.json, with the format version."""
    write_text(folder / CONFIG_FILE, json.dumps({"format_version": FORMAT_VERSION, **config}, indent=2) + "\n")
