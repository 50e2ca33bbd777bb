"""Reading config files and overriding their settings.

Only config files and this module use `ConfigDict`. The rest of the code gets an `Experiment` of frozen dataclasses.
"""

import ast
import dataclasses
import difflib
import runpy
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from ml_collections import ConfigDict

from data_pipelines.boxes.config import BoxDataConfig
from data_pipelines.images.config import DataConfig
from memot_jax.core.buckets import AnyPath, is_url
from memot_jax.core.errors import InputError
from memot_jax.core.settings import parse_settings
from memot_jax.models.protocol import InputType, Model
from memot_jax.models.registry import MODELS
from memot_jax.training.config import InitConfig, TrainConfig
from memot_jax.weights.trained import build_model, read_saved_config

_PACKAGE = Path(__file__).parents[1]
# The configs are inside the package in a wheel, and next to it in a checkout.
_CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"

_DATA_CONFIGS: dict[InputType, type[DataConfig | BoxDataConfig]] = {
    InputType.BOXES: BoxDataConfig,
    InputType.IMAGE: DataConfig,
    InputType.DETR_OUTPUTS: DataConfig,
}


@dataclasses.dataclass(frozen=True)
class Experiment:
    """A config whose settings have been checked and frozen, with its model built."""

    architecture: str
    model: Model
    init: InitConfig
    data: DataConfig | BoxDataConfig
    train: TrainConfig

    @classmethod
    def from_config(cls, config: ConfigDict | Mapping[str, Any]) -> Self:
        """Returns the experiment that a config describes. An unknown or invalid setting raises `InputError`."""
        sections = config.to_dict() if isinstance(config, ConfigDict) else config
        known_sections = {field.name for field in dataclasses.fields(cls)}
        if unknown := sorted(sections.keys() - known_sections):
            raise InputError(f"config.{unknown[0]} is not a setting")
        for name, value in sections["data"].items():
            if isinstance(value, str) and is_url(value):
                raise InputError(f"config.data.{name} must be a local path, not {value}; mount the bucket, or copy it")
        model = build_model(sections)
        return cls(
            architecture=sections["architecture"],
            model=model,
            init=parse_settings(InitConfig, sections["init"], "config.init"),
            data=parse_settings(_DATA_CONFIGS[model.input_type], sections["data"], "config.data"),
            train=parse_settings(TrainConfig, sections["train"], "config.train"),
        )

    def to_dict(self) -> dict[str, Any]:
        """Returns every setting as nested dictionaries, as config.json stores them."""
        return {
            "architecture": self.architecture,
            "model": dataclasses.asdict(self.model.config),
            "init": dataclasses.asdict(self.init),
            "data": dataclasses.asdict(self.data),
            "train": dataclasses.asdict(self.train),
        }


def default_config(architecture: str = "memot") -> ConfigDict:
    """Returns a config with every setting at its default. It is locked, so assigning to a misspelt name is an error."""
    model_class, config_class = MODELS[architecture]
    model = model_class(config_class())
    data = _DATA_CONFIGS[model.input_type]()
    defaults = Experiment(architecture, model, InitConfig(), data, TrainConfig())
    return ConfigDict(defaults.to_dict()).lock()


def read_config(name: str) -> ConfigDict:
    """Runs a config file, and returns the result of its `get_config()`.

    Args:
        name: the file's path, or the name of a packaged config, such as "mot17".
    """
    packaged = _packaged_configs()
    path = packaged.get(name, Path(name))
    if not path.is_file():
        raise InputError(f"{name}: no such config file; the packaged ones are {', '.join(packaged)}")
    get_config = runpy.run_path(str(path)).get("get_config")
    if get_config is None:
        raise InputError(f"{path}: a config file must define get_config()")
    return get_config()


def read_run_config(folder: AnyPath) -> ConfigDict:
    """Returns the settings in a workdir's config.json. Those that its release did not have are at their defaults."""
    saved = read_saved_config(folder)
    if "train" not in saved:
        raise InputError(f"{folder} holds a model, not a run; to fine-tune it, give --config.init.weights={folder}")
    return ConfigDict(Experiment.from_config(saved).to_dict()).lock()


def is_packaged(name: str) -> bool:
    """Returns whether `name` is that of a packaged config, or the path of one or of an unedited copy."""
    packaged = _packaged_configs()
    if name in packaged:
        return True
    path = Path(name)
    return path.stem in packaged and path.read_bytes() == packaged[path.stem].read_bytes()


def override(config: ConfigDict, name: str, text: str) -> None:
    """Applies `--config.<name>=<text>` to a config, in place.

    `ml_collections.config_flags` is not used, because it reads `person,car` as one string and rejects
    `MOT17-05,MOT17-10`.

    Args:
        config: the config to change.
        name: the setting's dotted name, such as "train.steps".
        text: the value as it was typed. A tuple has commas between its items, with or without brackets.
    """
    settings = dict(flatten(config.to_dict()))
    if name not in settings:
        similar = difflib.get_close_matches(name, settings, n=1)
        suggestion = f"; did you mean --config.{similar[0]}?" if similar else ""
        raise InputError(f"--config.{name} is not a setting{suggestion}")
    with config.ignore_type():  # Types are checked when the `Experiment` is built, with a clearer message.
        config.update_from_flattened_dict({name: _parse_value(text, settings[name])})


def flatten(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yields the dotted name and the value of each setting in nested dictionaries."""
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _packaged_configs() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_CONFIGS.glob("*.py"))}


def _parse_value(text: str, current: Any) -> Any:
    """Parses text as the type of a setting's current value. Text that cannot be parsed is returned as it is."""
    if isinstance(current, str):
        return text
    if isinstance(current, tuple):
        items = [item.strip(" '\"") for item in text.strip("()[]").split(",")]
        current_item = current[0] if current else ""
        return tuple(_parse_value(item, current_item) for item in items if item)
    try:
        return ast.literal_eval(text.capitalize())  # Capitalizing accepts "true" and "false".
    except ValueError, SyntaxError:
        return text
